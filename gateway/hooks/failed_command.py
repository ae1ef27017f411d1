"""Puts a failed command's digest in place of its output, when the trap of `exit_trap` runs."""

import os
from pathlib import Path

import psutil

from gateway.clients.event import Event, ToolUse
from gateway.hooks.exit_trap import SHELL_TOOL, STDOUT, background_mark
from gateway.hooks.oversized import read_saved, route
from gateway.memory.command_records import condensed
from gateway.memory.commands import git_action
from gateway.memory.steps import steps_of
from policies.base.places import Places
from policies.file.model import Policy
from policies.rules.commands import literal_word, syntax_tree
from store.api import Store
from store.command_records import CommandRecord

# With a status of 1, the client takes these for a success, which the usual hook then handles.
_ANSWER_WITH_1 = ("grep", "rg", "egrep", "fgrep", "find", "diff", "test", "[")


def digest_failure(event: Event, policy: Policy, places: Places, store: Store) -> None:
    """Store what is in the client's output file, put its digest there, and leave a record."""
    if not (file := _clients_file()):
        return
    command = _evaluated(os.environ.get("CTX_SHELL_LINE", ""))
    status = int(os.environ.get("CTX_STATUS", "1"))
    if not command or _counts_as_success(command, status):
        return
    read = file.stat().st_size
    call = ToolUse(SHELL_TOOL, "shell", {"command": command}, read_saved(file), failed=True)
    routed, decision = route(event._replace(call=call), policy, places, store)
    if decision.output:
        with file.open("r+b") as output:
            output.seek(read)
            later = output.read()  # from a process that it left running
            output.seek(0)
            output.write(f"{decision.output}\n".encode("utf-8", "replace") + later)
            output.truncate()
        # Even without capture, the hook must learn that the output it is given is a digest.
        ran = [CommandRecord(command, call.output, status)] if policy.hooks.capture else []
        store.command_records.leave(routed.call.handle, condensed(ran, policy))


def _counts_as_success(command: str, status: int) -> bool:
    last = next((step.stages[-1] for step in reversed(steps_of(command))), [""])
    return status == 1 and (git_action(last) or last[0]) in _ANSWER_WITH_1


def _clients_file() -> Path | None:
    """The client's file that stdout goes to, if any: after `exec >build.log`, it is the user's."""
    file = next((Path(f.path) for f in psutil.Process().open_files() if f.fd == STDOUT), None)
    is_theirs = file and file.match("tasks/*.output") and not background_mark(file).exists()
    return file if is_theirs else None


def _evaluated(line: str) -> str:
    """The agent's command, which the client's line ends by handing to `eval`."""
    pending = [syntax_tree(line)]
    while pending:
        node = pending.pop()
        if node.type != "command":
            pending += node.children
        elif node.children[0].text == b"eval":
            return " ".join(map(literal_word, node.children_by_field_name("argument")))
    return ""
