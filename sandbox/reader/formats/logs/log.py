"""Logs: an entry begins with a time or a level, and keeps its stack trace."""

import re
from collections.abc import Callable

from sandbox.reader.formats.documents.block_titles import Vocabulary
from sandbox.reader.formats.git.patterns import BLAME_LINE
from sandbox.reader.formats.line_scan import (
    SAMPLE_CHARACTERS,
    consecutive_records,
    line_end,
    loose,
    sample_lines,
)
from sandbox.reader.formats.logs.layout import SEVERITY, LogLayout, learn
from sandbox.reader.formats.logs.outline import outline
from sandbox.reader.formats.model import Claims, Document, Evidence, Fit, NotThisFormat, Record
from sandbox.reader.formats.sections import quote

_TAIL = 100_000
_FEWEST_BESIDE_ANOTHER = 3
_DELIMITED = re.compile(r"[\w \"]++(?:[,;\t][\w \"%()./-]++){2,}$")


def recognise(sample: str) -> Fit:
    layout = learn(sample)
    if layout is None:
        return Fit.NONE
    lines = sample_lines(sample, 120)
    opens = bool(layout.entry.match(lines[0]))
    if BLAME_LINE.share(lines) > 0.1:
        return Fit.NONE
    if not opens and _DELIMITED.match(lines[0]):
        return Fit.NONE  # a table with a column of times
    if layout.share >= 0.5:
        return Fit.LIKELY
    # Stack traces and dumps can outnumber the entries that they belong to.
    return (
        Fit.POSSIBLE if layout.share >= (0.12 if opens else 0.35) and len(lines) > 8 else Fit.NONE
    )


def parse(text: str, has_signature: Callable[[str], bool]) -> Document:
    """`has_signature` tells whether a text has a line that marks another format."""
    layout = learn(text[:SAMPLE_CHARACTERS])
    layout = layout and layout.widened(text)
    first = layout.entry.first(text[:SAMPLE_CHARACTERS]) if layout else None
    if layout is None or first is None:
        raise NotThisFormat

    vocabulary = Vocabulary(sample_lines(text[:SAMPLE_CHARACTERS]))

    def read(start: int, entry: str) -> Record:
        time, level, message = layout.head(entry)
        if time:
            telling = vocabulary.identifiers(entry[:400].partition("\n")[0].partition(time)[2])
            names = [word for word in telling if 3 < len(word) <= 40][:2]
            title = " ".join(filter(None, (time, level, *names)))
        else:
            title = vocabulary.shorten(quote(message or entry, 300))
        weight = 1 + SEVERITY.get((level or "").upper(), 0) / 10
        fields = {"time": time, "level": level, "text": entry}
        return Record(start, start + len(entry), title, {**fields}, entry, weight=weight)

    own = text[: _end_of_entries(text, layout, has_signature)]
    starts = layout.entry.starts(own)
    if len(own) < len(text) and len(starts) < _FEWEST_BESIDE_ANOTHER:
        raise NotThisFormat  # a line or two that the other tool printed
    missed = "Lines that name a level, in a layout that was not recognised, are inside entries."
    doubts = [missed] if layout.missed(own) else []
    if layout.passes_over_levels(own):
        doubts.append("Most entries have no level, so none is taken from inside a sentence.")
    taken = [(first.start(), len(own))]
    return Document(
        "log",
        "entries",
        text,
        consecutive_records(own, starts, read),
        ("time", "level", "text"),
        lambda hints: outline(own, starts, layout, hints),
        loose(text, taken),
        claims=Claims(Evidence.SHAPE, taken, doubts=doubts, are_short=True),
    )


def _end_of_entries(text: str, layout: LogLayout, has_signature: Callable[[str], bool]) -> int:
    """Where the log ends. After its last entry comes a stack trace, or another tool's output."""
    offset = max(len(text) - _TAIL, 0)
    for start in layout.entry.starts(text[offset:])[-1:]:
        end = line_end(text, offset + start)
        if has_signature(text[end:]):
            return end
    return len(text)
