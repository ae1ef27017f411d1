"""Values as a row holds them: flat, typed, and spelled as they were written."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Self

from policies.base.json_values import compact_json
from sandbox.reader.formats.model import Value
from sandbox.reader.formats.rows.rich_text import plain_text

Row = dict[str, Value]

_MOST_POSITIONS = 980  # SQL has 990 columns.
_POSITIONS = [f"c{position}" for position in range(1, _MOST_POSITIONS + 1)]
_DEEPEST_COLUMN = 8
_NESTED = frozenset({dict, list})
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,39})(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")


class SpelledFloat(float):
    """A number that prints as its source spelled it, so that 1.10 is not quoted as 1.1."""

    __slots__ = ("spelling",)
    spelling: str

    @classmethod
    def of(cls, number: float, spelling: str) -> Self:
        written = cls(number)
        written.spelling = spelling
        return written

    def __repr__(self) -> str:
        return self.spelling


def decimal(spelling: str) -> float:
    """The number, which keeps its spelling if Python's would differ."""
    number = float(spelling)
    return number if repr(number) == spelling else SpelledFloat.of(number, spelling)


def plain_number(text: str) -> int | float | None:
    """The number in JSON's notation, which has no leading zeros to lose."""
    if text.isdigit():
        is_plain = text.isascii() and len(text) <= 40 and (text[0] != "0" or text == "0")
        return int(text) if is_plain else None
    match = _PLAIN_NUMBER.fullmatch(text)
    if not match:
        return None
    return decimal(text) if match.lastindex else int(text)


def spell(value: Value) -> str:
    """A value as text, with null and booleans as JSON writes them."""
    return compact_json(value) if value is None or isinstance(value, bool) else str(value)


def one_line(value: Value) -> str:
    """The first line of a value, with an ellipsis if there are more."""
    first, cut, _ = spell(value).partition("\n")
    return f"{first}…" if cut else first


def flatten(value: Any, as_text: Callable[[Any], str] = compact_json) -> Row:
    """An item as a row: nested keys dotted, rich text plain, lists as JSON, positions as c1..."""
    if isinstance(value, list):
        rest = {"rest": value[_MOST_POSITIONS:]} if len(value) > _MOST_POSITIONS else {}
        value = dict(zip(_POSITIONS, value, strict=False)) | rest
    elif not isinstance(value, dict):
        return {"value": value}
    if _NESTED.isdisjoint(map(type, value.values())):
        return {**value}
    row: Row = {}
    _flatten_into(row, "", value, _DEEPEST_COLUMN, as_text)
    return row


def _flatten_into(
    row: Row, prefix: str, members: dict[str, Any], levels: int, as_text: Callable[[Any], str]
) -> None:
    for key, value in members.items():
        name = prefix + key
        if type(value) in _NESTED and (words := plain_text(value)) is not None:
            value = words
        elif type(value) is dict and value and levels:
            _flatten_into(row, name + ".", value, levels - 1, as_text)
            continue
        while name in row:  # {"a.b": 1, "a": {"b": 2}} keeps both
            name += "_"
        row[name] = as_text(value) if type(value) in _NESTED else value


def distinct_names(names: Iterable[str]) -> list[str]:
    """Blank names numbered, and those that SQL would take for the same told apart."""
    taken: dict[str, str] = {}
    for position, name in enumerate(names, 1):
        chosen = name = name.replace("\n", " ") or f"c{position}"
        copy = 1
        while chosen.lower() in taken:
            copy += 1
            chosen = f"{name}_{copy}"
        taken[chosen.lower()] = chosen
    return list(taken.values())


def is_label(name: str) -> bool:
    """Whether values under this name only look like numbers, as version 1.10 does."""
    return name.lower().endswith(("version", "phone", "zip", "postcode", "tag"))


def words_of(name: str) -> list[str]:
    """`pullRequest.head_SHA` as pull, request, head, sha."""
    return [word.lower() for word in _WORD.findall(name)]
