"""Makes a result smaller without losing a value: packs its JSON, and drops second copies."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from policies.base.json_values import compact_json

COLUMNS, ROWS = "$columns", "$rows"
SAME_AS_TEXT = "(the text of this result)"
_LARGEST_PACKED = 2_000_000
_WORTH_REPLACING = 200

_Mode = Literal["off", "json", "table"]


class _Literal(str):
    """A number as it was written: 1.10 and 2**64 must not pass through a float."""


class _Members(tuple[tuple[str, Any], ...]):
    """An object, in which a key may occur twice."""

    @property
    def keys(self) -> list[str]:
        return [key for key, _ in self]


def may_be_packed(text: str, mode: _Mode) -> bool:
    """Whether `pack` would try, as far as can be told without parsing."""
    return mode != "off" and len(text) <= _LARGEST_PACKED and text.lstrip()[:1] in ("[", "{")


def pack(text: str, mode: _Mode) -> str:
    """A JSON list or object in fewer bytes, each value spelled as it was. Any other text stays."""
    if not may_be_packed(text, mode):
        return text
    try:
        value = json.loads(
            text,
            object_pairs_hook=_Members,
            parse_float=_Literal,
            parse_int=_Literal,
            parse_constant=_Literal,
        )
        packed = _written(value, as_rows=False)
        # A text that has our keys itself could not be told from its rows.
        if mode == "table" and f'"{COLUMNS}":' not in packed:
            packed = _written(value, as_rows=True)
        return packed if len(packed.encode()) < len(text.encode()) else text
    except (ValueError, RecursionError):  # Also half a surrogate pair, which only an escape holds.
        return text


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


def _written(value: Any, as_rows: bool) -> str:
    if isinstance(value, _Members):
        return _object(value.keys, [_written(each, as_rows) for _, each in value])
    if not isinstance(value, list):
        return value if isinstance(value, _Literal) else _scalar(value)
    if not (as_rows and _are_alike(value)):
        return _list([_written(each, as_rows) for each in value])
    keys = value[0].keys
    rows = [[_written(cell, as_rows) for _, cell in row] for row in value]
    table = _object([COLUMNS, ROWS], [_list(list(map(_scalar, keys))), _list([*map(_list, rows)])])
    return min(_list([_object(keys, row) for row in rows]), table, key=len)


def _are_alike(values: list[Any]) -> bool:
    """Whether all are objects with the very same keys, since a missing one is not a null."""
    return len(values) > 1 and all(
        isinstance(each, _Members) and each.keys == values[0].keys for each in values
    )


def _object(keys: list[str], values: list[str]) -> str:
    return "{" + ",".join(f"{_scalar(k)}:{v}" for k, v in zip(keys, values, strict=True)) + "}"


def _list(values: list[str]) -> str:
    return f"[{','.join(values)}]"


_scalar = json.JSONEncoder(ensure_ascii=False).encode
