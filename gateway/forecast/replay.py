"""Passes one past result through the real interception, with a store that is only in memory."""

import sys
import time
from collections.abc import Mapping
from typing import NamedTuple

from gateway.clients.event import ToolUse
from gateway.clients.model import Client
from gateway.clients.native_tools import ROUTED_ROLES
from gateway.clients.payloads import table, text
from gateway.hooks import outlines, oversized
from gateway.memory import commands
from gateway.memory.steps import steps_of
from gateway.pipeline import origins, packing
from gateway.pipeline.interception import Interceptor
from gateway.pipeline.workspace import Workspace
from policies.base.errors import UserError
from policies.base.places import Places
from policies.base.utf8 import utf8_length
from policies.file.model import Pack, Policy, ToolRule
from policies.rules.thresholds import thresholds_for
from policies.rules.tools import rule_for
from sandbox.reader.packing import pack
from store.api import open_in_memory
from store.sources import Hints, Origin

# No setting that is worth advising touches a smaller result, other than by packing it.
SMALLEST = 3_000
# After this much time spent on them, digests are taken to fill their budget.
DIGEST_SECONDS = 60
_OUTLINE_DIGESTS = 3


class Reach(NamedTuple):
    """What the gateway can make of one result, in bytes."""

    size: int
    """What thresholds are compared with: for a file's read, the file without line numbers."""
    rule: ToolRule
    reply: int
    """Its digest, or its outline."""
    is_read: bool = False
    is_code: bool = False
    packed: Mapping[Pack, int] = {}
    """Its size in each mode that may pack it."""
    is_complete: bool = False
    """Whether its reply holds every value, so that nothing need follow it."""


class Replay:
    """Finds out what the gateway would have made of past results."""

    def __init__(self, places: Places, policy: Policy) -> None:
        self.estimated = 0
        self._policy = policy
        self._workspace = Workspace(places, policy, open_in_memory(places))
        self._seconds = 0.0
        self.close = self._workspace.close

    def reach(self, call: ToolUse, client: Client, is_first_read: bool) -> Reach | None:
        """What could become of a call's result, or None if no setting would change it."""
        is_routed = self._policy.hooks.route and utf8_length(call.output) > SMALLEST
        if call.role == "mcp":
            return (
                None if "ctx_" in call.name or "gateway_" in call.name else self._mcp(call, client)
            )
        if is_routed and is_first_read:
            return self._read(call)
        if not is_routed or call.role not in ROUTED_ROLES:
            return None
        steps = steps_of(call.command)
        if commands.asks_for_raw(steps) or commands.shows_stored(steps):
            return None
        return self._intercepted(
            call.name, call, client, commands.reads_file(steps), commands.prints_file(steps)
        )

    def _mcp(self, call: ToolUse, client: Client) -> Reach:
        name = call.name.removeprefix("mcp__")
        is_file = origins.reads_file(name, {**call.arguments})
        reach = self._intercepted(name, call, client, as_code=False, is_file=is_file)
        if packing.mode_for(self._policy, ToolRule(pack="json"), name, {**call.arguments}) == "off":
            return reach
        modes: tuple[Pack, ...] = ("json", "table")
        return reach._replace(packed={mode: utf8_length(pack(call.output, mode)) for mode in modes})

    def _intercepted(
        self, name: str, call: ToolUse, client: Client, as_code: bool, is_file: bool
    ) -> Reach:
        policy, rule, output = self._policy, rule_for(self._policy, name), call.output
        is_code = as_code or "diff --git " in output[:2_000]
        guess = Reach(
            utf8_length(output),
            rule,
            min(policy.results.digest, utf8_length(output)),
            is_code=is_code,
        )
        thresholds = thresholds_for(policy, rule)
        if guess.size <= thresholds.result or self._is_out_of_time():
            return guess
        started = time.monotonic()
        origin = origins.origin_of(policy, name, {**call.arguments}, "")
        cap = (client.result_cap or sys.maxsize) if call.role == "mcp" else oversized.REPLY_BYTES
        interceptor = Interceptor(
            self._workspace, origin, thresholds, client.id, is_file=is_file, cap=cap
        )
        try:
            _, digest, _, is_complete = interceptor.text(output, is_code=as_code)
        except UserError:  # It is too large to store.
            return guess
        self._forget(started)
        if digest is None:
            return guess._replace(is_code=True)
        return guess._replace(reply=utf8_length(digest), is_complete=is_complete)

    def _read(self, call: ToolUse) -> Reach:
        policy, budget = self._policy, self._policy.results.digest
        content = text(table(table(call.response).get("file")), "content") or call.output
        guess = Reach(
            utf8_length(content), rule_for(policy, call.name), _OUTLINE_DIGESTS * budget, True
        )
        if guess.size <= thresholds_for(policy, guess.rule).outline or self._is_out_of_time():
            return guess
        started = time.monotonic()
        source = self._workspace.store.sources.save(
            content, Origin(call.name, call.path, hints=Hints(file_name=call.path))
        )
        outline = self._workspace.reader.outline(source, content, budget - len(outlines.LEAD))
        self._forget(started)
        return guess._replace(reply=utf8_length(outlines.LEAD + outline.text))

    def _is_out_of_time(self) -> bool:
        """Whether to estimate this result, which is then counted as estimated."""
        if self._seconds <= DIGEST_SECONDS:
            return False
        self.estimated += 1
        return True

    def _forget(self, started: float) -> None:
        sources = self._workspace.store.sources
        sources.remove(source.id for source in sources.newest())
        self._seconds += time.monotonic() - started
