"""The output of Python's unittest runner, which Django's shares."""

import re
from collections import Counter, deque

from sandbox.reader.formats.line_scan import LinePattern, line_end, with_spans
from sandbox.reader.formats.model import Document, Fit
from sandbox.reader.formats.test_runs.case import (
    ERROR,
    FAILED,
    FAILURES,
    PASSED,
    SKIPPED,
    UNKNOWN,
    Case,
)
from sandbox.reader.formats.test_runs.run import Run, line_spans

_TEST = LinePattern(r"(\w++) \(([\w.]++)\)(?:\n.{0,1000}?)?? \.\.\. ")
_OUTCOME = re.compile(
    r"(?:^|(?<=\.\.\. ))((?:ok|FAIL|ERROR)(?= *$)|skipped|expected f|unexpected s)", re.M
)
_REPORT = LinePattern(r"={70} *\n(FAIL|ERROR): (\S++) \(([\w.]++)\)|-{70} *\nRan \d+ tests? ")
_SUMMARY = LinePattern(r"Ran \d+ tests? in .*|OK(?: \(.*\))?$|FAILED \(.*")
SIGNATURE = LinePattern(r"Ran (\d{1,9}) tests? in [\d.]++s$")
_FRAMING = LinePattern(r"-{70}|[.FEsxu]++$|ERROR$| ++\w++ \([\w.]++\) .* \.\.\. \w+$")
_COUNTED = {"failures": FAILED, "errors": ERROR, "skipped": SKIPPED}
_COUNTED |= {"expected failures": "xfailed", "unexpected successes": "xpassed"}
_RAISED = re.compile(r"^[\w.]{0,200}(?:Error|Exception)\b.*", re.M)
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
_OUTCOMES = {"ok": PASSED, "FAIL": FAILED, "ERROR": ERROR, "skipped": SKIPPED}
_OUTCOMES |= {"expected f": "xfailed", "unexpected s": "xpassed"}


def recognise(sample: str) -> Fit:
    listed = len(_TEST.findall(sample)) > max(1, sample.count("\n") / 20)
    return Fit.LIKELY if listed or _REPORT.first(sample[:8000]) else Fit.NONE


def parse(text: str) -> Document:
    run = Run()
    cases = run.cases
    reports = list(_REPORT.scan(text))
    lines = list(_TEST.scan(text))
    for found, (start, end) in with_spans(lines, len(text)):
        outcome = _OUTCOME.search(text, found.end() - 1, end)
        end = line_end(text, outcome.end()) if outcome else found.end() - 1
        word = _OUTCOMES[outcome[1]] if outcome else UNKNOWN
        cases.append(Case(start, end, found[1], word, suite=_suite(found[1], found[2])))
    waiting = deque(cases)
    known: dict[tuple[str | None, str], Case] = {}
    reported: Counter[str] = Counter()
    for found, span in with_spans(reports, len(text)):
        while waiting and waiting[0].start < found.start():
            listed = waiting.popleft()
            known[listed.suite, listed.name] = listed
        if not found[1]:  # The next run may have tests of the same names.
            known = {}
            continue
        suite, outcome_word = _suite(found[2], found[3]), _OUTCOMES[found[1]]
        reported[outcome_word] += 1
        if case := known.get((suite, found[2])):
            case.details.append(span)
            case.outcome = outcome_word
        else:
            case = known[suite, found[2]] = Case(*span, found[2], outcome_word, suite=suite)
            cases.append(case)
        frames = re.findall(r'File "(.{1,500}?)", line \d+, in (\w+)', text[span[0] : span[1]])
        case.file = next((file for file, function in frames if function == case.name), None)
        case.reason = next(reversed(_RAISED.findall(text, *span)), None)
    # Each subtest that fails is reported and counted.
    run.surplus = reported - Counter(case.outcome for case in cases)
    _read_totals(run, text)
    return run.document("unittest run", text, _FRAMING)


def _read_totals(run: Run, text: str) -> None:
    closing = list(_SUMMARY.scan(text))
    run.summary = [found[0].strip() for found in closing]
    run.close(line_spans(closing))
    counts = re.findall(r"[(,] ?([a-z ]{1,30})=(\d{1,9})", "".join(run.summary))
    run.count(((number, word) for word, number in counts), _COUNTED)
    if ran := SIGNATURE.findall(text):
        failed = sum(c.outcome in FAILURES and c.name not in _FIXTURES for c in run.cases)
        others = run.stated.total() - run.stated[FAILED] - run.stated[ERROR]
        run.stated[PASSED] = max(sum(map(int, ran)) - failed - others, 0)
        run.stated.setdefault(FAILED, 0)


def _suite(name: str, written: str) -> str:
    """The class, without the test's own name that Python 3.11 and later add to it."""
    return written.removesuffix(f".{name}")
