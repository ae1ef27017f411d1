"""Short forms of long values, each with a mark where something is left out."""

import re
from collections.abc import Container, Sequence
from itertools import chain
from typing import Any

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.formats.excerpt import excerpt
from sandbox.reader.formats.model import Value
from sandbox.reader.formats.rows.notation import Verbatim, cell, inline
from sandbox.reader.formats.rows.states import judge_of
from sandbox.reader.formats.rows.titles import is_name
from sandbox.reader.formats.rows.values import flatten

_LONGEST_WORD = 200
_MOST_ITEMS, _ITEM_WIDTH = 12, 80
_MOST_RANKED = 3000
_BLOB = re.compile(r"(?:data:[\w/+.-]+;base64,)?(?>[A-Za-z\d+/_-]{60,}+=*+\r?\n?)++[\w+/=-]*\s*")


def is_blob(text: str) -> bool:
    """Whether a long text is binary data in base64."""
    start = text[:4000]
    is_mixed = start != start.lower() and start != start.upper()
    return len(text) >= 1000 and is_mixed and _BLOB.fullmatch(start) is not None


def preview(value: Value, width: int) -> str:
    """A cell of about `width` bytes. Half an id or an address is of no use, so those stay whole."""
    if value is None or value == "":
        return ""
    if not isinstance(value, str) or (len(value) <= _LONGEST_WORD and " " not in value):
        return cell(value)
    if is_blob(value):
        return f"{value[:24]}{GAP} ({len(value):,} characters of base64)"
    return clip(value, width) if isinstance(value, Verbatim) else cell(clip(value, width))


def list_preview(items: Any) -> str:
    """A list's first items, and of an object among them only what names it."""
    if not isinstance(items, list):
        return Verbatim(clip(inline(items), _LONGEST_WORD))
    shown = [_item_preview(item) for item in items[:_MOST_ITEMS]]
    more = [f"{GAP} {len(items) - _MOST_ITEMS:,} more"] if len(items) > _MOST_ITEMS else []
    return Verbatim(f"[{','.join([*shown, *more])}]")


def _item_preview(item: Any) -> str:
    if isinstance(item, list):
        return f"[{GAP}]" if item else "[]"
    if not isinstance(item, dict):
        return inline(clip(item, _LONGEST_WORD) if isinstance(item, str) else item)
    fields = {k: v for k, v in flatten(item, lambda _: "").items() if v not in (None, "")}
    names = [name for name in fields if is_name(name)][:1] or list(fields)[:3]
    kept = [clip(inline(fields[name]), _ITEM_WIDTH) for name in names]
    return "{" + ",".join(kept if len(kept) == len(item) else [*kept, GAP]) + "}"


def show_values(values: Sequence[Any], room: int, omitted: Container[str] = ()) -> str:
    """The fields of objects as `path: value`. Failures are chosen first, then the outermost."""
    rows = (flatten(value, list_preview) for value in values if value not in (None, [], {}))
    fields = [field for row in rows for field in row.items() if field[1] != "{}"]
    fields = [field for field in fields if field[0] not in omitted]
    outermost = sorted(range(len(fields)), key=lambda index: fields[index][0].count("."))

    def has_failed(index: int) -> bool:
        name, value = fields[index]
        return bool((judge := judge_of(name)) and value is not None and judge(value))

    def line(index: int, width: int) -> str:
        name, value = fields[index]
        return f"{clip(cell(name), _LONGEST_WORD)}: {preview(value, width) or cell(value)}"

    for width in (room // 2, room // 4, room // 8) if len(fields) * 4 < room else ():
        whole = "\n".join(line(index, max(width, _ITEM_WIDTH)) for index in range(len(fields)))
        if utf8_length(whole) <= room:
            return whole
    failed = [index for index in outermost[:_MOST_RANKED] if has_failed(index)]
    beside = (
        near for index in failed for near in (index + 1, index - 1) if 0 <= near < len(fields)
    )
    filled = (index for index in outermost if fields[index][1] not in (None, "", "[]"))
    wanted = chain(failed, beside, filled)
    return excerpt(len(fields), lambda index: line(index, 2 * _ITEM_WIDTH), wanted, room, "fields")
