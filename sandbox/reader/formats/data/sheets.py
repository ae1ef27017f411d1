"""Reads a spreadsheet that is sent as an object for each cell as rows and columns."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from sandbox.reader.formats.data.main_list import FoundList, Path, children
from sandbox.reader.formats.data.nodes import Members, Node
from sandbox.reader.formats.model import Rank, Section, Value
from sandbox.reader.formats.rows.table import Table
from sandbox.reader.formats.rows.values import Row, SpelledFloat, distinct_names, plain_number

ADDRESS = re.compile(r"([A-Z]{1,3})([1-9]\d{0,6})")
_ADDRESS_KEYS = ("address", "cell", "coordinate", "ref")


class _Line(NamedTuple):
    """A row of a sheet, and its span in the text."""

    sheet: str
    number: int
    cells: dict[str, Value]
    """By the column's letters."""
    start: int
    end: int


def sheet_table(text: str, root: Node, found: FoundList | None) -> tuple[Table, set[Path]] | None:
    """The grid and the paths of its cells, if the value is a sheet. `found` is its main list."""
    grids = dict(_grids(root))
    try:
        lines = [line for grid in grids.values() for line in _grid_lines(*grid)]
        if found and not grids:
            lines = _addressed_lines(found.members)
    except (AttributeError, KeyError, TypeError):  # It only began like a sheet.
        return None
    lines = [line for line in lines if line.cells]
    if len(lines) < 2 or not root.complete:
        return None
    return _table(text, lines), set(grids or [found.path if found else ()])


def _table(text: str, lines: list[_Line]) -> Table:
    letters = sorted(set().union(*(line.cells for line in lines)), key=position_of)
    sheets = {name: next(group) for name, group in groupby(lines, lambda line: line.sheet)}
    first, *others = sheets.values()
    titles = [first.cells.get(each) for each in letters]
    has_header = (
        len(lines) > len(sheets)
        and all(isinstance(title, str) for title in titles)
        and all(other.cells == first.cells for other in others)
    )
    own = ["sheet", "row"] if others else ["row"]
    names = distinct_names([*own, *map(str, titles if has_header else letters)])
    if has_header:
        lines = [line for line in lines if line is not sheets[line.sheet]]

    def row(index: int) -> Row:
        line = lines[index]
        place: list[Value] = [line.sheet, line.number] if others else [line.number]
        return dict(zip(names, [*place, *map(line.cells.get, letters)], strict=True))

    table = Table(text, [line.start for line in lines], [line.end for line in lines], row, "row")
    named = f", named by row {first.number}" if has_header else ""
    said = f"values of columns {letters[0]} to {letters[-1]}{named}; jq has the cells' other fields"
    table.lead.append(Section("Grid", [said], Rank.VITAL))
    return table


def address_key(cell: Any) -> str:
    """The key under which a cell has its address, or nothing if it is no cell."""
    has_value = isinstance(cell, dict) and "value" in cell
    return next((key for key in _ADDRESS_KEYS if has_value and isinstance(cell.get(key), str)), "")


def _addressed_lines(members: Members) -> list[_Line]:
    """From a list of cells such as `{"address": "B2", "value": 7}`, a row after another."""
    name = address_key(members.value(0)) if members.starts and members.keys is None else ""
    lines: list[_Line] = []
    for index in range(len(members.starts)) if name else ():
        cell = members.value(index)
        place = ADDRESS.fullmatch(cell[name])
        if not place or isinstance(cell["value"], dict | list):
            return []
        if not lines or lines[-1].number < int(place[2]):
            lines.append(_Line("", int(place[2]), {}, members.starts[index], 0))
        if lines[-1].number != int(place[2]) or place[1] in lines[-1].cells:
            return []
        lines[-1] = lines[-1]._replace(end=members.ends[index])
        if cell["value"] is not None:
            lines[-1].cells[place[1]] = cell["value"]
    return lines


def _grids(root: Node) -> Iterator[tuple[Path, tuple[Node, Node, Members]]]:
    """Google Sheets' `rowData`, each with its sheet and its range."""
    for number, sheet in enumerate(_items(root, "sheets")):
        for index, area in enumerate(_items(sheet, "data")):
            if rows := children(area, "rowData"):
                yield ("sheets", number, "data", index), (sheet, area, rows)


def _items(node: Node, key: str) -> list[Node]:
    members = children(node, key)
    is_list = members is not None and members.keys is None
    return list(map(members.node, range(len(members.starts)))) if members and is_list else []


def _grid_lines(sheet: Node, area: Node, rows: Members) -> Iterator[_Line]:
    title = str(_field(sheet, "properties", {}).get("title", ""))
    top, left = _field(area, "startRow", 0), _field(area, "startColumn", 0)
    for index, (start, end) in enumerate(zip(rows.starts, rows.ends, strict=True)):
        values = enumerate(map(_shown_value, rows.value(index).get("values", ())), left + 1)
        cells = {letters_of(position): value for position, value in values if value is not None}
        yield _Line(title, top + index + 1, dict(cells), start, end)


def _field(node: Node, key: str, default: Any) -> Any:
    members = node.members()
    keys = list(members.keys or ()) if members else []
    return members.node(keys.index(key)).value() if members and key in keys else default


def _shown_value(cell: dict[str, Any]) -> Value:
    """What the sheet shows. An amount such as `$1,200` is a number too, but a date is not."""
    shown: str | None = cell.get("formattedValue")
    number = cell.get("effectiveValue", {}).get("numberValue")
    kind = cell.get("effectiveFormat", {}).get("numberFormat", {}).get("type", "")
    if shown is None or number is None or "DATE" in kind or "TIME" in kind:
        return shown
    return plain_number(shown) if plain_number(shown) == number else SpelledFloat.of(number, shown)


def position_of(letters: str) -> int:
    """1 for column A."""
    return position_of(letters[:-1]) * 26 + ord(letters[-1]) - 64 if letters else 0


def letters_of(position: int) -> str:
    """A for the first column."""
    before, last = divmod(position - 1, 26)
    return (letters_of(before) if before else "") + chr(65 + last)
