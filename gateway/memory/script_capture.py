"""Finds the shell commands in a call of the gateway's own execution tools, by its reply."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from gateway.clients.event import Call
from policies.base.utf8 import clip

_SHELLS = ("shell", "sh", "bash")
_STATUS = r"Exit code (-?\d{1,9})\.$"
# As in `gateway.tools.execution.batches`, which is too slow for a hook to import.
_LABEL_BYTES = 60


def shell_calls(call: Call, mask: Callable[[str], str]) -> Iterator[Call]:
    """Each as the client's own shell would report it. One that was refused or cut off is none."""
    if call.name.endswith("ctx_batch_execute"):
        yield from _batch(call, mask)
    elif call.argument("language").strip().lower() in _SHELLS and not call.argument("job"):
        yield from _script(call)


def _script(call: Call) -> Iterator[Call]:
    # Only a failure states its status, and only a hint and a note on the input come after that.
    endings = list(re.finditer(f"(?m)^{_STATUS}", call.output))
    if endings and (call.failed or not call.output[endings[-1].end() :].strip()):
        output = call.output[: endings[-1].start()]
        yield _shell_call(call, call.argument("code"), output, int(endings[-1][1]))
    elif not call.failed:
        yield _shell_call(call, call.argument("code"), call.output, 0)


def _batch(call: Call, mask: Callable[[str], str]) -> Iterator[Call]:
    """The reply has a heading for each command, in their order."""
    headed: list[tuple[str, re.Match[str]]] = []
    for number, item in enumerate(_listed(call.arguments.get("commands")), 1):
        fields = item if isinstance(item, dict) else {"command": item}
        label = " ".join(mask(str(fields.get("label") or f"cmd_{number}")).split())
        pattern = rf"(?m)^## {re.escape(clip(label, _LABEL_BYTES))}(?: \(\d+\))*: (?:{_STATUS})?"
        if heading := re.compile(pattern).search(call.output, headed[-1][1].end() if headed else 0):
            headed.append((str(fields.get("command")), heading))
    for number, (command, heading) in enumerate(headed, 1):
        end = headed[number][1].start() if headed[number:] else _end_of_outputs(call, heading.end())
        if heading[1]:
            yield _shell_call(call, command, call.output[heading.end() : end], int(heading[1]))


def _end_of_outputs(call: Call, last_start: int) -> int:
    """Answers to queries follow a blank line, and quote other commands than the last."""
    searched = " B stored as r_" in call.output or call.argument("query_scope") == "global"
    blank = call.output.find("\n\n", last_start)
    return blank if searched and blank >= 0 else len(call.output)


def _listed(value: Any) -> list[Any]:
    """Like the gateway, takes a list, its JSON text or a lone item."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        parsed = value
    return parsed if isinstance(parsed, list) else [value]


def _shell_call(call: Call, command: str, output: str, status: int) -> Call:
    background = str(call.arguments.get("background")).lower() == "true"
    arguments = {"command": command, "cwd": call.argument("cwd"), "background": background}
    return Call(call.name, "shell", arguments, output, status, failed=status != 0)
