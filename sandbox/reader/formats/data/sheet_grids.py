"""Restates a spreadsheet's cells as a grid of values, and what else they hold only once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from sandbox.reader.formats.data.sheets import ADDRESS, address_key, letters_of, position_of
from sandbox.reader.formats.rows.notation import ABSENT, Verbatim, inline

_FEW_CELLS = 10


def with_grids(value: Any) -> Any:
    """The value with each list of cells as a grid, where that loses nothing."""
    if isinstance(value, dict):
        rows = _as_styled_grid(value) if isinstance(value.get("rowData"), list) else None
        return {k: rows if rows and k == "rowData" else with_grids(v) for k, v in value.items()}
    if not isinstance(value, list):
        return value
    return (len(value) > _FEW_CELLS and _as_grid(value)) or list(map(with_grids, value))


def _as_grid(cells: Sequence[Any]) -> dict[str, Any] | None:
    """Cells as rows, if they differ only by their value and by what their address says."""
    name = address_key(cells[0])
    rows: dict[str, dict[str, Any]] = {}
    fields, places = [], []
    for each in cells if name else ():
        if address_key(each) != name or not (place := ADDRESS.fullmatch(each[name])):
            return None
        letters, number = place.groups()
        derived = {name: place[0], "row": number, "column": str(position_of(letters))}
        fields.append({k: f"<{k}>" if derived.get(k) == v else v for k, v in each.items()})
        fields[-1]["value"] = "<value>"
        rows.setdefault(number, {})[letters] = each["value"]
        places.append((int(number), position_of(letters)))
    if len(set(map(inline, fields))) != 1 or any(a >= b for a, b in pairwise(places)):
        return None
    return {"each": fields[0], "grid": _grid(rows)}


def _as_styled_grid(area: dict[str, Any]) -> dict[str, Any] | None:
    """Google Sheets' `rowData` as what the cells show, then each kind of cell with its ranges."""
    top, left = (str(area.get(key, 0)) for key in ("startRow", "startColumn"))
    if not (top.isdecimal() and left.isdecimal() and all(map(_is_row, area["rowData"]))):
        return None
    rows: dict[str, dict[str, Any]] = {}
    kinds: dict[str, tuple[Any, list[tuple[int, int]]]] = {}
    for number, row in enumerate(area["rowData"], int(top) + 1):
        shown = rows[str(number)] = {}
        for position, cell in enumerate(row.get("values", ()), int(left) + 1):
            if isinstance(text := cell.get("formattedValue"), str):
                shown[letters_of(position)] = Verbatim(text) if _is_number(text) else text
                cell = _with_placeholders(cell, text)
            kinds.setdefault(inline(cell), (cell, []))[1].append((number, position))
    cells = [{"at": _ranges(places), "each": cell} for cell, places in kinds.values()]
    return {"grid": _grid(rows), "cells": cells}


def _is_row(row: Any) -> bool:
    if not isinstance(row, dict) or not row.keys() <= {"values"}:
        return False
    cells = row.get("values", [{}])
    return isinstance(cells, list) and set(map(type, cells)) == {dict}


def _is_number(text: str) -> bool:
    return text.isascii() and text.removeprefix("-").replace(".", "", 1).isdigit()


def _with_placeholders(cell: dict[str, Any], shown: str) -> dict[str, Any]:
    marked = cell | {"formattedValue": "<value>"}
    for key in ("userEnteredValue", "effectiveValue"):
        if isinstance(typed := cell.get(key), dict):
            marked[key] = {kind: "<value>" if v == shown else v for kind, v in typed.items()}
    return marked


def _ranges(places: Sequence[tuple[int, int]]) -> str:
    """Rows and columns in reading order, as `A1:C4 E2`."""
    runs: list[list[int]] = []
    for row, column in places:
        if runs and runs[-1][0] == row and runs[-1][2] == column - 1:
            runs[-1][2] = column
        else:
            runs.append([row, column, column])
    tops: dict[tuple[int, int, int], int] = {}
    for row, first, last in runs:
        tops[row, first, last] = tops.pop((row - 1, first, last), row)
    corners = (
        (f"{letters_of(first)}{top}", f"{letters_of(last)}{bottom}")
        for (bottom, first, last), top in tops.items()
    )
    return " ".join(":".join(dict.fromkeys(pair)) for pair in corners)


def _grid(rows: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    columns = sorted(set().union(*rows.values()), key=position_of)
    return [
        {"row": int(number)} | {letters: row.get(letters, ABSENT) for letters in columns}
        for number, row in rows.items()
    ]
