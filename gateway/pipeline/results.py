"""Takes a tool result apart: what a model would be shown, and the distinct texts in it."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from policies.base import utf8
from policies.base.json_values import Json, compact_json
from policies.base.utf8 import utf8_length
from sandbox.reader.formats.attachments import Part

SAME_AS_TEXT = "(the text of this result)"
_MEDIA = ("image", "audio")
# A few links are cheaper to pass than to store, and clients can show them.
_LINK_BYTES = 400
_WORTH_REPLACING = 200


class Content(NamedTuple):
    """A result's blocks, sorted by what interception does with them."""

    parts: list[Part]
    """The texts to store, each once."""
    kept: list[Json]
    """The blocks that pass as they are."""

    @property
    def link_bytes(self) -> int:
        return utf8_length(visible_text({"content": self.kept}, media=False))

    @property
    def media_bytes(self) -> int:
        return utf8_length(visible_text({"content": self.kept})) - self.link_bytes


def text_block(text: str) -> Json:
    return {"type": "text", "text": utf8.well_formed(text)}


def visible_text(result: Json, media: bool = True) -> str:
    """All that a client may put before the model: text as it is, anything else as JSON."""
    texts = [_text_of(block) for block in blocks_of(result) if media or not _is_media(block)]
    if result.get("structuredContent") is not None:
        texts.append(compact_json(result["structuredContent"]))
    return "".join(texts)


def readable_text(result: Json) -> str:
    """For a person: each block from a new line, and media by its kind and size alone."""
    texts = [
        f"[{b.get('type')}, {len(compact_json(b)):,} B]" if _is_media(b) else _text_of(b)
        for b in blocks_of(result)
    ]
    if result.get("structuredContent") is not None:
        texts.append(f"structuredContent: {compact_json(result['structuredContent'])}")
    return "\n".join(texts)


def split(result: Json) -> Content:
    """Separate the texts that can be stored from the blocks that must pass."""
    blocks = blocks_of(result)
    texts = [block["text"] for block in blocks if is_text(block)]
    parts = [Part("text", "\n".join(texts))] if texts else []
    kept, others = [], []
    for block in blocks:
        if _is_media(block):
            kept.append(block)
        elif (resource := _embedded_text(block)) is not None:
            if resource not in texts:
                parts.append(Part(str(block["resource"].get("uri", "resource")), resource))
                texts.append(resource)
        elif not is_text(block):
            others.append(block)
    if utf8_length(compact_json(others)) <= _LINK_BYTES:
        kept += others
    else:
        parts.append(Part("other blocks", "\n".join(map(compact_json, others))))
    structured = result.get("structuredContent")
    if structured is not None and not _only_repeats(structured, texts, blocks):
        rest = _without(structured, list(_copies(texts, blocks)))
        parts.append(Part("structuredContent", compact_json(rest)))
    return Content(parts, kept)


def with_text(result: Json, text: str, kept: list[Json], meta: Json) -> Json:
    """The result with `text` in place of all its content but the `kept` blocks."""
    rest = {key: value for key, value in result.items() if key != "structuredContent"}
    return with_meta({**rest, "content": [text_block(text), *kept]}, meta)


def with_meta(result: Json, ours: Json) -> Json:
    theirs = result.get("_meta")
    return {**result, "_meta": {**(theirs if isinstance(theirs, dict) else {}), **ours}}


def blocks_of(result: Json) -> list[Any]:
    content = result.get("content")
    return content if isinstance(content, list) else [content] if content else []


def is_text(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "text" and _has_text(block)


def _has_text(holder: Any) -> bool:
    return isinstance(holder, dict) and isinstance(holder.get("text"), str)


def _embedded_text(block: Any) -> str | None:
    resource = block.get("resource") if isinstance(block, dict) else None
    return resource["text"] if resource and _has_text(resource) else None


def _is_media(block: Any) -> bool:
    """Images, audio, binary files and app pages are for the client to show, not to read."""
    if not isinstance(block, dict):
        return False
    resource = block.get("resource")
    if isinstance(resource, dict):
        return "blob" in resource or str(resource.get("uri")).startswith("ui://")
    return block.get("type") in _MEDIA


def _text_of(block: Any) -> str:
    return block["text"] if is_text(block) else _embedded_text(block) or compact_json(block)


def _only_repeats(structured: Any, texts: list[str], blocks: list[Any]) -> bool:
    """Whether the structured copy is the text again, as servers and SDKs wrap or parse it."""
    values = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        values += structured.values()
    return any(copy in values for copy in _copies(texts, blocks))


def _copies(texts: list[str], blocks: list[Any]) -> Iterator[Any]:
    yield from (*texts, "\n".join(texts), texts, blocks)
    parsed = []
    for text in texts:
        try:
            parsed.append(json.loads(text))
        except (ValueError, RecursionError):
            continue
        yield parsed[-1]
    yield parsed


def _without(value: Any, copies: list[Any], depth: int = 3) -> Any:
    """`value` with a pointer in place of each long part that the text already holds."""
    if value in copies and len(compact_json(value)) > _WORTH_REPLACING:
        return SAME_AS_TEXT
    if isinstance(value, dict) and depth:
        return {key: _without(item, copies, depth - 1) for key, item in value.items()}
    return value
