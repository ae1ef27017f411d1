"""Decides which results are packed, and puts the packed texts in their place."""

from typing import TYPE_CHECKING

from gateway.pipeline import origins, results
from policies.base.json_values import Json
from policies.file.model import Pack, Policy, ToolRule
from sandbox.reader.packing import may_be_packed

if TYPE_CHECKING:
    from sandbox.workers.reader_client import ReaderClient


def mode_for(policy: Policy, rule: ToolRule, tool: str, arguments: Json) -> Pack:
    """How a call's result is packed. A file never is, since an edit must match its exact text."""
    mode = rule.pack or policy.results.pack
    if mode == "off" or origins.reads_file(tool, arguments) or origins.names_file(arguments):
        return "off"
    return mode


def pack_result(result: Json, mode: Pack, reader: "ReaderClient") -> Json:
    """The result with its text blocks packed, and any structured copy that only wraps one."""
    texts = {block["text"] for block in results.blocks_of(result) if results.is_text(block)}
    candidates = [text for text in texts if may_be_packed(text, mode)]
    pairs = zip(candidates, reader.pack(candidates, mode), strict=True)
    packed = {text: new for text, new in pairs if new != text}
    if not packed:
        return result
    blocks = [
        {**block, "text": packed.get(block["text"], block["text"])}
        if results.is_text(block)
        else block
        for block in results.blocks_of(result)
    ]
    result = {**result, "content": blocks}
    if isinstance(copy := result.get("structuredContent"), dict) and len(copy) == 1:
        ((key, value),) = copy.items()
        if isinstance(value, str) and value in packed:
            result["structuredContent"] = {key: packed[value]}
    return result
