"""Stores a native tool's large output, and answers with its digest or at least its handle."""

import re
import sys
from contextlib import closing
from pathlib import Path

from gateway.hooks import commands
from gateway.hooks.event import Call, Decision, Event
from policies.errors import UserError
from policies.model import Policy
from policies.places import Places
from store.database import Store
from store.excerpts import size
from store.leases import live_sessions

# How clients mark the part of an output that they dropped.
_CUT = r"(?i)\d (?:tokens|characters|chars|lines|bytes) (?:truncated|omitted)|output truncated"
# Of output that it saved to a file, Claude Code shows the model a preview of about this size.
_CLAUDE_PREVIEW_BYTES = 2300
_GEMINI_CUT_BYTES = 40_000


def route(event: Event, policy: Policy, places: Places) -> tuple[Event, Decision, str]:
    """The event with its whole output, the decision, and the handle if one was made."""
    # A handle is no use without a gateway to read it.
    if not (event.can_replace or event.can_add_context) or not live_sessions(Store(places.store)):
        return event, Decision(), ""
    from gateway import interception
    from gateway.workspace import Workspace
    from store import payloads
    from store.ledger import Entry

    call = event.call
    saved = _read_saved(call, payloads.MAX_BYTES)
    text = saved or call.output
    threshold = interception.threshold_for(policy, call.name)
    if threshold is None or size(text) <= threshold or _is_file_read(call, text, policy):
        return event, Decision(), ""

    cut = not saved and bool(call.saved_output or re.search(_CUT, text))
    label = f"{call.name} {call.subject}"
    origin = interception.origin_of(policy, call.name, {**call.arguments}, event.session, label)
    origin = origin._replace(label=" ".join(origin.label.split())[:200])
    remarks = _remarks(event, cut)
    budget = max(policy.results.digest - size(remarks), 200)
    policy = policy._replace(results=policy.results._replace(digest=budget))
    with closing(Workspace(places, policy)) as workspace:
        # Replacing is only safe if the client's own copy has nothing that ours lacks.
        if event.can_replace and (saved or not call.saved_output):
            result = {"content": [{"type": "text", "text": text}]}
            outcome = interception.intercept(workspace, result, origin)
            if outcome.stored is None:
                return event, Decision(), ""
            source = outcome.stored
            decision = Decision(output=outcome.result["content"][0]["text"] + remarks)
            delivered = size(decision.output)
        else:
            source = payloads.save(workspace.store, text, origin)
            decision = Decision(
                context=f"ctx-gateway stored this output ({source.size:,} B) as source "
                f"{source.handle}, for ctx_search, ctx_query and ctx_read.{remarks}"
            )
            delivered = _shown_anyway(event) + size(decision.context)
        workspace.ledger.record(
            Entry(
                event.session,
                event.client,
                call.name,
                upstream="hooks",
                error=call.failed,
                raw_bytes=size(text),
                delivered_bytes=delivered,
                cap=_shown_anyway(event),
            )
        )
    return event._replace(call=call._replace(output=text)), decision, source.handle


def _read_saved(call: Call, limit: int) -> str:
    path = Path(call.saved_output)
    if not call.saved_output or not path.is_file():
        return ""
    if path.stat().st_size > limit:
        raise UserError(f"{path} is over the limit of 100 MB.")
    text = path.read_bytes().decode("utf-8", "replace")
    errors = call.response.get("stderr") if isinstance(call.response, dict) else None
    return f"{text}\n{errors}" if isinstance(errors, str) and errors not in text else text


def _is_file_read(call: Call, text: str, policy: Policy) -> bool:
    return size(text) <= policy.results.code_threshold and commands.is_file_read(call.command)


def _remarks(event: Event, cut: bool) -> str:
    remarks = ""
    if event.call.exit_code and event.can_replace:
        remarks += f"\nExit code {event.call.exit_code}."
    if cut:
        remarks += "\nThe client had already cut part of it; ctx_execute would keep it all."
    if event.agent:
        remarks += f"\nWithout ctx tools, run: {sys.argv[0]} show HANDLE"
    return remarks


def _shown_anyway(event: Event) -> int:
    """The bytes that the model would have got without this hook."""
    if event.client == "claude-code" and event.call.saved_output:
        return _CLAUDE_PREVIEW_BYTES
    shown = size(event.call.output)
    return min(shown, _GEMINI_CUT_BYTES) if event.client == "gemini-cli" else shown
