"""The "spec" reporters of Mocha and `node --test`."""

import re
from collections import defaultdict, deque
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern, sample_lines, with_spans
from sandbox.reader.formats.model import Document, Fit
from sandbox.reader.formats.test_runs.case import FAILED, PASSED, SKIPPED, Case
from sandbox.reader.formats.test_runs.run import NO_SUMMARY, Run, seconds

_TEST = re.compile(
    r"(?:(?P<mark>[✓✔√✖⚠﹣▶-])|(?P<number>\d++)\)) (?P<name>\S.*?)"
    r"(?: \((?P<took>[\d.]++)ms\))?(?P<directive> # .*)?"
)
SIGNATURE = LinePattern(
    r" ++\d++ passing\b.*(?>\n ++\d++ (?:failing|pending) *+)*+|ℹ tests \d.*(?>\nℹ \w++ \d.*)*+"
)
_IS_NODE = LinePattern(r" *+(?:▶ |[✔✖] .{1,1000}\(\d++\.\d++ms\)$)")
_NODE_REPORTS = re.compile(r"\s*+✖ failing tests:(?>\s*\n(?:test at |[✖⚠] |[ \t]++\S).*)*+")
_NODE_REPORT = re.compile(r"^(?:test at (.{1,500}?):\d+:\d+ *\n)?✖ (.{1,1000}?) \([\d.]+ms\)", re.M)
_MOCHA_REPORT = re.compile(r"^  (\d++)\) (.*(?>\n {7,}+\S.*)*+)", re.M)
_STACK = re.compile(r"^ ++at .*(?>\n ++\S.*)*+", re.M)
_INDENTED = re.compile(r".*(?>\n{1,2} ++\S.*)*+")
_FRAMING = LinePattern(r"ℹ \w++ [\d.]++$| *+▶ |✖ failing tests:")
_COUNTED = {"pass": PASSED, "passing": PASSED}
_COUNTED |= dict.fromkeys(("fail", "failing", "cancelled"), FAILED)
_COUNTED |= dict.fromkeys(("skipped", "todo", "pending"), SKIPPED)
_OUTCOMES = dict.fromkeys("✓✔√", PASSED) | dict.fromkeys("﹣-", SKIPPED)


def recognise(sample: str) -> Fit:
    lines = sample_lines(sample)
    ticks = sum(line.lstrip().startswith(("✓ ", "✔ ", "√ ")) for line in lines)
    if not ticks:
        return Fit.NONE
    timed = SIGNATURE.first(sample) or re.search(r"^ *+[✓✔√] .*\dms\)$", sample, re.M)
    return Fit.LIKELY if ticks > 0.4 * len(lines) or timed else Fit.NONE


def parse(text: str) -> Document:
    run, position = Run(), 0
    closings = list(SIGNATURE.scan(text))
    for closing, following in zip(closings, [*closings[1:], None], strict=False):
        lines = [line.strip() for line in closing[0].strip().split("\n")]
        counts = {
            word: number[0]
            for line in lines
            if (number := re.search(r"\d{1,9}", line))
            for word in re.findall(r"[a-z_]+", line)[:1]
        }
        run.stated.setdefault(FAILED, 0)
        run.count(((number, word) for word, number in counts.items()), _COUNTED)
        run.summary += [line for line in lines if not re.search(r"suites|_ms|[dos] 0$", line)]
        is_node = lines[0].startswith("ℹ")
        listing = _SpecReader(run, is_node, has_suites=counts.get("suites") != "0")
        listing.read(text, position, closing.start())
        end, limit = closing.end() - 1, following.start() if following else len(text)
        if is_node:
            position = listing.read_node_reports(text, end, limit)
        else:
            position = listing.read_mocha_reports(text, end, limit, int(counts.get("failing", 0)))
        run.sessions.append((closing.start() if listing.start is None else listing.start, position))
    rest = _SpecReader(run, is_node=bool(_IS_NODE.first(text[position:])))
    rest.read(text, position, len(text))
    if rest.start is not None:
        run.sessions.append((rest.start, run.cases[-1].start))
        run.unfinished = NO_SUMMARY
    return run.document("JavaScript test run", text, _FRAMING)


class _Suite(NamedTuple):
    depth: int
    name: str
    start: int
    failures: int
    """How many there were before it."""


class _SpecReader:
    """The tests of one session, which are nested by indentation."""

    def __init__(self, run: Run, is_node: bool, has_suites: bool = True) -> None:
        self._run, self._is_node, self._has_suites = run, is_node, has_suites
        self._suites: list[_Suite] = []
        self._failed: dict[str, deque[Case]] = defaultdict(deque)
        self._failures = 0
        self.start: int | None = None

    def read(self, text: str, start: int, end: int) -> None:
        explained: Case | None = None
        for line in re.compile(r"^( *+)(\S.*)", re.M).finditer(text, start, end):
            depth, said = len(line[1]), line[2][:1000].rstrip()
            found = _TEST.fullmatch(said)
            if found and self._is_test(found, depth):
                case = self._test(found, depth, line.start(), line.end())
                explained = case if self._is_node and found["mark"] in ("✖", "⚠") else None
            elif explained and depth:
                explained.end = line.end()
            elif depth and not self._is_node:
                self._enter(depth, said, line.start())
            else:
                explained = None

    def _is_test(self, found: re.Match[str], depth: int) -> bool:
        """Whether the line is a test's, and not a diff or some output that begins the same way."""
        if self._is_node:
            return found["mark"] not in ("-", None)
        is_nested = depth == (self._suites[-1].depth if self._suites else 0) + 2
        is_outer = depth == 2 or any(suite.depth == depth for suite in self._suites)
        return found["mark"] in ("✓", "✔", "√") or is_nested or is_outer

    def _leave(self, depth: int) -> _Suite | None:
        left = None
        while self._suites and self._suites[-1].depth >= depth:
            left = self._suites.pop()
        return left

    def _enter(self, depth: int, name: str, start: int) -> None:
        self._leave(depth)
        self._suites.append(_Suite(depth, name, start, self._failures))

    def _test(self, found: re.Match[str], depth: int, start: int, end: int) -> Case | None:
        name, left = found["name"], self._leave(depth)
        outcome = SKIPPED if found["directive"] else _OUTCOMES.get(found["mark"], FAILED)
        if self._is_node and left and left.name == name:  # Node closes a suite as it does a test.
            if self._has_suites:
                self._run.asides.append((start, end))
                return None
            if found["mark"] == "▶":
                outcome = FAILED if self._failures > left.failures else PASSED
        elif found["mark"] == "▶":
            self._enter(depth, name, start)
            return None
        if self.start is None:
            self.start = self._suites[0].start if self._suites else start
        suite = " > ".join(suite.name for suite in self._suites) or None
        case = Case(start, end, name, outcome, None, suite, seconds(found["took"], "ms"))
        self._run.cases.append(case)
        if outcome == FAILED:
            self._failures += 1
            self._failed[found["number"] or name].append(case)
        return case

    def read_node_reports(self, text: str, start: int, limit: int) -> int:
        """Gives each failure its report, and returns where the reports end."""
        if not (block := _NODE_REPORTS.match(text, start, limit)):
            return start
        self._run.asides.append(block.span())
        reports = list(_NODE_REPORT.finditer(text, *block.span()))
        for found, span in with_spans(reports, block.end()):
            if namesakes := self._failed[found[2]]:
                case = namesakes.popleft()
                case.file = found[1]
                case.details.append(span)
        return block.end()

    def read_mocha_reports(self, text: str, start: int, limit: int, count: int) -> int:
        """As `read_node_reports`. Terse reporters name a failure only here."""
        reports: list[re.Match[str]] = []
        for found in _MOCHA_REPORT.finditer(text, start, limit):
            if len(reports) < count and found[1] == str(len(reports) + 1):
                reports.append(found)
        if not reports:
            return start
        at = reports[-1].start()
        last = _STACK.search(text, at, limit) or _INDENTED.match(text, at, limit)
        end = last.end() if last else limit
        for found, span in with_spans(reports, end):
            if listed := self._failed[found[1]]:
                listed[0].details.append(span)
            else:
                *scopes, name = map(str.strip, found[2].rstrip(": ").split("\n"))
                self._run.cases.append(Case(*span, name, FAILED, None, " > ".join(scopes) or None))
        return end
