"""One test of a run: its outcome, and for a failure its place and its cause."""

import re
from dataclasses import dataclass, field

from sandbox.reader.formats.model import Record, Span, Value
from sandbox.reader.formats.sections import quote
from sandbox.reader.formats.stack_traces import Frame, frames

PASSED, FAILED, ERROR, SKIPPED = "passed", "failed", "error", "skipped"
UNKNOWN = "unknown"
FAILURES = (FAILED, ERROR)
COLUMNS = ("file", "suite", "name", "outcome", "seconds", "place", "cause", "text")
REPORT_READ = 50_000

_CAUSES = (
    re.compile(r"^E {2,}+(\S.*)", re.M),
    re.compile(r"^[ \t]*+([\w.$]{0,200}(?:Error|Exception)\b(?! \{$| thrown in).*)", re.M),
    re.compile(r"^(?:FAILED|ERROR) \S++ - (.+)", re.M),
    re.compile(r"^thread .{0,1000}? panicked at .{1,1000}:\n(.+)", re.M),
    re.compile(r"^ ++(Difference \(.*:)$", re.M),
    re.compile(r"^(panic: .+)", re.M),
    re.compile(r"^[ \t]*+(\S++(?<=\d:) .+|expect\(.*|assert\.\w+\(.*|error: .*)", re.M),
    re.compile(r"\n[ \t]*+(?!test at |\d++:|\S++(?<=\d)$)(['\"\w].*)", re.M),
)
_FIRST_LINE = re.compile(r"(\S.*)")
# Such a line only announces the values, which come next and stop at the stack or the source.
_ANNOUNCES = re.compile(r":$|expect\(|assert\.\w+\(|`left [=!]= right`|: Failure$")
_AFTER_VALUES = re.compile(
    r"\n[ \t]*+(?:at |[❯›] |>? *\d+ ?\||note: |stack backtrace|code: |[-=⎯]{9}|\[  FAILED)"
)
_PRINTED = re.compile(r"\n-++ Captured ")
_DECLARED = re.compile(r"^(?:test at | *+location: ')(.{1,300}?):(\d{1,9}):\d", re.M)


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
    """Why it failed, where the runner's reader knows better than `cause` would."""

    @property
    def spans(self) -> list[Span]:
        return [(self.start, self.end), *self.details]

    @property
    def report(self) -> Span:
        """What is read as its record: for a failure, the longest stretch that is about it."""
        if not self.details or self.outcome not in (*FAILURES, UNKNOWN):
            return self.start, self.end
        joined: list[Span] = []
        for start, end in sorted(self.spans):
            if joined and start <= joined[-1][1] + 1:
                start = joined.pop()[0]
            joined.append((start, end))
        reports = (span for span in joined if span != (self.start, self.end))
        return max(reports, key=lambda span: span[1] - span[0], default=joined[0])

    def body(self, text: str) -> str:
        return self.text or "\n".join(text[start:end].rstrip() for start, end in self.spans)

    def record(self, text: str) -> Record:
        body = self.body(text)
        fields: dict[str, Value] = {"file": self.file, "suite": self.suite, "name": self.name}
        fields.update(outcome=self.outcome, seconds=self.seconds, place=None, cause=None, text=body)
        if self.outcome in FAILURES:
            place = next(map(str, self.places(text)), None)
            fields.update(place=place, cause=self.cause(text) or None)
        weight = {FAILED: 1.5, ERROR: 1.5, PASSED: 1.0}.get(self.outcome, 1.1)
        title = quote(self.name, 120) + ("" if self.outcome == PASSED else f" {self.outcome}")
        scope = self.file or self.suite or ""
        return Record(*self.report, title, fields, body, "" if scope in body else scope, weight)

    def cause(self, text: str) -> str:
        """Why it failed, in one line."""
        body = self.reason or self.body(text)[:REPORT_READ]
        patterns = [_FIRST_LINE] if self.reason else _CAUSES
        found = next(filter(None, (pattern.search(body) for pattern in patterns)), None)
        if found is None:
            return ""
        line = quote(found[1])
        if _ANNOUNCES.search(line):
            values = _AFTER_VALUES.split(body[found.end() : found.end() + 400])[0]
            line = " ".join([line, *values.replace("\nE ", " ").split()])
        return line

    def places(self, text: str) -> list[Frame]:
        """Where it failed: in the test's own file, and then further in, if that is elsewhere."""
        report = _PRINTED.split(self.body(text)[:REPORT_READ], maxsplit=1)[0]
        stack = frames((self.reason or "")[:REPORT_READ]) or frames(report)
        if not stack:
            return [Frame(file, int(line)) for file, line in _DECLARED.findall(report)[:1]]
        own = next((frame for frame in stack if frame.is_in(self.file)), stack[0])
        return list(dict.fromkeys([own, stack[0]]))
