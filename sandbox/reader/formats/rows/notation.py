"""How a reply spells keys and values: much as JSON does, with quotes only where needed.

A bare word is a string unless it reads as a number, `true`, `false` or `null`. In a table, cells
are set apart by `|`, and an empty cell is a field that the record lacks. An object is
`{key=value}`, since a colon would run into the ids and times that hold one.
"""

import re
from collections.abc import Iterable
from typing import Any

from policies.base.json_values import compact_json
from sandbox.reader.formats.rows.values import SpelledFloat

ABSENT: Any = object()
"""Stands for a field that a record lacks, which is not the same as null."""

_NOT_A_BARE_CELL = re.compile(
    r"""\A(?:["\[{`…]|\$\{|(?:\*\d+|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"""
    r"|true|false|null|NaN|-?Infinity)\Z)|\|"
)
_PUNCTUATION = re.compile(r"[,\[\]{}]")
_NOT_A_BARE_KEY = re.compile(r"""[.,:=|"`\[\]{}()*]""")
_UNSEEN = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Verbatim(str):
    """Text that is written as it stands, such as a number in its source's spelling."""

    __slots__ = ()


def cell(value: Any) -> str:
    """A value that has a table's cell, or the rest of a line, to itself."""
    return value if type(value) is str and _is_bare(value) else inline(value)


def inline(value: Any) -> str:
    """A value that may stand inside a list or an object."""
    if isinstance(value, Verbatim):
        return value
    if isinstance(value, str):
        return value if _is_bare(value) and not _PUNCTUATION.search(value) else quoted(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{key(name)}={inline(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(inline, value))}]"
    if isinstance(value, SpelledFloat):
        return value.spelling
    return "" if value is ABSENT else compact_json(value)


def key(name: str) -> str:
    """One key of an object."""
    return name if _is_plain(name) and not _NOT_A_BARE_KEY.search(name) else quoted(name)


def dotted(keys: Iterable[str]) -> str:
    """The way to a nested field."""
    return ".".join(map(key, keys))


def _is_bare(text: str) -> bool:
    return _is_plain(text) and not _NOT_A_BARE_CELL.search(text)


def _is_plain(text: str) -> bool:
    return text != "" and text.isprintable() and text == text.strip()


def quoted(text: str) -> str:
    """A JSON string that escapes only what could not be seen or sent."""
    return _UNSEEN.sub(lambda char: f"\\u{ord(char[0]):04x}", compact_json(text))
