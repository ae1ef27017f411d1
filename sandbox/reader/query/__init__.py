"""SQL and jq over stored texts."""

from collections.abc import Sequence
from typing import NamedTuple

_EMPTY_VALUES = ("", "0", "null", "NULL", "[]", "{}")


class Answer(NamedTuple):
    """What a query gives, in either language."""

    text: str
    rows: int
    """For jq, its outputs."""
    is_empty: bool
    """Whether it found nothing: no rows, or a lone zero, null or empty list."""
    notices: Sequence[str] = ()


def is_empty(rows: Sequence[str]) -> bool:
    return not rows or (len(rows) == 1 and rows[0] in _EMPTY_VALUES)
