"""Signs that a table is not what its source meant, whichever format made it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import sub
from statistics import median

from policies.base.utf8 import clip
from sandbox.reader.formats.model import Document, LazyRecords, Record, Value
from sandbox.reader.formats.seeking import line_feeds

_SAMPLED = 200
_FEWEST_ROWS = 5
_OPENING, _STRAYS_READ = 8, 2000
# A stack trace is seldom longer than this, and never this many times the usual record.
_OUTSIZED_LINES, _OUTSIZED_TIMES = 120, 30
_LONG_LINES, _LONG_TIMES = 8, 4
_FOOTER = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum)\b:?")
_TWO_CELLS = re.compile(r"\S(?: {2,}|\t| \| )\S")


def shape(text: str) -> str:
    """How a text is written, less what it says: `Up 3 hours (ab12)` is `A 9 a (x)`."""

    def kind(found: re.Match[str]) -> str:
        word = found[0]
        if not word.isalpha():
            return " " if word.isspace() else "9" if word.isdigit() else "x"
        return "a" if word.islower() else "U" if word.isupper() else "A"

    return re.sub(r"[^\W_]+|\s+", kind, text[:120])


def flaws(document: Document) -> Iterator[str]:
    records = document.records
    if len(records) < _FEWEST_ROWS or not document.claims.are_cells_guessed:
        return
    rows = [record.fields for record in records[:: len(records) // _SAMPLED + 1]]
    for column in document.columns:
        yield from _column_flaws(column, [row.get(column) for row in rows])
    if _is_footer(records):
        yield "The last row looks like a total of the others, and is counted among them."


def lookalikes(document: Document, strays: Iterable[str]) -> list[str]:
    """The stray lines that open just as many records do, in more than plain words."""
    text, records = document.text, document.records
    starts = (record.start for record in records[:: len(records) // _SAMPLED + 1])
    openings = Counter(_opening(text[at : at + 120].partition("\n")[0]) for at in starts)
    usual = {
        opening
        for opening, count in openings.items()
        if count > max(2, openings.total() / 10) and len(opening.strip("aAU ")) > 3
    }
    return [line for line in islice(strays, _STRAYS_READ) if usual and _opening(line) in usual]


def _opening(line: str) -> str:
    return shape(line)[:_OPENING]


def find_oversized_record(document: Document) -> tuple[Record, bool] | None:
    """A record that is too long for its kind, and whether so long that it is a fault.

    The last one is suspected sooner, since it takes whatever the next command printed.
    """
    text, records = document.text, document.records
    if not document.claims.are_short or len(records) < 2:
        return None
    spare_lines = line_feeds(text) - len(records)
    if spare_lines < _LONG_LINES:
        return None
    if isinstance(records, LazyRecords):
        ends = records.ends or chain(islice(records.starts, 1, None), [records[-1].end])
        sizes = list(map(sub, ends, records.starts))
    else:
        sizes = [record.end - record.start for record in records]
    usual = median(sizes[:: len(sizes) // _SAMPLED + 1])
    for record, lines, times, is_fault in (
        (records[sizes.index(max(sizes))], _OUTSIZED_LINES, _OUTSIZED_TIMES, True),
        (records[-1], _LONG_LINES, _LONG_TIMES, False),
    ):
        is_long = text.count("\n", record.start, record.end) >= lines
        if is_long and record.end - record.start > times * usual:
            return record, is_fault
    return None


def _column_flaws(column: str, cells: Sequence[Value]) -> Iterator[str]:
    name = clip(column, 40)
    texts = [cell for cell in cells if isinstance(cell, str)]
    if all(cell is None for cell in cells):
        yield f'The column "{name}" is empty, so the borders between columns may be wrong.'
    elif sum(bool(_TWO_CELLS.search(text)) for text in texts) > 0.6 * len(cells):
        yield f'The column "{name}" seems to hold two.'


def _is_footer(records: Sequence[Record]) -> bool:
    def says_total(record: Record) -> bool:
        return any(_FOOTER.fullmatch(str(cell)) for cell in record.fields.values())

    return says_total(records[-1]) and not any(map(says_total, records[-_SAMPLED:-1]))
