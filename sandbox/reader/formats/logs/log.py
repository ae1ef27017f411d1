"""Logs: an entry begins with a time or a level, and keeps its stack trace."""

import re

from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.documents._block_titles import Vocabulary
from sandbox.reader.formats.git import git_blame
from sandbox.reader.formats.line_scan import consecutive, line_end, loose, sample_lines
from sandbox.reader.formats.logs._layout import SEVERITY, Layout, learn
from sandbox.reader.formats.logs._outline import outline
from sandbox.reader.formats.model import Document, NotThisFormat, Record
from sandbox.reader.formats.registry import signers
from sandbox.reader.formats.sections import quote

_SAMPLE, _TAIL = 32_000, 100_000
_FEWEST_BESIDE_ANOTHER = 3
_DELIMITED = re.compile(r"[\w \"]++(?:[,;\t][\w \"%()./-]++){2,}$")


def bid(sample: str) -> float:
    layout = learn(sample)
    if layout is None:
        return 0.0
    lines = sample_lines(sample, 120)
    opens = bool(layout.entry.match(lines[0]))
    if git_blame.SIGNATURE.share(lines) > 0.1:
        return 0.0
    if not opens and _DELIMITED.match(lines[0]):
        return 0.2  # a table with a column of times
    if layout.share >= 0.5:
        return 0.45 + 0.35 * layout.share
    # Stack traces and dumps can outnumber the entries that they belong to.
    return 0.5 if layout.share >= (0.12 if opens else 0.35) and len(lines) > 8 else 0.0


def parse(text: str) -> Document:
    layout = learn(text[:_SAMPLE])
    layout = layout and layout.widened(text)
    first = layout.entry.first(text[:_SAMPLE]) if layout else None
    if layout is None or first is None:
        raise NotThisFormat

    vocabulary = Vocabulary(sample_lines(text[:_SAMPLE]))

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

    own = text[: _end_of_entries(text, layout)]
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
        consecutive(own, starts, read),
        ("time", "level", "text"),
        lambda hints: outline(own, layout),
        loose(text, taken),
        claims=Claims(Evidence.SHAPE, taken, doubts=doubts, are_short=True),
    )


def _end_of_entries(text: str, layout: Layout) -> int:
    """What follows the last entry is its stack trace, unless another tool has signed it."""
    offset = max(len(text) - _TAIL, 0)
    for start in layout.entry.starts(text[offset:])[-1:]:
        end = line_end(text, offset + start)
        if any(signers(text[end:])):
            return end
    return len(text)
