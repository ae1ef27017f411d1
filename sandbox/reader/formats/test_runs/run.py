"""What all test runners share: a test, a run of tests, and the document and outline of a run."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sandbox.reader.formats.line_scan import LinePattern, last_lines, loose
from sandbox.reader.formats.model import (
    Claims,
    Document,
    Evidence,
    Identity,
    NotThisFormat,
    Pieces,
    Rank,
    Record,
    Section,
    Span,
    Total,
    Value,
)
from sandbox.reader.formats.sections import quote, quotes, tally, tally_files
from sandbox.reader.formats.trouble import failure_level

PASSED, FAILED, ERROR, SKIPPED = "passed", "failed", "error", "skipped"
UNKNOWN = "unknown"
FAILURES = (FAILED, ERROR)
_CAUSES = (
    re.compile(r"^E {2,}+(\S.*)", re.M),
    re.compile(r"^[ \t]*+([\w.$]{0,200}(?:Error|Exception)\b.*)", re.M),
    re.compile(r"^(?:FAILED|ERROR) \S++ - (.+)", re.M),
    re.compile(r"^thread .{0,1000}? panicked at .{1,1000}:\n(.+)", re.M),
    re.compile(r"^(panic: .+)", re.M),
    re.compile(r"^[ \t]*+(\S++(?<=\d:) .+|expect\(.*|assert\.\w+\(.*|error: .*)", re.M),
    re.compile(r"\n[ \t]*+(?!test at )(['\"\w].*)"),
)
# Such a line only announces the values, which come next and stop at the stack or the source.
_ANNOUNCES = re.compile(r":$|expect\(|assert\.\w+\(|`left [=!]= right`")
_AFTER_VALUES = re.compile(
    r"\n[ \t]*+(?:at |❯ |>? *\d+ ?\||note: |stack backtrace|code: |[-=⎯]{9})"
)

NO_SUMMARY = "The run has no closing summary: it crashed, hung or was cut short."
_CHUNKS_CHECKED = 400

_COVERAGE = LinePattern(r"(?:TOTAL +\d.*%|File +\| % Stmts.*|All files +\|.*)$")
# Up to this many characters, each failure has a line with its cause. More would be left out.
_ROOM_FOR_LINES, _LONGEST_LINE = 940, 300
_MOST_EXPLAINED = 2000


@dataclass(slots=True)
class Case:
    """One test and its outcome."""

    start: int
    end: int
    name: str
    outcome: str
    file: str | None = None
    suite: str | None = None
    seconds: float | None = None
    details: list[Span] = field(default_factory=list)
    """Where its failure or output is reported, when that is away from its own line."""
    text: str | None = None
    """What to search, when that is not the text of its spans."""
    reason: str | None = None

    @property
    def spans(self) -> list[Span]:
        return [(self.start, self.end), *self.details]

    def body(self, text: str) -> str:
        return self.text or "\n".join(text[start:end].rstrip() for start, end in self.spans)

    def record(self, text: str) -> Record:
        body = self.body(text)
        fields: dict[str, Value] = {"file": self.file, "suite": self.suite, "name": self.name}
        fields.update(outcome=self.outcome, seconds=self.seconds, text=body)
        weight = {FAILED: 1.5, ERROR: 1.5, PASSED: 1.0}.get(self.outcome, 1.1)
        title = quote(self.name, 120) + ("" if self.outcome == PASSED else f" {self.outcome}")
        place = self.file or self.suite or ""
        return Record(
            self.start, self.end, title, fields, body, "" if place in body else place, weight
        )

    def cause(self, text: str) -> str:
        """Why it failed, in one line."""
        body = self.reason or self.body(text)[:50_000]
        patterns = [re.compile(r"(\S.*)")] if self.reason else _CAUSES
        found = next(filter(None, (pattern.search(body) for pattern in patterns)), None)
        if found is None:
            return ""
        line = quote(found[1])
        if _ANNOUNCES.search(line):
            values = _AFTER_VALUES.split(body[found.end() : found.end() + 400])[0]
            line = " ".join([line, *values.replace("\nE ", " ").split()])
        return line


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
            return not any(
                failure_level(s) and not is_framing(s) for s in str(chunk.text).split("\n")
            )

        inside = list(_within(rest, self.sessions))
        ends = [*inside[:_CHUNKS_CHECKED], *inside[_CHUNKS_CHECKED:][-_CHUNKS_CHECKED:]]
        failing = {chunk.start for chunk in ends if not is_calm(chunk)}
        printed = [(chunk.start, chunk.end) for chunk in inside if chunk.start not in failing]
        return Document(
            kind,
            "tests" if read[PASSED] and not +unnamed else "tests named",
            text,
            [case.record(text) for case in cases],
            ("file", "suite", "name", "outcome", "seconds", "text"),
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
) -> Iterator[Section]:
    hung = [_line(case, case.reason or "", joint) for case in cases if case.outcome == UNKNOWN]
    yield Section("Began and never ended", hung, Rank.VITAL)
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
    if PASSED in outcomes:
        yield tally("Outcomes", outcomes, Rank.MAIN)
    yield tally("Counted but not named, so in no row", unnamed, Rank.VITAL)
    yield from _failures(text, [case for case in cases if case.outcome in FAILURES], joint)
    files = Counter(case.file for case in cases if case.file)
    if PASSED in outcomes and len(files) > 1:
        yield tally_files("In", files, Rank.ASIDE)
    yield Section("Skipped", [quote(c.name) for c in cases if c.outcome == SKIPPED], inline=True)
    timed = sorted((case for case in cases if case.seconds), key=lambda case: -(case.seconds or 0))
    slowest = ((quote(case.name), f" {case.seconds}s") for case in timed)
    yield Section("Slowest", slowest, Rank.ASIDE, inline=True)
    yield quotes("First", [text[case.start : case.end] for case in cases[:1]], Rank.ASIDE)


def _failures(text: str, failures: Sequence[Case], joint: str) -> Iterator[Section]:
    explained = [(case, case.cause(text)) for case in failures[:_MOST_EXPLAINED]]
    lines = [_line(case, cause, joint) for case, cause in explained]
    if sum(min(len("".join(line)), _LONGEST_LINE) + 2 for line in lines) <= _ROOM_FOR_LINES:
        yield Section("Failed", lines, Rank.VITAL)
        return
    yield Section("Failed", _ids(failures, joint), Rank.VITAL, inline=True, total=len(failures))
    causes: dict[str, list[Case]] = {}
    for case, cause in explained:
        causes.setdefault(cause, []).append(case)
    causes.pop("", None)
    groups = sorted(causes.items(), key=lambda group: -len(group[1]))
    described = [
        (f"{len(same)}×, first ", quote(same[0].name), f": {cause}") for cause, same in groups
    ]
    note = f" of the first {_MOST_EXPLAINED:,}" if len(failures) > _MOST_EXPLAINED else ""
    yield Section(f"Causes{note}", described, Rank.MAIN)


def _place(case: Case, joint: str) -> str:
    """What comes before the name in the id by which the runner knows the test."""
    suite = case.suite.replace(".", joint) if case.suite and joint == "::" else case.suite
    scopes = dict.fromkeys((case.file, suite))
    return "".join(quote(scope) + joint for scope in scopes if scope and scope != case.name)


def _line(case: Case, cause: str, joint: str) -> Pieces:
    return _place(case, joint), quote(case.name), cause and f": {quote(cause)}"


def _ids(cases: Sequence[Case], joint: str) -> Iterator[Pieces]:
    """The ids of the tests, in which a neighbour repeats only the joint: `a.py::one, ::two`."""
    previous = ""
    for case in cases:
        place = _place(case, joint)
        yield joint.lstrip() if place and place == previous else place, quote(case.name)
        previous = place
