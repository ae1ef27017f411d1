"""The number of items that a header or a footer states."""

import re
from typing import NamedTuple

from sandbox.reader.formats.model import Total

_N = r"(?<![\w.,:/-])(\d{1,3}(?>,\d{3})++|\d{1,9}+)(?![\w%]|[.:/-]\d)"
_RANGE = re.compile(r"(?<![\w.:/-])(\d{1,9}) ?(?:[-–]|to) ?(\d{1,9})\)? (?:out )?of\b")
_COUNT = re.compile(
    r"(?im)\b(?:found|showing|shown|return(?:ed|ing)|retrieved|listing|fetched|total|count)\b"
    rf"(?: [a-z]++){{0,3}}[:*( ]*+{_N}(?! ?(?:ms|s|seconds|[kmg]?b|bytes|tokens|pages?)\b)"
    rf"|{_N}\** (?:[a-z]++ ){{0,2}}?(?:[a-z()]++ (?:found|returned|total)|results?|items|matches)\b"
    rf"|[a-z]s\** \({_N}(?: [a-z]++)?\)|^\W*+{_N} [a-z ]{{2,30}}s:$"
)
_PAGING = re.compile(r"(?i)\b(?:page|more|next|first|top|limit|offset|cursor|truncated|\d+ of)\b")
_ONWARD = re.compile(r"(?i)\b(?:next[ _]?(?:page|cursor)|more (?:results|items)|page \d+ of)")
_LONGEST, _LONGEST_FOOTER = 600, 300


class StatedCount(NamedTuple):
    """The counts in the text around a list, any of which may be that of its items."""

    numbers: list[int]
    is_paged: bool
    """Whether a larger count may be that of all pages."""

    @classmethod
    def around(cls, header: str, footer: str = "") -> "StatedCount":
        # A long footer is a report of its own, which counts other things.
        said = f"{header[:_LONGEST]}\n{footer if len(footer) < _LONGEST_FOOTER else ''}"
        ranges = [int(last) - int(first) + 1 for first, last in _RANGE.findall(said)]
        counts = [int("".join(found).replace(",", "")) for found in _COUNT.findall(said)]
        return cls(ranges or counts, not ranges and bool(_PAGING.search(said)))

    def totals(self, read: int) -> list[Total]:
        """The total for the verifier to check, unless none speaks of these items alone."""
        if read in self.numbers:
            return [Total("items", read, read)]
        if not self.numbers or (self.is_paged and min(self.numbers) > read):
            return []
        return [Total("items", min(self.numbers, key=lambda number: abs(number - read)), read)]


def tells_of_the_list(remark: str) -> bool:
    """Whether a remark counts the items or points to more of them."""
    return bool(_COUNT.search(remark) or _ONWARD.search(remark))
