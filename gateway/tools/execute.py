"""ctx_execute, ctx_execute_file and ctx_batch_execute."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gateway.catalog.own_tools import SOURCES, Tool
from gateway.pipeline.gateway import Gateway
from policies.base.errors import UserError

if TYPE_CHECKING:
    from gateway.pipeline.calls import Call, Outcome
    from gateway.tools.execution.background import Background

_TEXT = {"type": "string"}
_TIMEOUT = {"type": "number", "minimum": 0, "description": "Milliseconds."}
_CWD = {"type": "string", "description": "The folder to start in; by default the project."}


async def execute(background: Background, gateway: Gateway, call: Call) -> Outcome:
    from gateway.tools.execution.scripts import read_job, run_script

    if call.arguments.get("job"):
        return await read_job(gateway, background, call)
    if missing := [name for name in ("language", "code") if name not in call.arguments]:
        raise UserError(f"{call.name} needs {' and '.join(missing)}, or the job to read or stop.")
    return await run_script(gateway, background, call)


async def batch_execute(gateway: Gateway, call: Call) -> Outcome:
    from gateway.tools.execution.batches import run_batch

    return await run_batch(gateway, call)


TOOLS = [
    Tool(
        "ctx_execute",
        "Run code in the project, sandboxed; print only what you need. language: shell, python, "
        "javascript, typescript, ruby, go, rust, php, perl, r, elixir, csharp. source: handles, as "
        "files $CTX_SOURCES/HANDLE; one is FILE_CONTENT. Python and JS have load(handle) for its "
        "text and call_tool(name, args), parsed. intent: words to find in large output. "
        "timeout: ms.",
        parameters={
            "language": _TEXT,
            "code": _TEXT,
            "source": SOURCES,
            "intent": _TEXT,
            "timeout": {"type": "number", "minimum": 0},
            "background": {"type": "boolean"},
            # Listed, because strict providers let a model send nothing else.
            "job": _TEXT,
            "stop": {"type": "boolean"},
        },
        rare={"cwd": _CWD},
    ),
    Tool(
        "ctx_execute_file",
        "ctx_execute over a file, with FILE_CONTENT and FILE_CONTENT_PATH set.",
        parameters={"path": _TEXT, "language": _TEXT, "code": _TEXT, "intent": _TEXT},
        required=("path", "language", "code"),
        rare={"timeout": _TIMEOUT, "cwd": _CWD},
    ),
    Tool(
        "ctx_batch_execute",
        "Run shell commands, store their output and search it for queries, in one call.",
        parameters={
            "commands": {
                "type": "array",
                "items": {"type": "object", "properties": {"label": _TEXT, "command": _TEXT}},
            },
            "queries": {"type": "array", "items": _TEXT},
            "concurrency": {"type": "integer", "minimum": 1, "maximum": 8},
        },
        required=("commands",),
        rare={
            "timeout": _TIMEOUT
            | {"description": "Milliseconds: for all at concurrency 1, else for each."},
            "cwd": _CWD,
        },
    ),
]
