"""The one path that everything large takes: save it, then answer with a digest and a handle."""

import json
import re
from typing import Any

from gateway.pipeline import packing, reading, results
from gateway.pipeline.calls import Outcome, meta_of
from gateway.pipeline.workspace import Workspace
from policies.base import utf8
from policies.base.errors import UserError
from policies.base.json_values import Json, compact_json
from policies.base.utf8 import utf8_length
from policies.file.model import Pack, Policy, ToolRule
from policies.redaction import mask_text, mask_value
from policies.rules.tools import rule_for
from sandbox.reader.formats import attachments
from sandbox.workers.reader_client import Reply
from store.errors import StoreError
from store.sources import Origin, Source

# Below this a digest could not be both true and smaller than the result.
_SMALLEST_STORED = 200
_ARGUMENT_BYTES = 2_000
_BUDGET_WITH_ADVICE = 600
# Packing hardly ever makes a result this many times smaller.
_MOST_PACKING = 20
READERS = ("ctx_read", "ctx_search", "ctx_query")


def origin_of(policy: Policy, tool: str, arguments: Json, session: str, label: str = "") -> Origin:
    """By default a result is labelled by its tool and its first short argument."""
    masked = mask_value(arguments, policy.secrets)
    subject = next((value for value in masked.values() if isinstance(value, str)), "")
    label = mask_text(label, policy.secrets) or f"{tool} {' '.join(subject[:200].split())}".strip()
    written = compact_json(masked)
    if utf8_length(written) > _ARGUMENT_BYTES:
        written = compact_json({"cut": utf8.clip(written, _ARGUMENT_BYTES)})
    return Origin(tool, label, session, written)


def threshold_for(policy: Policy, rule: ToolRule, intent: str | None = None) -> int | None:
    """The bytes above which a tool's result is stored; None if it never is."""
    # A handle that no tool may read would lead nowhere.
    if rule.passthrough or (policy.tools and all(rule_for(policy, t).deny for t in READERS)):
        return None
    threshold = policy.results.threshold if rule.threshold is None else rule.threshold
    if intent:
        threshold = min(threshold, policy.results.intent_threshold)
    return max(threshold, _SMALLEST_STORED)


def intercept(
    workspace: Workspace,
    result: Json,
    origin: Origin,
    intent: str | None = None,
    rule: ToolRule | None = None,
    client: str | None = None,
    pack: Pack = "off",
    as_code: bool = False,
) -> Outcome:
    """Blocks while it saves and parses, so the server calls it from a thread."""
    policy = workspace.policy
    anatomy = results.dissect(result)
    raw = results.visible_text(result)
    size = utf8_length(raw) - anatomy.media_bytes
    rule = rule or rule_for(policy, origin.tool)
    threshold = threshold_for(policy, rule, intent)
    text = attachments.join(anatomy.parts)
    # What a server sends twice counts once.
    distinct = min(size, utf8_length(text) + anatomy.link_bytes)
    if threshold is None or distinct <= threshold or not anatomy.parts:
        return Outcome(packing.pack_result(result, pack), raw)

    try:
        source = workspace.reader.save(text, origin)
    except StoreError as error:
        notice = results.text_block(f"ctx-gateway passed this result on whole. {error}")
        return Outcome({**result, "content": [*results.blocks_of(result), notice]}, raw)
    except UserError as error:
        return Outcome.text(str(error), is_error=True)._replace(raw=raw)

    if pack != "off" and distinct < threshold * _MOST_PACKING:
        packed = packing.pack_result(result, pack)
        packed_text = attachments.join(results.dissect(packed).parts)
        if packed is not result and utf8_length(packed_text) + anatomy.link_bytes <= threshold:
            return Outcome(_marked(packed, meta_of(source.handle)), raw, stored=source)

    budget = max(min(policy.results.digest, distinct) - anatomy.link_bytes, _SMALLEST_STORED // 4)
    summary = summarise(workspace, source, text, budget, intent, client)
    # An edit or a review needs every line, so code and diffs have a higher threshold.
    is_code = summary.is_code or (as_code and not intent)
    if is_code and rule.threshold is None and source.size <= policy.results.code_threshold:
        meta = meta_of(source.handle)
        if size <= policy.results.code_threshold:
            return Outcome(_marked(result, meta), raw, stored=source)
        return Outcome(replacing(result, text, anatomy.kept, meta), raw, stored=source)
    reply = replacing(result, summary.text, anatomy.kept, meta_of(source.handle, summary.doubts))
    return Outcome(reply, raw, stored=source, doubts=summary.doubts)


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
        advice = reading.advice(text, source.size, workspace.policy, client)
    hints = _hints(source.arguments)
    reply = workspace.reader.digest(source, text, budget - len(advice), hints, intent)
    is_useful = reply.is_code or source.size <= reading.largest_page(workspace.policy, client)
    return reply._replace(text=reply.text + advice * is_useful)


def replacing(result: Json, text: str, kept: list[Json], meta: Json) -> Json:
    rest = {key: value for key, value in result.items() if key != "structuredContent"}
    return _marked({**rest, "content": [results.text_block(text), *kept]}, meta)


def _marked(result: Json, ours: Json) -> Json:
    theirs = result.get("_meta")
    return {**result, "_meta": {**(theirs if isinstance(theirs, dict) else {}), **ours}}


def _hints(arguments: str) -> list[str]:
    """The words of the call's argument values, which say what the agent was after."""

    def words(value: Any) -> list[str]:
        if isinstance(value, dict | list):
            items = value.values() if isinstance(value, dict) else value
            return [word for item in items for word in words(item)]
        return re.findall(r"\w{2,}", value) if isinstance(value, str) else []

    return list(dict.fromkeys(words(json.loads(arguments))))[:20]
