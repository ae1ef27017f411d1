"""Kimi Code."""

from pathlib import Path

from gateway.clients import answers, payloads
from gateway.clients.event import Event
from gateway.clients.model import (
    CallLimit,
    Client,
    Files,
    Hooks,
    RuleLocations,
    Servers,
    before,
    events,
    locate,
)
from policies.base.json_values import Json

_KIMI = "${KIMI_CODE_HOME:-~/.kimi-code}"
_SHOWN_TO_HOOKS = 2000  # characters


def _amend(event: Event, payload: Json) -> Event:
    call = payloads.with_status(event.call, r"Command failed with exit code: (\d+)\.")
    if call.role == "shell" and len(call.output) >= _SHOWN_TO_HOOKS:
        call = call._replace(saved_output=_log(event, payloads.text(payload, "tool_call_id")))
    return event._replace(call=call)


def _log(event: Event, call_id: str) -> str:
    """Output that is too long for the model is kept as that of a task, which names the call."""
    sessions = locate(f"{_KIMI}/sessions", Path())
    for task in sessions.glob(f"*/{event.session}/agents/*/tasks/*.json"):
        if payloads.table(task.read_text("utf-8", "replace")).get("parentToolCallId") == call_id:
            return str(task.with_suffix("") / "output.log")
    return ""


CLIENT = Client(
    "kimi-code",
    "Kimi Code",
    _KIMI,
    user=Files((f"{_KIMI}/mcp.json",), f"{_KIMI}/config.toml", rules=(f"{_KIMI}/config.toml",)),
    project=Files((".kimi-code/mcp.json",)),
    servers=Servers(variables=None, call_limit=CallLimit(60, "toolTimeoutMs")),
    rules=RuleLocations(opaque=(("hooks",), ("permission",))),
    hooks=Hooks(
        "kimi",
        answers.plain,
        events(
            "SessionStart",
            "UserPromptSubmit",
            before("PreToolUse", "Bash|Read|Grep|Edit|Write|FetchURL"),
            "PostToolUse",
            "PostToolUseFailure",
            "PostCompact",
            "SessionEnd",
        ),
        context=("prompt",),
        amend=_amend,
        preview_bytes=5800,
    ),
    result_cap=50_000,
)
