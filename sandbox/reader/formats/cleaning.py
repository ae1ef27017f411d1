"""Removes what only a terminal or an editor cares about, and maps offsets back."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

# A byte order mark, the CR of a CRLF, colour and cursor codes, and terminal links and titles.
_NOISE = re.compile(
    r"\A\ufeff|\r(?=\n)|\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B)"
)


def clean(text: str) -> str:
    """The text without terminal codes. Lines keep their numbers, unless all end in a bare CR."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if "\x1b" in text:
        return _NOISE.sub("", text)
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n") if "\r" in text else text


def cleaned_offsets(text: str, offsets: Sequence[int]) -> list[int]:
    """Where rising offsets of `text` lie in `clean(text)`."""
    return list(accumulate(len(clean(text[start:end])) for start, end in pairwise([0, *offsets])))


def original_span(text: str, start: int, end: int) -> tuple[int, int]:
    """Where a span of `clean(text)` lies in `text`."""
    for noise in _NOISE.finditer(text):
        if noise.start() >= end:
            break
        width = len(noise[0])
        start += width if noise.start() <= start else 0
        end += width
    return start, end
