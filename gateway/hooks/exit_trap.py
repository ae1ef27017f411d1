"""The way to a failing command in Claude Code, whose hooks see part of it and cannot replace it.

The client runs a preamble in each command's shell, and collects the output in a file. Our preamble
sets an EXIT trap, which after a failure runs the hook with that file as its stdout. The command
itself is never rewritten, so its approval, its status and its shell stay as they were.
"""

import json
import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from gateway.clients.event import Decision, Event
from gateway.invocation import program, shell_line
from policies.base.places import Places

if TYPE_CHECKING:
    from store.api import Store

STDOUT = 1
SHELL_TOOL = "Bash"

# The command may have changed these, and the hook must still start and find its policy and store.
_RESTORED = "HOME XDG_CONFIG_HOME XDG_DATA_HOME CTX_GATEWAY_HOME PYTHONPATH PYTHONHOME"


def set_trap(event: Event, places: Places) -> None:
    """Unless the user's own preamble has one. Nothing in it may change the status, or print."""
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
    """The agent reads a background command's file as it grows, so that must stay as it is."""
    return Path(f"{output}.background")


def recognise(event: Event, places: Places, store: "Store") -> tuple[Event, Decision] | None:
    """When the client reports the failure, the event gets back what the trap took away."""
    digest = re.match(r"Exit code \d+\nStored as source (r_\w+): ", event.call.output)
    if not digest or not (stored := store.sources.with_handle(digest[1])):
        return None
    call = event.call._replace(output=store.sources.load(stored[0]), handle=digest[1])
    advice = show_advice(places, call.handle) if event.agent else ""
    return event._replace(call=call), Decision(context=advice)


def show_advice(places: Places, handle: str) -> str:
    show = shell_line([*program(), "show", handle, "--project", str(places.project)])
    return f"Without ctx tools, run this, with --lines 1-200 for a part: {show}"
