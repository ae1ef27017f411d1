"""Removes what only a terminal or an editor cares about, and maps offsets back."""

import re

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


def original_span(text: str, start: int, end: int) -> tuple[int, int]:
    """Where a span of `clean(text)` lies in `text`."""
    for noise in _NOISE.finditer(text):
        if noise.start() >= end:
            break
        width = len(noise[0])
        start += width if noise.start() <= start else 0
        end += width
    return start, end
