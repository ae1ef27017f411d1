"""The one path that everything large takes: store it, then answer with a digest and a handle.

Every function here blocks while it saves and parses, so the server calls them from a thread.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from gateway.pipeline import packing, page_size, results
from gateway.pipeline.calls import Outcome, ReplyMeta
from gateway.pipeline.workspace import Workspace
from policies.base import utf8
from policies.base.errors import UserError
from policies.base.json_values import Json, compact_json
from policies.base.utf8 import utf8_length
from policies.file.model import Pack, Policy
from policies.redaction import mask_text, mask_value
from policies.rules.thresholds import SMALLEST_STORED, Thresholds
from sandbox.reader.formats import attachments
from sandbox.workers.reader_protocol import Reply
from store.errors import StoreError
from store.sources import Origin, Source

_ARGUMENT_BYTES = 2_000
_BUDGET_WITH_ADVICE = 600
# Packing hardly ever makes a result this many times smaller.
_MOST_PACKING = 20


class Intercepted(NamedTuple):
    """What became of a text."""

    source: Source | None = None
    """None if it was not stored."""
    digest: str | None = None
    """None if it passes whole."""
    doubts: Sequence[str] = ()


class Interceptor(NamedTuple):
    """Intercepts the output of one call."""

    workspace: Workspace
    origin: Origin
    thresholds: Thresholds
    client: str | None = None
    intent: str | None = None

    def text(self, text: str, reserved_bytes: int = 0, is_code: bool = False) -> Intercepted:
        """Store a text that is over the threshold, and digest it. Raises if it cannot be stored.

        `reserved_bytes` of the budget are left for what the caller adds to the digest.
        """
        if utf8_length(text) <= self.thresholds.result:
            return Intercepted()
        source = self.workspace.reader.save(text, self.origin)
        return self._digest(source, text, source.size, reserved_bytes, is_code)

    def result(self, result: Json, pack: Pack = "off") -> Outcome:
        """An upstream's result as it is, packed, or with a digest in place of its texts."""
        reader, raw = self.workspace.reader, results.visible_text(result)
        if utf8_length(raw) <= self.thresholds.result:
            return Outcome(packing.pack_result(result, pack, reader), raw)
        content = results.split(result, reader)
        text = attachments.join(content.parts) if content.parts else ""
        size = utf8_length(raw) - content.media_bytes
        # What a server sends twice counts once.
        distinct = min(size, utf8_length(text) + content.link_bytes)
        if distinct <= self.thresholds.result or not content.parts:
            return Outcome(packing.pack_result(result, pack, reader), raw)
        try:
            source = reader.save(text, self.origin)
        except StoreError as error:
            notice = results.text_block(passed_on_notice(error))
            return Outcome({**result, "content": [*results.blocks_of(result), notice]}, raw)
        except UserError as error:
            return Outcome.text(str(error), is_error=True)._replace(raw=raw)
        is_worth_packing = pack != "off" and distinct < self.thresholds.result * _MOST_PACKING
        if is_worth_packing and (packed := self._packed_to_fit(result, pack, content.link_bytes)):
            reply = results.with_meta(packed, ReplyMeta(source.handle).to_json())
            return Outcome(reply, raw, stored=source)
        _, digest, doubts = self._digest(source, text, distinct, content.link_bytes)
        meta = ReplyMeta(source.handle, doubts).to_json()
        if digest is None and size <= self.thresholds.code:
            reply = results.with_meta(result, meta)
        else:
            reply = results.with_text(result, digest or text, content.kept, meta)
        return Outcome(reply, raw, stored=source, doubts=doubts)

    def _packed_to_fit(self, result: Json, pack: Pack, link_bytes: int) -> Json | None:
        reader = self.workspace.reader
        if (packed := packing.pack_result(result, pack, reader)) is result:
            return None
        size = utf8_length(attachments.join(results.split(packed, reader).parts)) + link_bytes
        return packed if size <= self.thresholds.result else None

    def _digest(
        self, source: Source, text: str, size: int, reserved_bytes: int, is_code: bool = False
    ) -> Intercepted:
        budget = min(self.workspace.policy.results.digest, size) - reserved_bytes
        budget = max(budget, SMALLEST_STORED // 4)
        reply = summarise(self.workspace, source, text, budget, self.intent, self.client)
        if (is_code or reply.is_code) and source.size <= self.thresholds.code:
            return Intercepted(source)
        return Intercepted(source, reply.text, reply.doubts)


def origin_of(policy: Policy, tool: str, arguments: Json, session: str, label: str = "") -> Origin:
    """Describe a call for the store. The default label is its tool and first text argument."""
    masked = mask_value(arguments, policy.secrets)
    subject = next((value for value in masked.values() if isinstance(value, str)), "")
    label = mask_text(label, policy.secrets) or f"{tool} {' '.join(subject[:200].split())}".strip()
    written = compact_json(masked)
    if utf8_length(written) > _ARGUMENT_BYTES:
        written = compact_json({"cut": utf8.clip(written, _ARGUMENT_BYTES)})
    return Origin(tool, label, session, written)


def passed_on_notice(error: StoreError) -> str:
    """What follows a result that could not be stored."""
    return f"ctx-gateway passed this result on whole. {error}"


def summarise(
    workspace: Workspace,
    source: Source,
    text: str,
    budget: int,
    intent: str | None = None,
    client: str | None = None,
) -> Reply:
    """The records that match `intent`, else the digest, of a text that was just saved."""
    advice = ""
    if not intent and budget >= _BUDGET_WITH_ADVICE:
        advice = page_size.advice(text, source.size, workspace.policy, client)
    hints = _argument_words(source.arguments)
    reply = workspace.reader.digest(source, text, budget - len(advice), hints, intent)
    if reply.is_code or source.size <= page_size.largest_page(workspace.policy, client):
        reply.text += advice
    return reply


def _argument_words(arguments: str) -> list[str]:
    """The words of the call's argument values, which say what the agent was after."""

    def words(value: Any) -> list[str]:
        if isinstance(value, dict | list):
            items = value.values() if isinstance(value, dict) else value
            return [word for item in items for word in words(item)]
        return re.findall(r"\w{2,}", value) if isinstance(value, str) else []

    return list(dict.fromkeys(words(json.loads(arguments))))[:20]
