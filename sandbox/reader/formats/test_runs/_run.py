"""A run of tests as its runner reports it, and the document and claims made of that."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sandbox.reader.formats.claims import Claims, Evidence, Span, Total
from sandbox.reader.formats.line_scan import LinePattern, loose
from sandbox.reader.formats.model import Document, Identity, NotThisFormat, Record, Section
from sandbox.reader.formats.test_runs._cases import ERROR, FAILURES, PASSED, Case
from sandbox.reader.formats.test_runs._outline import outline
from sandbox.reader.formats.trouble import gravity

NO_SUMMARY = "The run has no closing summary: it crashed, hung or was cut short."
_CHUNKS_CHECKED = 400


@dataclass
class Run:
    cases: list[Case] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    """The runner's own closing lines."""
    stated: Counter[str] = field(default_factory=Counter)
    """How many tests of each outcome the runner counts, named or not."""
    surplus: Counter[str] = field(default_factory=Counter)
    """Outcomes that it counts and that are no row's: a second failing subtest, a teardown's."""
    sessions: list[Span] = field(default_factory=list)
    """While the runner ran. What is printed there is its own, unless it tells of trouble."""
    asides: list[Span] = field(default_factory=list)
    """Its own whatever they say: warnings, and what passing tests wrote to the console."""
    notes: list[Section] = field(default_factory=list)
    totals: list[Total] = field(default_factory=list)
    unfinished: str = ""

    def close(self, closings: Sequence[Span], openings: Iterable[int] = ()) -> None:
        """Each session lasts from its first test or banner to the next closing line."""
        starts = sorted([*openings, *(case.start for case in self.cases)])
        position = 0
        for start, end in closings:
            index = bisect_left(starts, position)
            self.sessions.append((min([start, *starts[index : index + 1]]), end))
            position = end
        if later := starts[bisect_left(starts, position) :]:
            self.sessions.append((later[0], later[-1]))
            self.unfinished = NO_SUMMARY

    def count(self, counts: Iterable[tuple[str, str]], outcomes: Mapping[str, str]) -> None:
        """Adds numbers that the runner states, each with its word for the outcome."""
        for number, word in counts:
            if word in outcomes:
                self.stated[outcomes[word]] += int(number)

    def document(
        self,
        kind: str,
        text: str,
        framing: LinePattern,
        joint: str = " > ",
        evidence: Evidence = Evidence.SIGNATURE,
    ) -> Document:
        """`joint` stands between the file, the suite and the name in a test's id."""
        cases = sorted(self.cases, key=lambda case: case.start)
        if not (cases or self.summary or self.sessions):
            raise NotThisFormat
        read = Counter(case.outcome for case in cases) + self.surplus
        # A quiet runner names no passes. That is said, but is no fault of the reading.
        unnamed = Counter(
            {k: n for k, n in self.stated.items() if not read[k] and k not in FAILURES}
        )
        compared = [k for k in self.stated if not unnamed[k]]
        totals = [
            Total("errors" if k == ERROR else f"{k} tests", self.stated[k], read[k])
            for k in compared
        ]
        taken = sorted(span for case in cases for span in case.spans)
        borders = [(at, at) for session in self.sessions for at in session]
        rest = loose(text, sorted([*taken, *borders]))
        summary = set(self.summary)

        def is_framing(line: str) -> bool:
            return line.strip() in summary or bool(framing.match(line))

        def is_calm(chunk: Record) -> bool:
            return not any(gravity(s) and not is_framing(s) for s in str(chunk.text).split("\n"))

        inside = list(_within(rest, self.sessions))
        ends = [*inside[:_CHUNKS_CHECKED], *inside[_CHUNKS_CHECKED:][-_CHUNKS_CHECKED:]]
        troubled = {chunk.start for chunk in ends if not is_calm(chunk)}
        printed = [(chunk.start, chunk.end) for chunk in inside if chunk.start not in troubled]
        return Document(
            kind,
            "tests" if read[PASSED] and not +unnamed else "tests named",
            text,
            [case.record(text) for case in cases],
            ("file", "suite", "name", "outcome", "seconds", "text"),
            lambda _: outline(text, cases, self.summary, self.notes, +unnamed, joint),
            rest,
            identity=Identity(("file", "suite", "name"), "outcome"),
            claims=Claims(
                evidence,
                [*taken, *printed, *self.asides],
                is_framing,
                [*totals, *self.totals],
                self.unfinished,
            ),
        )


def line_spans(matches: Iterable[re.Match[str]]) -> list[Span]:
    """Of what a `LinePattern` found in a scan."""
    return [(found.start(), found.end() - 1) for found in matches]


def _within(chunks: Sequence[Record], sessions: Iterable[Span]) -> Iterator[Record]:
    for start, end in sessions:
        first, last = (bisect_left(chunks, at, key=lambda c: c.start) for at in (start, end))
        yield from (chunk for chunk in chunks[first:last] if chunk.end <= end + 1)
