"""The one check of every reading. A format proposes; it is not believed.

1. Each line is a record, belongs to one, is known framing, or is a stray.
2. The totals that the source states agree with the records, and the source came to its end.
3. The table is sound.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sandbox.reader.formats.claims import Span
from sandbox.reader.formats.model import Document, LazyRecords
from sandbox.reader.formats.soundness import find_oversized_record, flaws

_LINE = re.compile(r"\S.*")


class Stretch(NamedTuple):
    """Stray lines with no record between them."""

    start: int
    end: int
    lines: list[Span]


class Outsized(NamedTuple):
    stretch: Stretch
    """A record without its first line, which may be another format's output."""
    doubt: str
    """For when it is not. Empty if the record may well be that long."""


class Verdict(NamedTuple):
    extent: Span | None
    """The text without the strays at its ends; None if that leaves nothing."""
    strays: list[Stretch]
    outsized: Outsized | None
    faults: list[str]
    """The checks that failed, as sentences."""
    is_confirmed: bool
    """Whether the source's own totals vouch for the records."""


def verify(document: Document, text: str) -> Verdict:
    totals = document.claims.totals
    faults = [
        f"The source counts {total.stated:,} {total.what}, but {total.read:,} were read."
        for total in totals
        if total.stated != total.read
    ]
    is_confirmed = bool(totals) and not faults
    if count := document.unparsed:
        faults.append(f"{count:,} line{'s' * (count > 1)} could not be read as {document.noun}.")
    faults += flaws(document)
    # The lines of a rendering, as of HTML, are not those of the text.
    is_literal = document.text == text
    strays = list(_strays(document)) if is_literal else []
    outsized = _outsized(document) if is_literal and not is_confirmed else None
    return Verdict(_extent(text, strays), strays, outsized, faults, is_confirmed)


def _extent(text: str, strays: Sequence[Stretch]) -> Span | None:
    first = _LINE.search(text)
    if first and strays and strays[0].start <= first.start():
        first = _LINE.search(text, strays[0].end)
    end = len(text)
    if strays and not _LINE.search(text, strays[-1].end):
        end = strays[-1].start
    while end and text[end - 1].isspace():
        end -= 1
    return (first.start(), end) if first and first.start() < end else None


def _outsized(document: Document) -> Outsized | None:
    if (found := find_oversized_record(document)) is None:
        return None
    text, (record, is_fault) = document.text, found
    first = text.count("\n", 0, record.start) + 1
    length = text.count("\n", record.start, record.end) + 1
    return Outsized(
        Stretch(text.index("\n", record.start) + 1, record.end, []),
        f"One of the {document.noun} has {length:,} lines, from line {first:,}, "
        "and may hold others that were not recognised."
        if is_fault
        else "",
    )


def _strays(document: Document) -> Iterator[Stretch]:
    text, is_framing = document.text, document.claims.framing or (lambda _: False)
    for outer in _gaps(text, (0, len(text)), sorted(document.claims.accounted)):
        for start, end in _gaps(text, outer, _record_spans(document, *outer)):
            lines = []
            for line in _LINE.finditer(text, start, end):
                first = text.rfind("\n", start, line.start()) + 1 or start
                if not is_framing(text[first : min(line.end(), first + 2000)].rstrip()):
                    lines.append((first, line.end()))
            if lines:
                yield Stretch(lines[0][0], lines[-1][1], lines)


def _gaps(text: str, within: Span, taken: Iterable[Span]) -> Iterator[Span]:
    """The stretches with something written in them, which none of the sorted spans covers."""
    position, limit = within
    for start, end in taken:
        if start > position and _LINE.search(text, position, min(start, limit)):
            yield position, min(start, limit)
        position = max(position, end)
    if position < limit and _LINE.search(text, position, limit):
        yield position, limit


def _record_spans(document: Document, start: int, end: int) -> Iterable[Span]:
    """Those that may reach into the stretch."""
    records = document.records
    if not isinstance(records, LazyRecords):
        first, last = (bisect_left(records, at, key=lambda r: r.start) for at in (start, end))
    else:
        first, last = (bisect_left(records.starts, at) for at in (start, end))
    reaching = slice(max(first - 1, 0), last)
    if isinstance(records, LazyRecords) and records.ends is not None:
        return zip(records.starts[reaching], records.ends[reaching], strict=True)
    return ((records[n].start, records[n].end) for n in range(len(records))[reaching])
