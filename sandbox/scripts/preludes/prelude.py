"""Runs a Python script with its bindings. Any Python 3 that the user has may run this file."""

import builtins
import json
import os
import sys
import time
import traceback

TYPE_CHECKING = False  # Importing typing would slow every script.
if TYPE_CHECKING:
    from typing import Any


class ToolError(Exception):
    """The gateway refused a request, or the tool failed."""


def ask(**fields: object) -> "dict[str, Any]":
    """Send a request through the mailbox, and wait for its reply."""
    mailbox, ticket = os.environ["CTX_MAILBOX"], os.urandom(8).hex()
    with open(os.path.join(mailbox, "requests"), "ab", buffering=0) as requests:
        requests.write(json.dumps(dict(fields, ticket=ticket)).encode("ascii") + b"\n")
    while not os.path.exists(os.path.join(mailbox, ticket)):
        time.sleep(0.002)
    with open(os.path.join(mailbox, ticket), encoding="utf-8") as file:
        reply: dict[str, Any] = json.load(file)
    if "error" in reply:
        raise ToolError(reply["error"])
    return reply


def load(source: str) -> object:
    return ask(source=str(source))["value"]


def call_tool(name: str, arguments: object = None) -> object:
    reply = ask(name=name, arguments=arguments or {})
    if "text" not in reply:
        return reply["value"]
    try:
        return json.loads(reply["text"])
    except ValueError:
        return reply["text"]


def bind() -> None:
    """Add our functions and the input variables to the builtins."""
    names = vars(builtins)
    names.update(call_tool=call_tool, load=load, ToolError=ToolError)
    if "CTX_INPUT_PATH" in os.environ:
        names["FILE_CONTENT_PATH"] = names["file_content_path"] = os.environ["CTX_INPUT_PATH"]
    if "CTX_INPUT" in os.environ:
        with open(os.environ["CTX_INPUT"], encoding="utf-8", errors="replace", newline="") as file:
            names["FILE_CONTENT"] = names["file_content"] = file.read()


def run(path: str) -> None:
    """Run the script as `__main__`, leaving this file out of its traceback."""
    script = sys.modules["__main__"] = type(sys)("__main__")
    script.__file__ = path
    sys.argv, sys.path[:1] = [path], [os.getcwd()]
    with open(path, "rb") as file:
        source = file.read()
    try:
        exec(compile(source, path, "exec"), vars(script))
    except Exception as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
        sys.exit("".join(report.format()).rstrip())


if __name__ == "__main__":
    prelude = sys.modules["__main__"]  # Kept alive, though the script takes its name.
    bind()
    run(sys.argv[1])
