"""Recognises, reads and outlines any format in which a record is a line of one pattern."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, zip_longest
from operator import itemgetter
from typing import NamedTuple

from policies.base.utf8 import count_lines
from sandbox.reader.formats.line_scan import (
    LazyOffsets,
    LinePattern,
    last_lines,
    line_end,
    loose,
    sample_lines,
)
from sandbox.reader.formats.model import (
    Claims,
    Document,
    Evidence,
    Fit,
    Identity,
    LazyRecords,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Span,
    Total,
    Value,
)
from sandbox.reader.formats.sections import hinted_first, quote, quotes, tally

_LIKELY_SHARE, _POSSIBLE_SHARE = 0.7, 0.5
_OPENING_SHARE = 1 / 3
"""Enough where the text opens with a record, as another command's output may follow."""
_FEWEST_LINES = 2
_TALLIED_WHOLE = 1_000_000
"""Past this many characters, the outline counts the values of a sample of the lines."""
_WINDOWS, _WINDOW = 50, 5000
_FAILURE_WEIGHT = 1.3


class Footer(NamedTuple):
    """A line in which the tool sums up. It is no record."""

    pattern: LinePattern
    """If it has a group `total`, the verifier holds the records to that number."""
    what: str = ""
    """What the total counts, in the plural."""
    column: str | None = None
    """The column that it is the sum of. Without one it is the number of records."""


class State(NamedTuple):
    """The column that says how a record went. It is counted in every line, however many."""

    column: str
    failure: str
    """A regular expression for the values that report a failure."""


@dataclass(frozen=True, kw_only=True)
class LineFormat:
    """One row of the table: how to read the lines, what to claim, and what to outline."""

    name: str
    """The name in the registry."""
    label: str
    """As a digest names the format."""
    noun: str
    """What the records are, in the plural."""
    pattern: LinePattern
    """Holds for each line that is a record. Its named groups are columns."""
    columns: Mapping[str, Callable[[str], Value]]
    """What converts each group. A group that did not match is NULL, and `text` is added."""
    title: str
    """A template over the columns, which names a record."""
    samples: Mapping[str, Mapping[str, Value]]
    """Lines as the tool prints them, each with values that it must give. A test checks them."""

    details: LinePattern | None = None
    """A slower pattern with more groups, which is matched only when a record is built."""
    typical: str = ""
    """For a loose pattern: a line is evidence of the format only if this is found in it too."""
    evidence: Evidence = Evidence.SHAPE
    signature: LinePattern | None = None
    torn: LinePattern | None = None
    """Tells a piece of a record among the other lines, which is then counted as unparsed."""
    framing: LinePattern | None = None
    """The tool's other lines, which are neither records nor strays."""
    footer: Footer | None = None
    identity: Identity | None = None

    state: State | None = None
    tallied: Sequence[Sequence[str]] = ()
    """Groups of columns whose commonest values the outline shows."""
    ranked_by: str | None = None
    """The column by whose largest values the outline lists the records."""
    summed: Sequence[str] = ()
    """The columns whose sums the outline shows."""
    listed: Mapping[str, LinePattern] = field(default_factory=dict)
    """Framing lines that the outline lists under a label, by the one group of their pattern."""
    notes: Sequence[str] = ()
    """What a reader must know in order to query the columns."""

    def recognise(self, sample: str) -> Fit:
        """Judges by the share of the lines that are records, each identity counted once."""
        lines = [line for line in sample_lines(sample) if not self._is_framing(line)]
        found = [
            match
            for match in map(self.pattern.match, lines)
            if match and re.search(self.typical, match.string)
        ]
        count = len(found)
        if self.identity:
            count = len({match.group(*self.identity.columns) for match in found})
        if count < _FEWEST_LINES:
            return Fit.NONE
        if count > _LIKELY_SHARE * len(lines):
            return Fit.LIKELY
        least = _OPENING_SHARE if self.pattern.match(lines[0]) else _POSSIBLE_SHARE
        return Fit.POSSIBLE if count > least * len(lines) else Fit.NONE

    def parse(self, text: str) -> Document:
        """Passes once over a text that is all records. They are built when they are asked for."""
        states: Counter[str] = Counter()
        if self.state:
            states.update(map(itemgetter(self.state.column), self.pattern.scan(text)))
        count = states.total() or self.pattern.count(text)
        if not count:
            raise NotThisFormat
        starts = LazyOffsets(count, partial(self.pattern.starts, text))
        records = LazyRecords(starts, lambda index: self._record(text, starts[index]))
        others = self._other_lines(text) if count < count_lines(text) else []
        torn = {span for span in others if self.torn and self.torn.match(text, span[0])}
        footers = [
            text[a:b] for a, b in others if self.footer and self.footer.pattern.match(text, a)
        ]
        accounted = _between([span for span in others if span not in torn], len(text))
        return Document(
            self.label,
            self.noun,
            text,
            records,
            (*self.columns, "text"),
            lambda hints: self._outline(text, records, states, footers, hints),
            loose(text, _between(others, len(text))),
            unparsed=len(torn),
            identity=self.identity,
            claims=Claims(
                self.evidence, accounted, self._is_framing, self._totals(records, footers)
            ),
        )

    def _is_framing(self, line: str) -> bool:
        is_footer = self.footer and self.footer.pattern.match(line)
        return bool(is_footer or (self.framing and self.framing.match(line)))

    def _other_lines(self, text: str) -> list[Span]:
        starts = (found.start() for found in self.pattern.others(text))
        return [(start, line_end(text, start)) for start in starts]

    def _record(self, text: str, start: int) -> Record:
        line = text[start : line_end(text, start)]
        found = (self.details and self.details.match(line)) or self.pattern.match(line)
        groups = found.groupdict() if found else {}
        fields: dict[str, Value] = {
            name: None if (cell := groups.get(name)) is None else convert(cell)
            for name, convert in self.columns.items()
        }
        shown = {name: "" if value is None else value for name, value in fields.items()}
        title = quote(self.title.format_map(shown), 160)
        fields["text"] = line
        is_failure = self.state and re.fullmatch(self.state.failure, groups[self.state.column])
        weight = _FAILURE_WEIGHT if is_failure else 1.0
        return Record(start, start + len(line), title, fields, line, weight=weight)

    def _totals(self, records: Sequence[Record], footers: Sequence[str]) -> list[Total]:
        if not (self.footer and self.footer.what and footers):
            return []
        pattern, what, column = self.footer
        stated = sum(int(found["total"]) for found in map(pattern.match, footers) if found)
        return [Total(what, stated, _sum(records, column) if column else len(records))]

    def _outline(
        self,
        text: str,
        records: Sequence[Record],
        states: Counter[str],
        footers: Sequence[str],
        hints: Sequence[str],
    ) -> Iterator[Section]:
        yield quotes("Totals, not counted as rows", footers[-3:], Rank.VITAL)
        yield Section("Note", self.notes, Rank.VITAL)
        sums = [f"{column} {_sum(records, column)}" for column in self.summed]
        yield Section("Sums", sums, Rank.VITAL, inline=True)
        if column := self.ranked_by:
            ranked = sorted(records, key=lambda record: -int(record.fields[column] or 0))
            items = [(each.title, self._amount(each, column)) for each in ranked]
            yield Section(f"Largest ({column})", hinted_first(items, hints), Rank.MAIN, inline=True)
        for label, pattern in self.listed.items():
            yield Section(label, pattern.findall(text), inline=True)
        if first := self.pattern.first(text[:_TALLIED_WHOLE]):
            yield quotes("First", [text[first.start() : line_end(text, first.start())]])
        if not self.ranked_by:
            last = [*filter(self.pattern.match, last_lines(text, 20))][-1:]
            yield quotes("Last", last, Rank.ASIDE)
        if self.state:
            yield tally(f"By {self.state.column}", states, Rank.DETAIL)
        yield from self._tallies(text)
        if self.state:
            yield self._failures(text, self.state, states)

    def _amount(self, record: Record, column: str) -> str:
        """The column's value after a space, in the tool's own unit if it has one: ` 3.8M`."""
        found = self.pattern.match(str(record.text))
        if not (found and record.fields[column]):
            return ""
        has_unit = found[column][-1].isalpha()
        return f" {found[column] if has_unit else record.fields[column]}"

    def _tallies(self, text: str) -> Iterator[Section]:
        if not self.tallied:
            return
        is_sample = len(text) > _TALLIED_WHOLE
        if is_sample:
            offsets = range(0, len(text), len(text) // _WINDOWS + 1)
            text = "\n".join(text[at : at + _WINDOW].partition("\n")[2] for at in offsets)
        lines = list((self.details or self.pattern).scan(text))
        basis = f" in a sample of {len(lines)}" if is_sample else ""
        for columns in self.tallied:
            values = (" ".join(filter(None, map(line.group, columns))) for line in lines)
            counts = Counter(filter(None, values))
            yield tally(f"By {columns[0]} ({len(counts)}{basis})", counts)

    def _failures(self, text: str, state: State, counts: Counter[str]) -> Section:
        """The records that failed, taking each kind of failure in turn."""

        def titles(value: str) -> Iterator[str]:
            offset = 0
            while (offset := text.find(f" {value} ", offset)) >= 0:
                start, offset = text.rfind("\n", 0, offset) + 1, line_end(text, offset)
                if (found := self.pattern.match(text, start)) and found[state.column] == value:
                    yield self._record(text, start).title

        failed = [value for value in sorted(counts) if re.fullmatch(state.failure, value)]
        in_turn = filter(None, chain.from_iterable(zip_longest(*map(titles, failed))))
        return Section("Failures", in_turn, total=sum(counts[value] for value in failed))


def _between(spans: Sequence[Span], length: int) -> list[Span]:
    """The parts of a text that its sorted spans leave."""
    edges = [0, *chain.from_iterable(spans), length]
    return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if b - a > 1]


def _sum(records: Sequence[Record], column: str) -> int:
    return sum(int(record.fields[column] or 0) for record in records)
