"""The records either side of a hit."""

from bisect import bisect_left
from collections.abc import Container
from typing import NamedTuple

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.formats.model import Record
from sandbox.reader.search.fields import leaves_of
from sandbox.reader.search.index import Index
from sandbox.reader.search.names import Namer, Place

_SHORTEST_QUOTE = 100


class Surroundings(NamedTuple):
    before: list[str]
    after: list[str]
    places: list[Place]


def surroundings(
    namer: Namer, place: Place, reach: int, budget: int, shown: Container[Place]
) -> Surroundings:
    """Up to `reach` records a side. What does not fit is cut, then left out from the far ends."""
    if not reach or budget <= 0:
        return Surroundings([], [], [])
    index = namer.indexes[place[0]]
    sides = _rows_around(index, place[1], min(reach, budget // 10 + 1))
    near = sorted(
        (distance, side, (place[0], row))
        for side, rows in enumerate(sides)
        for distance, row in enumerate(rows)
        if (place[0], row) not in shown
    )
    lines: tuple[list[str], list[str]] = ([], [])
    places: list[Place] = []
    budget -= 2 * utf8_length(f"  {GAP}\n")
    for position, (_, side, other) in enumerate(near):
        if not (said := _said(index.record(other[1]))):
            continue
        share = max(_SHORTEST_QUOTE, budget // (len(near) - position))
        line = clip(f"  {namer.tag(other)} {said}", share - 1)
        if utf8_length(line) >= budget:
            for cut in {side for _, side, _ in near[position:]}:
                lines[cut].append(f"  {GAP}")
            break
        lines[side].append(line)
        places.append(other)
        budget -= utf8_length(line) + 1
    return Surroundings(lines[0][::-1], lines[1], places)


def _rows_around(index: Index, row: int, reach: int) -> tuple[list[int], list[int]]:
    """Before and after, nearest first. Loose text also has the records around it."""
    records = index.document.records

    def around(middle: int, low: int, high: int) -> range:
        return range(max(low, middle - reach), min(high, middle + reach + 1))

    if row < len(records):
        rows = list(around(row, 0, len(records)))
    else:
        beside = bisect_left(records, index.record(row).start, key=lambda record: record.start)
        rows = [*around(beside, 0, len(records)), *around(row, len(records), index.size)]
        rows.sort(key=lambda other: index.record(other).start)
    at = rows.index(row)
    return rows[:at][::-1][:reach], rows[at + 1 :][:reach]


def _said(record: Record) -> str:
    if record.text is None:
        return " | ".join(map(str, leaves_of(record)))
    text = record.text.strip()
    is_titled = all(word.strip(GAP) in text for word in record.title.split())
    return text if is_titled else f"{record.title} {text}".rstrip()
