"""The way to a failing command in Claude Code, whose hooks see part of it and cannot replace it.

The client runs a preamble in each command's shell, and collects the output in a file. Our preamble
sets an EXIT trap, which after a failure runs the hook with that file as its stdout. The command
itself is never rewritten, so its approval, its status and its shell stay as they were.
"""

import json
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from gateway.clients.event import Event, HookDecision
from gateway.invocation import program, shell_line
from policies.base.places import Places

if TYPE_CHECKING:
    from store.api import Store

STDOUT = 1
SHELL_TOOL = "Bash"

# The command may have changed these, and the hook must still start and find its policy and store.
_RESTORED = "HOME XDG_CONFIG_HOME XDG_DATA_HOME CTX_GATEWAY_HOME PYTHONPATH PYTHONHOME"


def set_trap(event: Event, places: Places) -> None:
    """Add the trap to the preamble. It never prints or changes a status, and yields to a user's."""
    hook = [*program(), "hook", event.client, "ShellExit", f"--project={places.project}"]
    hook += [f"--policy={places.policy_file}"] if places.policy_file else []
    kept = [f"{name}={os.environ[name]}" for name in _RESTORED.split() if name in os.environ]
    payload = shlex.quote(json.dumps({"session_id": event.session}))
    trap = (
        '{ _ctx_status=$?; [ "$_ctx_status" = 0 ] || ( '
        f"unset {_RESTORED}; export {shlex.join(kept)} CTX_STATUS=$_ctx_status "
        'CTX_SHELL_LINE="${BASH_EXECUTION_STRING-}${ZSH_EXECUTION_STRING-}"; '
        f"printf %s {payload} | {shlex.join(hook)} ) || :; }} 2>/dev/null"
    )
    line = f"case $(trap) in *EXIT*) ;; *) trap {shlex.quote(trap)} EXIT ;; esac\n"
    with open(event.shell_preamble, "a+", encoding="utf-8") as preamble:
        preamble.seek(0)
        if line not in preamble.read():
            preamble.write(line)


def background_mark(output: Path | str) -> Path:
    """The file that marks a background command's output, which the agent reads as it grows."""
    return Path(f"{output}.background")


def claim_failure(
    event: Event, places: Places, store: "Store"
) -> tuple[Event, HookDecision] | None:
    """If the trap digested this failure, the event with its handle and its own output again."""
    from gateway.memory.capture import handles_in  # The trap itself seldom needs it.

    for handle in handles_in(event.call.output):
        if (records := store.command_records.claim(handle)) is not None:
            output = "".join(record.output for record in records)
            call = event.call._replace(output=output, handle=handle)
            advice = show_advice(places, handle) if event.agent else ""
            return event._replace(call=call), HookDecision(context=advice)
    return None


def show_advice(places: Places, handle: str) -> str:
    """How a subagent that has no ctx_* tools can read a stored output."""
    show = shell_line([*program(), "show", handle, "--project", str(places.project)])
    return f"Without ctx tools, run this, with --lines 1-200 for a part: {show}"
