"""The ways in which a text might divide into items. Its own first lines suggest them."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

from sandbox.reader.formats.items.labels import LABEL, MARKER, SYMBOL
from sandbox.reader.formats.line_scan import LinePattern

RULE = r"[ \t]*+(?:[-=_*~#─━═]{3,}+|(?>[-*] ){2,}+[-*]) *+"
"""A separator line."""

_LINES_TRIED = 40
_LINE = re.compile(r"^[ \t]*+\S.{0,200}", re.M)
_IS_RULE = re.compile(RULE)
_NUMBERED = re.compile(
    rf"(?P<before>(?>[ \t#*=\[(-]|{SYMBOL}){{0,40}}+(?:[^\W\d]++ ){{0,2}}#?)\d{{1,9}}+"
    r"(?P<after>[.)\]:](?!\d)|/(?=\d)| of | [-=(|·–—]|\*\*| *$)"
)
_LABELLED = re.compile(rf"{MARKER}{LABEL}|[ \t]*+[\w.-]++=")
_MARKED = re.compile(
    rf"(?P<indent>[ \t]*+)(?:(?P<symbol>{SYMBOL})|(?P<heading>#{{1,6}} )|(?P<bullet>[-*+] )"
    r"|\[\[.*\]\]$|\*\*|[-=]{2,}+ |\[|@|(?P<key>[A-Z]{2,10}+-)\d)"
)
STANDARD_OPENER = re.compile(r"BEGIN:V(?!ALARM)|From (?=\S+ .*\d\d:\d\d)|# HELP ")
"""How an item begins in a calendar, a mailbox or Prometheus's metrics."""
_ELEMENT = LinePattern(r"([ \t]*+<([\w:-]++))(?: [^<>\n]*+)?>")
_HTML = frozenset(
    {"a", "b", "code", "details", "div", "li", "p", "pre", "span", "table", "td", "tr"}
)
_AFTER_A_GAP = LinePattern(r"(?<![^\n]\n)[ \t]*+\S")
_ANY_LINE = LinePattern(r"[ \t]*+\S")


class Unit(IntEnum):
    """What marks the start of an item. Where several agree with the labels, the first wins."""

    BLOCK = 0
    NUMBER = 1
    ELEMENT = 2
    HEADING = 3
    BULLET = 4
    MARK = 5
    LABEL = 6
    RULE = 7
    MARGIN = 8
    PARAGRAPH = 9
    LINE = 10


class Division(NamedTuple):
    """A way to divide a text."""

    unit: Unit
    starts: Callable[[str], Sequence[int]]
    """Where the items begin in the text, or in a sample from its start."""

    def keeping(self, label: str) -> "Division":
        """Only the items that have the label. The others become part of the item before."""
        written = rf"(?:\*\*)?{re.escape(label)}(?:\*\*)? *+[:=：]"
        labelled = LinePattern(MARKER + (f"(?:https?://|{written})" if label == "url" else written))

        def starts(text: str) -> Sequence[int]:
            every = self.starts(text)
            places = {bisect(every, at) for at in labelled.starts(text)} - {0}
            return [every[place - 1] for place in sorted(places)]

        return Division(self.unit, starts)


def divisions(sample: str, borders: Sequence[int]) -> Iterator[Division]:
    """Every division worth weighing."""
    if STANDARD_OPENER.match(sample):
        opener = f"(?!BEGIN:VCALENDAR|BEGIN:VTIMEZONE)(?:{STANDARD_OPENER.pattern})"
        yield Division(Unit.ELEMENT, LinePattern(opener).starts)
        return
    if borders:
        yield Division(Unit.BLOCK, partial(_block_starts, borders))
    lines = [line[0].rstrip() for line in islice(_LINE.finditer(sample), _LINES_TRIED)]
    for unit, source in dict.fromkeys(opener for line in lines for opener in _openers(line)):
        pattern = LinePattern(source)
        if unit == Unit.NUMBER:
            yield Division(unit, partial(_counted_starts, pattern))
            yield Division(Unit.MARK, pattern.starts)
        elif unit == Unit.RULE:
            yield Division(unit, partial(_starts_between, pattern))
        else:
            yield Division(unit, pattern.starts)
    for opening, name in islice(dict.fromkeys(_ELEMENT.findall(sample)), _LINES_TRIED):
        if name not in _HTML and sample.count(f"</{name}>") > 1:
            yield Division(Unit.ELEMENT, LinePattern(f"{re.escape(opening)}[ >]").starts)
    yield Division(Unit.PARAGRAPH, _AFTER_A_GAP.starts)
    yield Division(Unit.LINE, _ANY_LINE.starts)


def _openers(line: str) -> Iterator[tuple[Unit, str]]:
    """Patterns for the lines that open as this one does."""
    if _IS_RULE.fullmatch(line):
        yield Unit.RULE, re.escape(line) + "$"
        return
    if found := _NUMBERED.match(line):
        before = re.sub(f"{SYMBOL}+", lambda _: f"{SYMBOL}+", re.escape(found["before"]))
        # Numbers may be set flush right.
        before = before if found["before"].strip() else " {0,2}"
        yield Unit.NUMBER, rf"{before}(\d{{1,9}}+){re.escape(found['after']) or '$'}(?!\.\d)"
    if found := _MARKED.match(line):
        unit = Unit.HEADING if found["heading"] else Unit.BULLET if found["bullet"] else Unit.MARK
        yield unit, re.escape(found["indent"] + found["key"] if found["key"] else found[0])
        if found["symbol"]:
            yield unit, found["indent"] + SYMBOL
    if found := _LABELLED.match(line):
        yield Unit.LABEL, re.escape(found[0])
        yield Unit.MARGIN, rf"[ \t]*+\S(?=.*+\n{re.escape(found[0])})"
    indent = line[: len(line) - len(line.lstrip())]
    yield Unit.MARGIN, _margin(indent)


def _margin(indent: str) -> str:
    """A pattern for a line with deeper lines or bullets under it."""
    return rf"{indent}(?![-*] )\S(?=.*+\n{indent}(?:[ \t]++\S|[-*] ))"


def _block_starts(borders: Sequence[int], text: str) -> Sequence[int]:
    edges = [0, *(border for border in borders if border < len(text)), len(text)]
    firsts = (re.compile(r"\S").search(text, start, end) for start, end in pairwise(edges))
    return [first.start() for first in firsts if first]


def _counted_starts(pattern: LinePattern, text: str) -> Sequence[int]:
    """The numbered lines that count upwards. Others belong to lists inside the items."""
    found = [(line.start(), int(line[1])) for line in pattern.scan(text)]
    if all(0 < b - a < 20 for (_, a), (_, b) in pairwise(found)):
        return [start for start, _ in found]
    starts, outer, inner = [found[0][0]], found[0][1], 0
    for start, number in found[1:]:
        is_inner = number in (1, inner + 1)
        # Where a number could continue either list, a blank line above says that it is the outer.
        if number == outer + 1 and not (is_inner and inner and text[start - 2] != "\n"):
            starts.append(start)
            outer, inner = number, 0
        elif is_inner:
            inner = number
        else:
            return []
    return starts


def _starts_between(rule: LinePattern, text: str) -> Sequence[int]:
    """The first line of the text, and the first after each separator."""
    ends = [0, *(found.end() - 1 for found in rule.scan(text))]
    firsts = (_LINE.search(text, end) for end in ends)
    return [line.start() for line in firsts if line and not rule.match(text, line.start())]
