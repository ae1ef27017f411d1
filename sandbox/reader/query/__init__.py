"""SQL and jq over stored texts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_EMPTY_VALUES = ("", "0", "null", "NULL", "[]", "{}")
_NUMBERS = re.compile(r"[-\d.\t]+")


class Answer(NamedTuple):
    """What a query gives, in either language."""

    text: str
    rows: int
    """For jq, its outputs."""
    is_empty: bool
    """Whether it found nothing: no rows, or a lone zero, null or empty list."""
    notices: Sequence[str] = ()

    @property
    def is_numeric(self) -> bool:
        """Whether it is one row of numbers, as a count is."""
        return self.rows == 1 and bool(_NUMBERS.fullmatch(self.text.rpartition("\n")[2]))


def is_empty(rows: Sequence[str]) -> bool:
    return not rows or (len(rows) == 1 and rows[0] in _EMPTY_VALUES)
