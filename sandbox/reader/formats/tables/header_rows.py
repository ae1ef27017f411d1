"""Tells the first row of a table that has no header from one that names its columns."""

import re

from sandbox.reader.formats.verify import shape

UNSURE = "The first row was taken for a header, but looks like the others."
YEAR = re.compile(r"(?:19|20)\d\d")
_FEWEST_ALIKE = 3


def usual_cells(cells: list[str], body: list[list[str]]) -> list[str]:
    """The cells of the first row that are written as many below them are."""
    columns = zip(*(row for row in body if len(row) == len(cells)), strict=True)
    return [
        cell
        for cell, column in zip(cells, columns, strict=False)
        if [*map(shape, column[:60])].count(shape(cell)) > max(_FEWEST_ALIKE, len(column[:60]) / 5)
    ]


def is_value(cell: str) -> bool:
    """Whether it is data, such as `ORD-17` or a hash. A name may be a year, or `sha256`."""
    has_number = "9" in shape(cell) or len(re.findall(r"\d+", cell)) > 2
    return has_number and not YEAR.fullmatch(cell)
