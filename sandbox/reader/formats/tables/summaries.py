"""Finds the rows that are about a table rather than in it: its units and its totals."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import compress

from sandbox.reader.formats.tables.numbers import (
    WITH_COMMA,
    WITH_POINT,
    CellReader,
    is_number,
    number_reader,
)

_Cells = list[str]

_TOTAL = r"(?:(?:grand |sub-? ?|sous-)?totals?|totale|totaal|sum|(?:zwischen)?summe|gesamt)"
_LABEL = re.compile(rf"(?i)\W*{_TOTAL}\b.{{0,40}}|.{{1,40}} {_TOTAL}\W*")
_ONLY_LABEL = re.compile(rf"(?i)\W*{_TOTAL}\W*(?:\(.*\)\W*)?")
_SYMBOL = (
    r"(?:[nµumcdhkKMGT]?(?:[gmslLAVWJNB]|Hz|Pa|Wh|iB|bar|mol|bps)|°[CF]?|deg[CF]?|[%‰$€£¥tKh-]"
    r"|USD|EUR|GBP|CHF|JPY|min|sec|pcs|ppm|rpm|mph|psi|lbs?|oz|ft|in|mi|dB|bytes|days|years"
    r"|[Uu]nits?)[²³23]?"
)
_UNIT = re.compile(rf"{_SYMBOL}(?:[/·]{_SYMBOL})*|\([^\d()]{{1,12}}\)|\[[^\d\[\]]{{1,12}}\]")
_JUDGED_ROWS = 20
_MOST_SUMMED = 8
_FEWEST_ADDENDS = 5


def is_units(first: _Cells, below: Sequence[_Cells]) -> bool:
    """Whether the first row holds nothing but units, some of them above numbers."""
    filled = [cell for cell in first if cell]
    if not all(map(_UNIT.fullmatch, filled)):
        return False
    return any(first[place] not in ("", "-") for place in _amounts(below) if place < len(first))


def is_called_total(cells: _Cells) -> bool:
    """Whether a cell says just that the row is a total."""
    return any(map(_ONLY_LABEL.fullmatch, cells))


def totals(row: Callable[[int], _Cells], rows: range, sample: Sequence[_Cells]) -> set[int]:
    """The rows that equal the sum of the others, or of those since the last subtotal.

    One without a label is looked for only at the ends.
    """
    inner = [cells for cells in sample[1:-1] if not _is_labelled(cells)]
    readers = _amounts(inner)
    if not readers:
        return set()

    def amounts(cells: _Cells) -> list[float]:
        values = [read(cells[at].strip("*_")) if cells[at:] else 0 for at, read in readers.items()]
        return [value if isinstance(value, int | float) else 0 for value in values]

    # Reading every row is slow, so the sample must give a reason to.
    ends = {rows[0], rows[-1]}
    judged = map(amounts, inner[:: len(inner) // 200 + 1])
    usual = list(zip(*judged, strict=True))
    may_be = [end for end in ends if _stands_out(amounts(row(end)), usual)]
    has_groups = len(inner) < len(sample) - 2
    labelled = {index for index in (rows if has_groups else ends) if _is_labelled(row(index))}
    if not (may_be or labelled):
        return set()
    candidates = [amounts(row(index)) for index in {*may_be, *labelled}]
    filled = map(any, zip(*candidates, strict=True))
    readers = dict(compress(readers.items(), filled))
    table = {index: amounts(row(index)) for index in rows}
    found = set(_subtotals(table, labelled))
    if len(found) < len(labelled) / 2:  # The label is an ordinary value here.
        found.clear()
    for end in sorted({*may_be, *(ends & labelled)} - found, reverse=True):
        others = [values for index, values in table.items() if index != end and index not in found]
        if others[1:] and _is_total(table[end], others, end in labelled):
            found.add(end)
    return found


def _is_labelled(cells: _Cells) -> bool:
    label = next((cell for cell in cells if cell and not cell[0].isdigit()), "")
    return bool(_LABEL.fullmatch(label))


def _amounts(rows: Sequence[_Cells]) -> dict[int, CellReader]:
    """A reader for each column that is mostly numbers, by its place."""
    readers: dict[int, CellReader] = {}
    judged = rows[:: len(rows) // _JUDGED_ROWS + 1]
    for place in range(max(map(len, judged), default=0)):
        cells = [row[place] for row in judged if place < len(row) and row[place]]
        numbers = list(filter(is_number, cells))
        if len(numbers) > len(cells) / 2 and len(readers) < _MOST_SUMMED:
            has_points = all(map(WITH_POINT.fullmatch, numbers))
            readers[place] = number_reader(WITH_POINT if has_points else WITH_COMMA)
    return readers


def _stands_out(values: Sequence[float], columns: Sequence[Sequence[float]]) -> bool:
    """Whether one of a row's numbers is large enough to be a sum."""
    pairs = zip(values, columns, strict=True)
    return any(abs(value) > 1.2 * max(map(abs, column)) for value, column in pairs)


def _subtotals(table: dict[int, list[float]], labelled: set[int]) -> Iterator[int]:
    """The labelled rows that sum their group, or all the groups above them."""
    above: list[list[float]] = []
    start, follows_subtotal = 0, False
    for index, values in table.items():
        group = above[start:] if index in labelled else []
        if group and _is_total(values, group, True) and (group[1:] or len(labelled) > 1):
            start, follows_subtotal = len(above), True
            yield index
        elif follows_subtotal and index in labelled and _is_total(values, above, True):
            yield index
        else:
            above.append(values)
            follows_subtotal = False
            if index in labelled:  # A group never reaches past a label, which keeps this linear.
                start = len(above)


def _is_total(values: list[float], others: list[list[float]], is_labelled: bool) -> bool:
    """Whether it equals their sums in more than a way that chance would explain.

    The signs are a label, a sum of many numbers, and sums in most columns. It needs two.
    """
    filled = [pair for pair in zip(values, zip(*others, strict=True), strict=False) if pair[0]]
    sums = [
        column
        for value, column in filled
        if _equals(value, sum(column), len(column) if is_labelled else 0)
    ]
    of_many = any(len(column) - column.count(0) >= _FEWEST_ADDENDS for column in sums)
    in_most = len(sums) > len(filled) / 2
    return (of_many or in_most) if is_labelled else (of_many and in_most)


def _equals(value: float, total: float, rounded_addends: int) -> bool:
    """Decimals may have been summed before they were rounded for print."""
    decimals = re.search(r"[.,](\d{1,2})\D*$", str(value))
    slack = math.sqrt(rounded_addends) / 10 ** len(decimals[1]) if decimals else 0
    slack = min(slack, abs(value) / 500)
    return value != 0 and math.isclose(value, total, rel_tol=1e-11, abs_tol=slack)
