"""Finds the rows that are about a table rather than in it: its units and its totals."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import add
from typing import NamedTuple

from sandbox.reader.formats.tables.numbers import (
    WITH_COMMA,
    WITH_POINT,
    is_number,
    number_reader,
)

_Cells = list[str]
_Amounts = list[float]

_TOTAL = r"(?:(?:grand |sub-? ?|sous-)?totals?|totale|totaal|sum|(?:zwischen)?summe|gesamt)"
_HINT = re.compile("tota|sum|gesamt")
_LABEL = re.compile(rf"(?i)[\W_]*{_TOTAL}(?![^\W_]).{{0,40}}|.{{1,40}} {_TOTAL}[\W_]*")
_ONLY_LABEL = re.compile(rf"(?i)[\W_]*{_TOTAL}[\W_]*(?:\(.*\)\W*)?")
_MEAN = re.compile(r"(?i)[\W_]*(?:average|avg|mean)[\W_]*")
_SYMBOL = (
    r"(?:[nµumcdhkKMGT]?(?:[gmslLAVWJNB]|Hz|Pa|Wh|iB|bar|mol|bps)|°[CF]?|deg[CF]?|[%‰$€£¥tKh-]"
    r"|USD|EUR|GBP|CHF|JPY|min|sec|pcs|ppm|rpm|mph|psi|lbs?|oz|ft|in|mi|dB|bytes|days|years"
    r"|[Uu]nits?)[²³23]?"
)
_UNIT = re.compile(rf"{_SYMBOL}(?:[/·]{_SYMBOL})*|\([^\d()]{{1,12}}\)|\[[^\d\[\]]{{1,12}}\]")
_JUDGED_ROWS = 20
_MOST_SUMMED = 8
_MANY_ADDENDS = 5
_MANY_DIGITS = 3
_SIGNS_OF_A_TOTAL = 3
_LEVELS = 4
_MOST_MISSES = 100


class Column(NamedTuple):
    """A column of numbers in one notation. One that fits both is summed in both."""

    place: int
    notation: re.Pattern[str]


class Totals(NamedTuple):
    certain: set[int]
    possible: set[int]
    """Rows that look like totals, but on too little evidence to leave them out."""
    notations: dict[int, re.Pattern[str]]
    """By place, for the columns that add up in just one notation."""


class _Group(NamedTuple):
    """Some rows added up, column by column."""

    size: int
    sums: _Amounts
    addends: list[int]


class _Match(NamedTuple):
    """A row that equals the sum of a group in some columns."""

    row: int
    size: int
    columns: list[Column]
    in_most: bool
    of_many: bool
    has_many_digits: bool
    is_small: bool
    """Whether its sums are below ten, and so are often equal by chance."""


def is_units(first: _Cells, below: Sequence[_Cells]) -> bool:
    """Whether the first row holds nothing but units, some of them above numbers."""
    filled = [cell for cell in first if cell]
    if not all(map(_UNIT.fullmatch, filled)):
        return False
    places = (place for place, _ in _columns(below, ()) if place < len(first))
    return any(first[place] not in ("", "-") for place in places)


def is_called_total(cells: _Cells) -> bool:
    """Whether a cell says just that the row is a total."""
    return any(map(_ONLY_LABEL.fullmatch, cells))


def totals(row: Callable[[int], _Cells], rows: range, sample: Sequence[_Cells]) -> Totals:
    """The rows that sum others, and one at the foot that is called their mean and is that."""
    mean = next((index for index in rows[2:][-2:] if _is_called_mean(row(index))), None)
    if mean is None or any(map(_is_called_mean, sample[:-2])):
        return _sums(row, rows, sample)
    others = [index for index in rows if index != mean]
    found = _sums(row, others, [cells for cells in sample if not _is_called_mean(cells)])
    data = [row(index) for index in others if index not in found.certain]
    means = list(_means(row(mean), data))
    if not means:
        return _sums(row, rows, sample)
    is_convincing = found.certain or any(map(_has_many_digits, means))
    (found.certain if is_convincing else found.possible).add(mean)
    return found


def _is_called_mean(cells: _Cells) -> bool:
    return any(map(_MEAN.fullmatch, cells))


def _means(cells: _Cells, others: Sequence[_Cells]) -> Iterator[float]:
    """The numbers of a row that are the means of their columns."""
    for place, notation in _columns(others, ()):
        read = number_reader(notation)
        value = read(cells[place].strip("*_")) if cells[place:] else None
        values = (read(row[place]) for row in others if row[place:])
        numbers = [each for each in values if isinstance(each, int | float)]
        if isinstance(value, int | float) and _equals(value, sum(numbers) / len(numbers), 2):
            yield value


def _sums(row: Callable[[int], _Cells], rows: Sequence[int], sample: Sequence[_Cells]) -> Totals:
    """The rows that equal the sum of the others, or of their group, by more than chance.

    One without a label is looked for only at the ends.
    """
    ends = {rows[0], rows[-1]}
    inner = [cells for cells in sample[1:-1] if _label_place(cells) is None]
    columns = _columns(inner or sample, [sample[0], sample[-1]])
    readers = [(place, number_reader(notation)) for place, notation in columns]

    def amounts(cells: _Cells) -> _Amounts:
        values = [read(cells[at].strip("*_")) if cells[at:] else 0 for at, read in readers]
        return [value if isinstance(value, int | float) else 0 for value in values]

    # Reading every row is slow, so the sample must give a reason to.
    usual = list(zip(*map(amounts, (inner or sample)[:: len(inner) // 200 + 1]), strict=True))
    large = {end for end in ends if _stands_out(amounts(row(end)), usual)}
    searched = rows if len(inner) < len(sample) - 2 or is_called_total(sample[-1]) else ends
    labels = {at: place for at in searched if (place := _label_place(row(at))) is not None}
    if not (columns and (large or labels)):
        return Totals(set(), set(), {})
    table = {index: amounts(row(index)) for index in rows}
    named = {index for index in labels if is_called_total(row(index))}
    possible = set(named)

    def is_convincing(match: _Match) -> bool:
        is_labelled = match.row in labels or _is_nameless(row(match.row), inner)
        if match.size < 2 or not (match.row in labels or match.in_most):
            return False
        signs = [
            is_labelled,
            match.row in named,
            match.row in ends,
            match.of_many,
            match.has_many_digits,
            match.in_most and len(dict(match.columns)) > 1 and not match.is_small,
        ]
        if match.row in ends and (is_labelled or match.of_many):
            possible.add(match.row)
        return signs.count(True) >= _SIGNS_OF_A_TOTAL

    # A subtotal may stand below its group or above it.
    below, above = (list(_subtotals(table, way, labels, columns)) for way in (rows, rows[::-1]))
    found = max(below, above, key=len)
    places = {labels[match.row] for match in found}
    if len(found) < len([place for place in labels.values() if place in places]) / 2:
        found = []  # The label is an ordinary value here.
    groups = [match for match in found if match.size > 1]
    if groups[1:]:
        possible.update(match.row for match in found)
    # Chance does not repeat, but among small numbers.
    if not (found[1:] and any(match.row in named or not match.is_small for match in groups)):
        found = list(filter(is_convincing, found))
    certain = {match.row for match in found}
    for end in sorted((large | (ends & labels.keys())) - certain, reverse=True):
        others = [table[index] for index in rows if index != end and index not in certain]
        match = _match(end, table[end], _group(others, len(columns)), columns, end in labels)
        if match and is_convincing(match):
            found.append(match)
            certain.add(end)
    return Totals(certain, possible - certain, _settled_notations(found, columns))


def _label_place(cells: _Cells) -> int | None:
    """Where a cell begins or ends with a word such as Total."""
    if not _HINT.search("".join(cells).lower()):
        return None
    return next((place for place, cell in enumerate(cells) if _LABEL.fullmatch(cell)), None)


def _is_nameless(cells: _Cells, others: Sequence[_Cells]) -> bool:
    """Whether a row has only numbers, where the others have words too."""

    def has_words(row: _Cells) -> bool:
        return any(cell and not is_number(cell.strip("*_")) for cell in row)

    return not has_words(cells) and all(map(has_words, others[:_JUDGED_ROWS]))


def _columns(rows: Sequence[_Cells], ends: Sequence[_Cells]) -> list[Column]:
    """The columns that are mostly numbers, in each notation that could give another sum."""
    columns: list[Column] = []
    judged = rows[:: len(rows) // _JUDGED_ROWS + 1]
    for place in range(max(map(len, judged), default=0)):
        cells = [row[place] for row in judged if place < len(row) and row[place]]
        numbers = list(filter(is_number, cells))
        if len(numbers) > len(cells) / 2 and len(columns) < _MOST_SUMMED:
            fitting = [way for way in (WITH_POINT, WITH_COMMA) if all(map(way.fullmatch, numbers))]
            written = "".join([*numbers, *(row[place] for row in ends if place < len(row))])
            has_marks = "," in written or "." in written
            columns += [Column(place, way) for way in (fitting if has_marks else fitting[:1])]
    return columns


def _stands_out(values: Sequence[float], columns: Sequence[Sequence[float]]) -> bool:
    """Whether one of a row's numbers is large enough to be a sum."""
    pairs = zip(values, columns, strict=True)
    return any(abs(value) > 1.2 * max(map(abs, column)) for value, column in pairs)


def _group(rows: Sequence[_Amounts], width: int) -> _Group:
    columns = list(zip(*rows, strict=True)) or [()] * width
    addends = [len(column) - column.count(0) for column in columns]
    return _Group(len(rows), [sum(column) for column in columns], addends)


def _joined(first: _Group, second: _Group) -> _Group:
    return _Group(
        first.size + second.size,
        list(map(add, first.sums, second.sums)),
        list(map(add, first.addends, second.addends)),
    )


def _subtotals(
    table: dict[int, _Amounts], order: Iterable[int], labels: dict[int, int], columns: list[Column]
) -> Iterator[_Match]:
    """The labelled rows that sum the rows since the last label, or since a total of some level."""
    nothing = _group([], len(columns))
    levels = [nothing] * _LEVELS
    run: list[_Amounts] = []
    misses = 0
    for index in order:
        if index not in labels:
            run.append(table[index])
            continue
        latest, run = _group(run, len(columns)), []
        levels = [_joined(level, latest) for level in levels]
        for level, group in [*enumerate(levels, 1), (1, latest)]:
            if match := _match(index, table[index], group, columns, True):
                levels[:level] = [nothing] * level
                misses = 0
                yield match
                break
        else:
            if (misses := misses + 1) > _MOST_MISSES:
                return
            itself = _group([table[index]], len(columns))
            levels = [_joined(level, itself) for level in levels]


def _match(
    row: int, values: _Amounts, group: _Group, columns: list[Column], is_labelled: bool
) -> _Match | None:
    rounded = group.size if is_labelled else 0
    equal = [at for at, value in enumerate(values) if _equals(value, group.sums[at], rounded)]
    if not equal:
        return None
    filled = {column.place for column, value in zip(columns, values, strict=True) if value}
    return _Match(
        row,
        group.size,
        [columns[at] for at in equal],
        in_most=len({columns[at].place for at in equal}) > len(filled) / 2,
        of_many=any(group.addends[at] >= _MANY_ADDENDS for at in equal),
        has_many_digits=any(_has_many_digits(values[at]) for at in equal),
        is_small=all(abs(values[at]) < 10 for at in equal),
    )


def _has_many_digits(value: float) -> bool:
    return len(f"{abs(value):.12g}".replace(".", "").strip("0")) >= _MANY_DIGITS


def _settled_notations(found: list[_Match], columns: list[Column]) -> dict[int, re.Pattern[str]]:
    """The notation of each column in which every total adds up, where the other fails."""
    fitting = {column for column in columns if all(column in match.columns for match in found)}
    failing = {place for place, _ in set(columns) - fitting}
    return {place: notation for place, notation in fitting if place in failing}


def _equals(value: float, total: float, rounded_addends: int) -> bool:
    """Decimals may have been summed before they were rounded for print."""
    decimals = re.search(r"[.,](\d{1,2})\D*$", str(value))
    slack = rounded_addends / 2 / 10 ** len(decimals[1]) if decimals else 0
    slack = min(slack, abs(value) / 500)
    return value != 0 and math.isclose(value, total, rel_tol=1e-11, abs_tol=slack)
