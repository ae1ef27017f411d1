"""Sets of row numbers as the bits of an integer.

A common word is in most rows of a long log. Intersecting and counting such sets takes milliseconds
with `set`, and microseconds with `&` and `bit_count`.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_

Rows = int

_ONE = ord("1")


def pack(numbers: Iterable[int], size: int) -> Rows:
    """Each number is below `size`."""
    digits = bytearray(b"0") * (size + 1)
    for number in numbers:
        digits[number] = _ONE
    return int(digits[::-1], 2)


def unpack(rows: Rows) -> Iterator[int]:
    """In rising order."""
    digits, number = f"{rows:b}"[::-1], -1
    while (number := digits.find("1", number + 1)) >= 0:
        yield number


def union(sets: Iterable[Rows]) -> Rows:
    return reduce(or_, sets, 0)


def lowest(rows: Rows) -> int:
    return (rows & -rows).bit_length() - 1
