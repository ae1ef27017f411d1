"""Hands the shell commands that we ran to the hook that sees their call end.

The gateway's script tools and the exit trap each leave a record, and the hook claims it. So memory
never depends on how a reply is worded.
"""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gateway.clients.event import ToolUse
from gateway.memory.failures import telling_lines
from policies.file.model import Policy
from policies.redaction import mask_text
from store.api import LOCAL_USER, Store
from store.command_records import CommandRecord

COMMAND_CHARACTERS = 8000


def is_wanted(policy: Policy, store: Store) -> bool:
    """Whether a hook could use a record. The users of a shared gateway have theirs elsewhere."""
    return policy.hooks.capture and store.owner == LOCAL_USER


def condensed(records: Iterable[CommandRecord], policy: Policy) -> list[CommandRecord]:
    """The records as they may be stored: masked, and with only the output that memory reads."""

    def mask(text: str) -> str:
        return mask_text(text, policy.secrets)

    return [
        CommandRecord(
            # The margin keeps a secret that straddles the cut whole, so that it is recognised.
            mask(command[: 2 * COMMAND_CHARACTERS])[:COMMAND_CHARACTERS],
            telling_lines(output, mask),
            exit_code,
            mask(folder),
        )
        for command, output, exit_code, folder in records
    ]


def leave_for_script(
    store: Store,
    policy: Policy,
    arguments: Mapping[str, Any],
    reply: str,
    records: Sequence[CommandRecord],
) -> None:
    """Leave the commands of a script or a batch, before its `reply` is sent."""
    kept = condensed(records, policy)
    store.command_records.leave(_key(arguments), kept, _variant(arguments, reply))


def claim_for_script(store: Store, call: ToolUse) -> list[ToolUse]:
    """The commands that this call of a script tool ran, each as a call of a shell."""
    variant = _variant(call.arguments, call.output)
    return [
        ToolUse(
            call.name,
            "shell",
            {"command": command, "cwd": folder, "background": exit_code is None},
            output,
            exit_code,
            failed=bool(exit_code),
        )
        for command, output, exit_code, folder in (
            store.command_records.claim(_key(call.arguments), variant) or ()
        )
    ]


def _key(arguments: Mapping[str, Any]) -> str:
    """A checksum of the code, the same before and after the gateway has coerced the arguments."""
    items = arguments.get("commands") or [arguments.get("code")]
    if isinstance(items, str):
        try:
            parsed = json.loads(items)
        except ValueError:
            parsed = None
        items = parsed if isinstance(parsed, list) else items
    listed = items if isinstance(items, list) else [items]
    return _checksum([str(i.get("command") if isinstance(i, dict) else i) for i in listed])


def _variant(arguments: Mapping[str, Any], reply: str) -> str:
    """Tells apart calls of the same code, unless the client has changed the reply."""
    return _checksum([str(arguments.get("cwd") or ""), reply.strip()])


def _checksum(texts: list[str]) -> str:
    return f"{zlib.crc32(ascii(texts).encode()):08x}"
