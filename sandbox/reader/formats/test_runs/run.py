"""What all test runners share: a run of tests, and its document and outline."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from sandbox.reader.formats.groups import Group, in_a_row, show_groups
from sandbox.reader.formats.line_scan import LinePattern, last_lines, loose
from sandbox.reader.formats.model import (
    Claims,
    Document,
    Evidence,
    Identity,
    LazyRecords,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Span,
    Total,
    View,
)
from sandbox.reader.formats.sections import quote, quotes, tally
from sandbox.reader.formats.test_runs.case import (
    COLUMNS,
    ERROR,
    FAILURES,
    PASSED,
    SKIPPED,
    UNKNOWN,
    Case,
)
from sandbox.reader.formats.test_runs.failures import describe, show_failures
from sandbox.reader.formats.trouble import failure_level

NO_SUMMARY = "The run has no closing summary: it crashed, hung or was cut short."
_CHUNKS_CHECKED = 400

_COVERAGE = LinePattern(r"(?:TOTAL +\d.*%|File +\| % Stmts.*|All files +\|.*)$")


def seconds(number: str | None, unit: str | None = "s") -> float | None:
    """A duration in seconds, if the text is a number."""
    try:
        return round(float(number or "") / (1000 if unit == "ms" else 1), 6)
    except ValueError:
        return None


@dataclass
class Run:
    """What a format gathers of a run, in order to make a document of it."""

    cases: list[Case] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    """The runner's own closing lines."""
    stated: Counter[str] = field(default_factory=Counter)
    """How many tests of each outcome the runner counts, named or not. Even 0 is checked."""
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
        """Sets the sessions, each from its first test or banner to the next closing line."""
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
        """The run as a document. `joint` stands between file, suite and name in an id."""
        cases = sorted(self.cases, key=lambda case: case.report)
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
            return not any(
                failure_level(s) and not is_framing(s) for s in str(chunk.text).split("\n")
            )

        inside = list(_within(rest, self.sessions))
        checked = [*inside[:_CHUNKS_CHECKED], *inside[_CHUNKS_CHECKED:][-_CHUNKS_CHECKED:]]
        failing = {chunk.start for chunk in checked if not is_calm(chunk)}
        printed = [(chunk.start, chunk.end) for chunk in inside if chunk.start not in failing]
        starts, ends = ([case.report[side] for case in cases] for side in (0, 1))
        return Document(
            kind,
            "tests" if read[PASSED] and not +unnamed else "tests named",
            text,
            LazyRecords(starts, lambda index: cases[index].record(text), ends),
            COLUMNS,
            lambda _: _outline(text, cases, self.summary, self.notes, +unnamed, joint),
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


def _outline(
    text: str,
    cases: Sequence[Case],
    summary: Sequence[str],
    notes: Sequence[Section],
    unnamed: Counter[str],
    joint: str,
) -> Iterator[Section | View]:
    hung = [case for case in cases if case.outcome == UNKNOWN]
    described = (describe(text, case, joint) for case in hung)
    yield Section("Began and never ended", described, Rank.VITAL, total=len(hung))
    lines = [line.strip("=! ") for line in summary]
    if len(lines) <= 8:
        yield quotes("Summary", lines, Rank.VITAL)
    else:
        yield quotes("Summary, last line first", reversed(lines), Rank.MAIN)
    if not summary:
        yield quotes("Ends", last_lines(text, 1), Rank.MAIN)
    yield from notes
    yield quotes("Coverage", (" ".join(s.split()) for s in _COVERAGE.findall(text)), Rank.DETAIL)
    outcomes = Counter(case.outcome for case in cases)
    if not all(re.search(rf"\b{count}\b", " ".join(lines[-8:])) for count in outcomes.values()):
        yield tally("Outcomes", outcomes, Rank.MAIN)
    yield tally("Counted but not named, so in no row", unnamed, Rank.VITAL)
    if failures := [case for case in cases if case.outcome in FAILURES]:
        yield Section(
            "Skipped",
            [quote(c.name) for c in cases if c.outcome == SKIPPED],
            Rank.ASIDE,
            inline=True,
        )
        yield View(partial(show_failures, text, failures, joint))
    else:
        yield View(partial(_show_tests, cases))


def _show_tests(cases: Sequence[Case], room: int) -> str:
    """The tests by outcome and file, those that passed last."""
    names: dict[tuple[str, str | None], list[str]] = {}
    for case in sorted(cases, key=lambda case: case.outcome == PASSED):
        names.setdefault((case.outcome, case.file or case.suite), []).append(case.name)
    groups = (
        Group(
            f"{len(same):,} {outcome}" + (f" in {quote(scope, 200)}" if scope else ""),
            in_a_row(quote(name, 120) for name in same),
        )
        for (outcome, scope), same in names.items()
    )
    return show_groups(groups, len(names), room, "groups").text
