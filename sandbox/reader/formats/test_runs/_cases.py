"""What the formats of test runs share: a test, and the record made of it."""

import re
from dataclasses import dataclass, field

from sandbox.reader.formats.claims import Span
from sandbox.reader.formats.model import Record, Value
from sandbox.reader.formats.sections import quote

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


@dataclass(slots=True)
class Case:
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
    try:
        return round(float(number or "") / (1000 if unit == "ms" else 1), 6)
    except ValueError:
        return None
