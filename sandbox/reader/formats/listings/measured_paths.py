"""Paths with a number each, as from `wc`, `du` and `grep -c`. A total is no row."""

import re
from collections.abc import Iterator, Sequence

from sandbox.reader.formats.claims import Claims, Evidence, Total
from sandbox.reader.formats.line_scan import LinePattern, around, sample_lines
from sandbox.reader.formats.listings._listed_paths import ROUNDED_NOTE, in_bytes
from sandbox.reader.formats.model import (
    Document,
    Identity,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
)
from sandbox.reader.formats.sections import favour, quotes

_PATH = r"(?P<path>[\w.~/@][^\s:,]*+(?> [^\s:,]++){0,4}+)"
_LAYOUTS = {
    ("lines", "words", "bytes"): LinePattern(rf" *+(?P<n>(?:\d{{1,18}} ++){{3}}){_PATH}$"),
    ("size",): LinePattern(rf" *+(?P<n>\d{{1,18}}(?:[.,]\d)?[BKMGT]?)\t{_PATH}$"),
    ("count",): LinePattern(rf" *+(?P<n>\d{{1,18}}) {_PATH}$"),
    ("matches",): LinePattern(r"(?P<path>[^\s:/]*+/[^\s:]++):(?P<n>\d{1,9})$"),
}
_FILED = re.compile(r"[\w.~@-]*+/\S|\S*\.[A-Za-z]\w{0,5}$")


def bid(sample: str) -> float:
    return 0.88 if _columns(sample) else 0.0


def _columns(sample: str) -> tuple[str, ...]:
    lines = sample_lines(sample, 60)
    for columns, layout in _LAYOUTS.items():
        paths = {found["path"] for found in map(layout.match, lines) if found}
        if sum(bool(_FILED.match(path)) for path in paths) > max(2, 0.7 * len(lines)):
            return columns
    return ()


def parse(text: str) -> Document:
    if not (columns := _columns(text[:32_000])):
        raise NotThisFormat
    measure = columns[0]
    rows: list[Record] = []
    sums: list[Record] = []
    for line in _LAYOUTS[columns].scan(text):
        fields: dict[str, Value] = dict(zip(columns, map(in_bytes, line["n"].split()), strict=True))
        fields.update(path=line["path"], text=line[0].strip())
        record = Record(line.start(), line.end() - 1, line["path"], fields, line[0].strip())
        (sums if line["path"] == "total" else rows).append(record)

    def amount(record: Record) -> int:
        return int(record.fields[measure] or 0)

    def outline(hints: Sequence[str]) -> Iterator[Section]:
        yield quotes("Totals, not counted as rows", (str(row.text) for row in sums), Rank.VITAL)
        yield Section("Note", _notes(rows) if measure == "size" else [], Rank.VITAL)
        largest = [" ".join(str(r.text).split()) for r in sorted(rows, key=amount, reverse=True)]
        yield Section("Largest", favour(largest, hints), Rank.MAIN, inline=True)

    # The sizes of `du` are rounded, and a folder's holds those of its files.
    total = Total("in all", sum(map(amount, sums)), sum(map(amount, rows)))
    totals = [total] if sums and measure != "size" else []
    return Document(
        "measured paths",
        "paths",
        text,
        rows,
        (*columns, "path", "text"),
        outline,
        around(text, rows),
        identity=Identity(["path"], measure),
        claims=Claims(Evidence.SHAPE, [(row.start, row.end) for row in sums], totals=totals),
    )


def _notes(rows: Sequence[Record]) -> Iterator[str]:
    if any(str(row.text).partition("\t")[0][-1].isalpha() for row in rows):
        yield ROUNDED_NOTE
    paths = {row.title for row in rows}
    if any(path.rpartition("/")[0] in paths for path in paths):
        yield "a folder's size includes its contents, so sum(size) counts them again"
