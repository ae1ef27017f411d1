"""Finds the sections of a text without markup, such as one extracted from PDF or Word."""

import re
from itertools import islice

from sandbox.reader.formats.documents.blocks import guess_headings
from sandbox.reader.formats.documents.markup import Heading
from sandbox.reader.formats.documents.overview import Part
from sandbox.reader.formats.line_scan import LinePattern, sample_lines

# An entry in a table of contents ends with its page's number.
_NUMBERED = LinePattern(r"(?P<number>\d\d?(?>\.\d\d?)*+)\.? ++[^\W\d_a-z].{2,70}(?<![\d.,;: ])$")
_ABOVE_A_PARAGRAPH = LinePattern(r"[^\W_a-z].{2,70}(?<![.,;:!。 ])(?=\n++\S.{150})")
_FULL_STOP = re.compile(r"[a-z]{2} [a-z]++\.\s++[A-Z]|。")
_MOST_NUMBERED = 1000
FEWEST_HEADINGS = 3


def is_wordy(text: str) -> bool:
    """Whether much of it is sentences, as a document is and a tool's output is not."""
    middle = len(text) // 2
    sample = text[:30_000] + text[max(30_000, middle) : middle + 30_000]
    lines = set(sample_lines(sample, 2000))
    in_sentences = sum(len(line) for line in lines if _is_running_text(line))
    stops = len(_FULL_STOP.findall(sample))
    is_running = in_sentences > len(sample) / 4 and stops > len(sample) / 2000
    return is_running or stops > len(sample) / 400


def _is_running_text(line: str) -> bool:
    words = line.split()
    small = [word for word in words if word.isalpha() and word.islower()]
    return len(small) >= max(5, len(words) / 2)


def sections(text: str, is_extracted: bool) -> list[Part]:
    """Extraction loses the blank lines that set headings apart, so other signs count too."""
    headings = [
        Heading(found.start, found.end, len(found.trail), found.trail[-1])
        for found in guess_headings(text)
    ]
    if is_extracted:
        headings = max(headings, _numbered(text), key=len)
        if len(headings) < FEWEST_HEADINGS:
            headings = [_heading(found, 1) for found in _ABOVE_A_PARAGRAPH.scan(text)] or headings
    ends = [*(heading.start for heading in headings), len(text)]
    parts = [Part("", 0, 0, ends[0])] if text[: ends[0]].strip() or not headings else []
    for heading, end in zip(headings, ends[1:], strict=True):
        line = f"{'#' * heading.level} {heading.title}"
        parts.append(Part(line, heading.level, heading.end, end))
    return parts


def _numbered(text: str) -> list[Heading]:
    """The longest series of numbered lines that count on as sections do."""
    series: dict[tuple[int, ...], list[Heading]] = {}
    for found in islice(_NUMBERED.scan(text), _MOST_NUMBERED):
        number = tuple(map(int, found["number"].split(".")))
        earlier = (headings for last, headings in series.items() if _follows(number, last))
        longest = [*max(earlier, key=len, default=[]), _heading(found, len(number))]
        if len(longest) >= len(series.get(number, ())):
            series[number] = longest
    longest = max(series.values(), key=len, default=[])
    # Steps in a list count on too, but close together.
    is_spread = bool(longest) and longest[-1].start - longest[0].start > len(text) / 4
    return longest if is_spread and len(longest) >= FEWEST_HEADINGS else []


def _follows(number: tuple[int, ...], last: tuple[int, ...]) -> bool:
    """Whether it is the next number at some level, or the one after if a heading was missed."""
    padded = last + (0,) * len(number)
    steps = (own - other for own, other in zip(number, padded, strict=False) if own != other)
    return next(steps, 0) in (1, 2)


def _heading(line: re.Match[str], level: int) -> Heading:
    return Heading(line.start(), line.end() - 1, level, line[0].strip())
