"""The console output of Jest and Vitest."""

import re
from collections import defaultdict

from sandbox.reader.formats.line_scan import LinePattern, sample_lines
from sandbox.reader.formats.model import Document, Fit
from sandbox.reader.formats.test_runs.case import ERROR, FAILED, PASSED, SKIPPED, Case
from sandbox.reader.formats.test_runs.run import Run, line_spans, seconds

_SCRIPT = r"\S+\.(?:[cm]?[jt]sx?|vue|svelte)"
_FILE = LinePattern(rf" ?(?:PASS|FAIL) ++(?:\S+ +)?({_SCRIPT})(?: \(.*\))?$| [✓❯↓] ({_SCRIPT}) +\(")
_TEST = LinePattern(r"( ++)([✓✔√✕✗×○↓✎]) (?:skipped |todo )?(\S.*)")
_REPORT = LinePattern(rf"  ● (?!Console$)(\S.*)| FAIL ++({_SCRIPT})(?: > (.*)| \[.*)")
_SUMMARY = LinePattern(r"(?:Test Suites|Tests): ++\d.*| ++(?:Test Files|Tests|Errors)  ++\d.*")
SIGNATURE = LinePattern(r"Test Suites: ++\d| Test Files  \d| RUN  v\d")
_CONSOLE = LinePattern(r" ++console\.\w++ *+(?>\n++ {4}.*)++|std(?:out|err) \| .*(?>\n.+)*+")
_FRAMING = LinePattern(
    rf"{_FILE.source}|(?:Snapshots|Time): |Ran all test suites| RUN  v| ++(?:Start at|Duration)  "
    r"|⎯++(?: Failed |\[|$)|Summary of all|  ● Console"
)
_COUNTED = {"passed": PASSED, "failed": FAILED, "skipped": SKIPPED, "todo": SKIPPED}
_TIME = re.compile(r" \(?(\d{1,9}(?:\.\d+)?) ?(ms|s)\)?$")
_OUTCOMES = dict.fromkeys("✓✔√", PASSED) | dict.fromkeys("✕✗×", FAILED)


def recognise(sample: str) -> Fit:
    lines = sample_lines(sample)
    if any(map(_FILE.match, lines[:30])) or re.search(r"^ RUN  v\d", sample[:2000], re.M):
        return Fit.LIKELY
    return Fit.LIKELY if re.search(rf"^ [✓×] {_SCRIPT} > ", sample[:2000], re.M) else Fit.NONE


class _JestReader:
    """Reads a run line by line: what a line means depends on the file and report it is in."""

    def __init__(self) -> None:
        self.cases: list[Case] = []
        self.failed: dict[tuple[str | None, str], list[Case]] = defaultdict(list)
        self.file: str | None = None
        self.suites: list[tuple[int, str]] = []
        self.reporting: list[Case] = []
        self.alike: list[list[Case]] = []
        """Vitest gives one report for all the tests that failed alike."""
        self.is_indented = self.has_body = False

    def read(self, start: int, line: str) -> None:
        end = start + len(line)
        line = line[:2000].rstrip()
        if found := _REPORT.match(line):
            self.file = found[2] or self.file
            if self.has_body:
                self.reporting = []
            self.is_indented, self.has_body = bool(found[1]), False
            self._report(start, end, found[1] or found[3] or found[2])
        elif found := _FILE.match(line):
            self.file, self.suites, self.reporting = found[1] or found[2], [], []
        elif _SUMMARY.match(line):
            self.reporting = []
            self.failed.clear()  # The next run may have tests of the same names.
        elif line.startswith(("⎯", "  ● Console")) or (self.is_indented and line[:1].strip()):
            self.reporting = []
        elif self.reporting:
            self.has_body = True
            self.reporting[-1].details[-1] = (self.reporting[-1].details[-1][0], end)
            if self.reporting[1:]:
                self.alike.append(self.reporting)
                self.reporting = self.reporting[-1:]
        elif found := _TEST.match(line):
            self._test(start, end, found)
        elif line.lstrip().startswith("→") and self.cases:
            self.cases[-1].end = end
        elif line.startswith("  ") and line.strip():
            self._leave(depth := len(line) - len(line.lstrip()))
            self.suites.append((depth, line.strip()))

    def _leave(self, depth: int) -> None:
        self.suites = [suite for suite in self.suites if suite[0] < depth]

    def _test(self, start: int, end: int, found: re.Match[str]) -> None:
        self._leave(len(found[1]))
        time = _TIME.search(found[3])
        *scopes, name = found[3][: time.start() if time else None].split(" > ")
        file = scopes.pop(0) if scopes and re.fullmatch(_SCRIPT, scopes[0]) else self.file
        suite = " > ".join(scopes or [title for _, title in self.suites]) or None
        case = Case(start, end, name, _OUTCOMES.get(found[2], SKIPPED), file, suite)
        case.seconds = seconds(time[1], time[2]) if time else None
        self.cases.append(case)
        if case.outcome == FAILED:
            self.failed[file, name].append(case)

    def _report(self, start: int, end: int, heading: str) -> None:
        *scopes, name = re.split(" [›>] ", heading)
        suite = " > ".join(scopes) or None
        namesakes = self.failed[self.file, name]
        case = next((case for case in namesakes if case.suite in (suite, None)), None)
        if case is None:
            is_file = heading in ("Test suite failed to run", self.file)
            case = Case(start, end, name, ERROR if is_file else FAILED, self.file, suite)
            self.cases.append(case)
            namesakes.append(case)
            start = end
        case.details.append((start, end))
        self.reporting.append(case)


def parse(text: str) -> Document:
    reader, start = _JestReader(), 0
    for line in text.split("\n"):
        reader.read(start, line)
        start += len(line) + 1
    for *others, reported in reader.alike:
        cause = reported.cause(text)
        for case in others:
            case.reason = cause
    closing = list(_SUMMARY.scan(text))
    run = Run(reader.cases, [found[0].strip() for found in closing])
    run.asides = line_spans(_CONSOLE.scan(text))
    run.close(line_spans(closing), _FILE.starts(text))
    for line in run.summary:
        if line.startswith("Tests"):
            run.stated.setdefault(FAILED, 0)
            run.count(re.findall(r" (\d{1,9}) (\w+)", line), _COUNTED)
    return run.document("JavaScript test run", text, _FRAMING)
