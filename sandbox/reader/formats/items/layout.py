"""A division of a text as its sample bears it out: its labels, and which spans are items."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, pairwise

from sandbox.reader.formats.items.counts import StatedCount, tells_of_the_list
from sandbox.reader.formats.items.divisions import RULE, Division, Unit
from sandbox.reader.formats.items.labels import labels_in
from sandbox.reader.formats.items.sample import LINE, Sample
from sandbox.reader.formats.line_scan import spans
from sandbox.reader.formats.model import Span

MOST = 0.7
"""The share of the items that must have something for it to be usual."""

_WEIGHED = 300
_HEADER_SPANS, _FOOTER_SPANS = 6, 8
_LONGEST_REMARK = 300
_AFTER_A_RULE = re.compile(rf"\n{RULE}\n\s*\Z")
_UNMARKED = (Unit.BLOCK, Unit.RULE, Unit.PARAGRAPH, Unit.LINE)


class Layout:
    """One way to read a text as items."""

    def __init__(self, sample: Sample, division: Division, starts: Sequence[int]) -> None:
        self.sample, self.division, self.unit = sample, division, division.unit
        self._spans = list(spans(starts, len(sample.text)))
        if not sample.is_whole:
            del self._spans[-1]
        self._names = [
            Counter(label.name for label in sample.labels_between(*span)) for span in self._spans
        ]
        once = Counter(name for names in self._names for name in names if names[name] == 1)
        # A header and a footer may be among the spans.
        inner = len(self._spans) - 2
        needed = max(MOST * inner, min(inner, 6), 2)
        self.usual = {name for name, count in once.items() if count >= needed}
        """The labels that most items have once."""
        self.agreement = sum(once[name] for name in self.usual)
        self._starts = starts

    @cached_property
    def items(self) -> list[Span]:
        """The spans of the sample that are items."""
        if self.sample.is_whole:
            return list(spans(*self.without_ends(self.sample.text, self._starts)))
        return self._spans[self._header_spans :]

    def without_ends(self, text: str, starts: Sequence[int]) -> tuple[Sequence[int], int]:
        """The starts of the items alone, and where a footer of spans unlike them begins."""
        edges = [*starts[self._header_spans :], len(text)]
        stated = StatedCount.around(text[: edges[0]]).numbers
        count = len(edges) - 1
        if count in stated:
            return edges[:-1], len(text)
        fewest = max(count - _FOOTER_SPANS, 2)
        while count > fewest and not self.is_item(text[edges[count - 1] : edges[count]]):
            count -= 1
        if count not in stated and not self.usual:
            # A footer may be marked as the items are. The header's count, at a gap, tells.
            possible = (n for n in stated if fewest <= n < count)
            count = next((n for n in possible if self._ends_list(text, edges[n - 1 :])), count)
        return edges[:count], edges[count]

    def _ends_list(self, text: str, edges: Sequence[int]) -> bool:
        """Whether a gap that the other items lack follows the item at the first of the edges."""
        is_close = self.spacing == 0 and self.unit != Unit.BLOCK
        return is_close and "\n\n" in text[edges[0] : edges[1]]

    def is_item(self, text: str) -> bool:
        """Whether a span at either end of the list is like the items."""
        if self.unit in (Unit.NUMBER, Unit.ELEMENT):
            return True
        if self.usual:
            return len(label_names(text) & self.usual) >= len(self.usual) / 3
        if self.unit not in _UNMARKED or len(text) > _LONGEST_REMARK:
            return True
        return _signs_of_a_remark(text) <= self._inner_signs

    @cached_property
    def _inner_signs(self) -> set[str]:
        """The signs of a remark that say nothing here, since spans amid the list have them too."""
        margin = min(len(self._spans) // 4, 3) or 1
        middle = (self.sample.text[start:end] for start, end in self._spans[margin:-margin][:60])
        return {sign for text in middle for sign in _signs_of_a_remark(text)}

    @cached_property
    def _header_spans(self) -> int:
        """How many of the first spans are a header. Its last line may be the only odd one."""
        first = self._spans[: min(_HEADER_SPANS, len(self._spans) // 2)]
        are_items = [self.is_item(self.sample.text[start:end]) for start, end in first]
        if self.unit == Unit.LINE and False in are_items:
            return len(are_items) - are_items[::-1].index(False)
        return are_items.index(True) if True in are_items else len(are_items)

    @cached_property
    def columns(self) -> set[str]:
        """The usual labels, and those that a good part of the items have next to them."""
        text, first_lines, beside = self.sample.text, set(self._starts), Counter[str]()
        for first, second in pairwise(self.sample.labels):
            if second.at == first.at and first.name in self.usual:
                beside[second.name] += 1
            elif second.name in self.usual and text.count("\n", first.at, second.at) == 1:
                beside.update([] if first.at in first_lines else [first.name])
        enough = max(len(self._spans) / 10, 2)
        return self.usual | {name for name, count in beside.items() if count > enough}

    @cached_property
    def unlabelled(self) -> int:
        """How many spans amid the items have none of their labels."""
        marks = "".join("-" if self.usual.isdisjoint(names) else "+" for names in self._names)
        return marks.strip("-").count("-")

    @cached_property
    def is_counted(self) -> bool:
        """Whether the header or the footer states the number of the items."""
        if not (self.sample.is_whole and self.items):
            return False
        text = self.sample.text.rstrip()
        last_line = text.rfind("\n") + 1
        footer = text[last_line:] if last_line > self.items[-1][0] else ""
        return len(self.items) in StatedCount.around(text[: self.items[0][0]], footer).numbers

    @cached_property
    def spacing(self) -> int:
        """2 if most items follow a separator, 1 if they follow a blank line, and else 0."""
        text = self.sample.text
        above = [text[max(start - 200, 0) : start] for start, _ in self._spans[1:30]]
        if sum(bool(_AFTER_A_RULE.search(lines)) for lines in above) > MOST * len(above):
            return 2
        return 1 if sum(lines.endswith("\n\n") for lines in above) > MOST * len(above) else 0

    @cached_property
    def texts(self) -> list[str]:
        """The first items, less the last one, which may hold a footer."""
        return [self.sample.text[start:end] for start, end in self.items[:-1][:_WEIGHED]]

    @cached_property
    def lines_each(self) -> float:
        return sum(len(LINE.findall(text)) for text in self.texts) / len(self.texts)


def label_names(text: str) -> set[str]:
    """The labels in the first lines of a text."""
    lines = islice(LINE.finditer(text), 1000)
    return {label.name for line in lines for label in labels_in(line[0])}


def _signs_of_a_remark(span: str) -> set[str]:
    """What tells a server's own words from items that have no labels."""
    text = span.strip()
    signs = {
        "one line": "\n" not in text,
        "sentence": "\n" not in text and text.endswith("."),
        "colon": text.endswith(":"),
        "heading": text.startswith("#"),
        "about the list": len(text) < _LONGEST_REMARK and tells_of_the_list(text),
    }
    return {sign for sign, is_there in signs.items() if is_there}
