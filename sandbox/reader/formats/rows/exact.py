"""Reads a text's values so exactly that writing them again loses nothing, or refuses to."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from sandbox.reader.formats.model import Span
from sandbox.reader.formats.rows import lossless
from sandbox.reader.formats.rows.notation import ABSENT, Verbatim
from sandbox.reader.formats.rows.values import Row, spell

_RULING = re.compile(r'[\s,;|"\u2500-\u257f]+')
_RULE = re.compile(r"[\s|+:=\u2500-\u257f-]*")


class NotExact(ValueError):
    """The text says something that its values do not."""


def json_value(text: str) -> Any:
    """Numbers keep their spelling. Raises ValueError unless it is JSON with no key twice."""
    return json.loads(
        text,
        object_pairs_hook=object_of,
        parse_float=Verbatim,
        parse_int=Verbatim,
        parse_constant=Verbatim,
        strict=False,
    )


def rewritten(text: str, spans: Sequence[Span], written: Sequence[str]) -> str:
    """The text with each span replaced, and the lines around those as they are."""
    pieces, position = [], 0
    for (start, end), piece in zip(spans, written, strict=True):
        pieces += [text[position:start].strip("\n"), piece]
        position = end
    return "\n".join(piece for piece in [*pieces, text[position:].strip("\n")] if piece.strip())


def json_lines(text: str, spans: Sequence[Span]) -> str:
    """Values that follow each other as one list."""
    _check_adjacent(text, spans, re.compile(r"[\s,]*"))
    values = [json_value(text[start:end]) for start, end in spans]
    return rewritten(text, [(spans[0][0], spans[-1][1])], [lossless.write(values)])


def text_table(text: str, spans: Sequence[Span], row: Callable[[int], Row]) -> str:
    """A table without its padding and rules, if its cells have every other character."""
    _check_adjacent(text, spans, _RULE)
    rows = list(map(row, range(len(spans))))
    for (start, end), cells in zip(spans, rows, strict=True):
        said = "".join(spell(value) for value in cells.values() if value is not None)
        if _RULING.sub("", said) != _RULING.sub("", text[start:end]):
            raise NotExact
    header = _RULING.sub("", "".join(rows[0]))

    def other_lines(part: str) -> Iterator[str]:
        lines = (line for line in part.split("\n") if not _RULE.fullmatch(line))
        return (line for line in lines if _RULING.sub("", line) != header)

    filled = [{name: ABSENT if v is None else v for name, v in each.items()} for each in rows]
    before, after = other_lines(text[: spans[0][0]]), other_lines(text[spans[-1][1] :])
    return "\n".join([*before, lossless.write(filled), *after])


def _check_adjacent(text: str, spans: Sequence[Span], gap: re.Pattern[str]) -> None:
    if not spans or not all(
        gap.fullmatch(text, one[1], other[0]) for one, other in pairwise(spans)
    ):
        raise NotExact


def object_of(members: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """The members as an object, which cannot hold a key twice."""
    if len(value := dict(members)) < len(members):
        raise NotExact
    return value
