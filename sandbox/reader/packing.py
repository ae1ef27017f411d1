"""Makes a result smaller without losing a value: packs its JSON, and drops second copies."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from policies.base.json_values import compact_json
from policies.base.utf8 import utf8_length
from sandbox.reader.formats.rows import exact, lossless, notation

SAME_AS_TEXT = "(the text of this result)"
_LARGEST_PACKED = 2_000_000
_WORTH_REPLACING = 200
_STRING_OR_SPACE = re.compile(r'("(?>[^"\\]++|\\.)*+")|\s+')

_Mode = Literal["off", "json", "table"]


def may_be_packed(text: str, mode: _Mode) -> bool:
    """Whether `pack` would try, as far as can be told without parsing."""
    return mode != "off" and len(text) <= _LARGEST_PACKED and text.lstrip()[:1] in ("[", "{")


def pack(text: str, mode: _Mode) -> str:
    """A JSON list or object in fewer bytes, each value spelled as it was. Any other text stays."""
    if not may_be_packed(text, mode):
        return text
    try:
        json.loads(text)
        table = lossless.write(exact.json_value(text)) if mode == "table" else text
    except exact.NotExact:
        table = text
    except (ValueError, RecursionError):
        return text
    return min(text, _STRING_OR_SPACE.sub(_compacted, text), table, key=utf8_length)


def _compacted(match: re.Match[str]) -> str:
    string = match[1] or ""
    return notation.quoted(json.loads(string)) if "\\" in string else string


def parsed(texts: Iterable[str]) -> list[Any]:
    """The values that a structured copy of the texts may have: each one's JSON, and their list."""
    values = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            values.append(json.loads(text))
    return [*values, values]


def without_copies(structured: Any, copies: list[Any]) -> Any:
    """`structured` with a pointer in place of each long copy. None if it is one, or wraps one."""
    is_wrapper = isinstance(structured, dict) and len(structured) == 1
    if structured in copies or (is_wrapper and next(iter(structured.values())) in copies):
        return None
    return _with_pointers(structured, copies)


def _with_pointers(value: Any, copies: list[Any], depth: int = 3) -> Any:
    if value in copies and len(compact_json(value)) > _WORTH_REPLACING:
        return SAME_AS_TEXT
    if isinstance(value, dict) and depth:
        return {key: _with_pointers(item, copies, depth - 1) for key, item in value.items()}
    return value
