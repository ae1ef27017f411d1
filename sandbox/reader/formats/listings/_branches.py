"""Reads a tree that is drawn with branches, whatever its nodes are."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern

DRAWN = LinePattern(
    r"(?P<margin>(?>[│\xa0 ]|\|(?!-))*+)(?:[├└]─[─┬]*+|[|`+\\]--++)[\xa0 ]?"
    r"(?:\[(?P<facts>[^\]\n]*+)\]  )?(?P<name>[^\s|+-].*)"
)
_LONGEST_ROOT = 400
_VERSIONED = re.compile(r"(?:[@ :]|==)[v^~]?\d+\.\d+\.")


class Node(NamedTuple):
    line: re.Match[str]
    depth: int
    """From 1."""
    root: tuple[int, int] | None
    """The line above, if this node is the first of its tree."""


def are_packages(lines: list[str]) -> bool:
    return sum(bool(_VERSIONED.search(line)) for line in lines) >= len(lines) / 2


def nodes(text: str, pattern: LinePattern = DRAWN) -> Iterator[Node]:
    margins: list[int] = []
    end = 0
    for line in pattern.scan(text):
        start, margin = line.start(), len(line["margin"])
        while margins and margins[-1] >= margin:
            margins.pop()
        margins.append(margin)
        above = text.rfind("\n", 0, max(start - 1, 0)) + 1
        is_first = pattern is DRAWN and not margin and end <= above < start - 1
        has_root = is_first and start - above < _LONGEST_ROOT and text[above:start].strip("│| \n")
        yield Node(line, len(margins), (above, start - 1) if has_root else None)
        end = line.end()
