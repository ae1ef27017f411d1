"""What a format says about its own reading of a text, for the verifier to check."""

import sys
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

Span = tuple[int, int]


class Evidence(IntEnum):
    """Why the text is taken to be of this format. Stronger evidence wins a contested stretch."""

    NONE = 0  # the fallback, which takes any text
    STYLE = 1  # a document, such as Markdown or source code, which may quote anything
    SHAPE = 2  # its lines look right
    SIGNATURE = 3  # it has a banner, a header or a summary that only this format has
    PARSER = 4  # a grammar accepted it


class Total(NamedTuple):
    """A count that the source gives of itself, beside the same count of the records."""

    what: str
    """In the plural: "rows", "failed tests"."""
    stated: int
    read: int


class Claims(NamedTuple):
    evidence: Evidence
    accounted: Iterable[Span] = ()
    """What belongs to the reading beside the records' own spans: a failure's report, an envelope.

    Read once. The records are not looked at where these spans cover them.
    """
    framing: Callable[[str], object] | None = None
    """Whether a line outside all those is the format's own: a banner, a rule, a summary."""
    totals: Sequence[Total] = ()
    unfinished: str = ""
    """A sentence, if the text stops before its format's proper end."""
    doubts: Sequence[str] = ()
    """Short sentences on whatever else the format could not settle."""
    are_short: bool = False
    """Whether a record is a line or a few, so that a very long one has swallowed something."""
    are_cells_guessed: bool = False
    """Whether the borders between columns were inferred, as from alignment."""


WHOLE: Sequence[Span] = ((0, sys.maxsize),)
"""For `accounted`, where a format really does take every line."""

DOCUMENT = Claims(Evidence.STYLE, WHOLE)
"""Of prose and code, in which any line may stand."""
