"""pytest's console output. Without `-v` or `-rA` it names only the tests that did not pass."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator

from sandbox.reader.formats.line_scan import LinePattern, line_end, with_spans
from sandbox.reader.formats.model import Document, Fit, Rank
from sandbox.reader.formats.sections import quotes
from sandbox.reader.formats.test_runs.case import (
    ERROR,
    FAILED,
    FAILURES,
    PASSED,
    SKIPPED,
    UNKNOWN,
    Case,
)
from sandbox.reader.formats.test_runs.run import NO_SUMMARY, Run

_OUTCOME = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS"
_PARAMETERS = r"\[(?:(?>[^\[\]\n]++|\[[^\[\]\n]*+\])*+|.{0,2000}?)\](?= |$)"
_NODE = rf"[^\s:]++(?::(?!:)[^\s:]++)?::[^\s\[]++(?:{_PARAMETERS})?"
_VERBOSE = LinePattern(rf"(?P<node>{_NODE})(?: <- \S+)?(?: (?P<outcome>{_OUTCOME})\b| |$)")
_REPORTED = LinePattern(
    rf"(?:\[gw\d+\] (?:\[ *\d+%\] )?)?(?P<outcome>{_OUTCOME}) (?P<node>{_NODE}|\S+\.py\b(?!:))"
)
_LATE_OUTCOME = re.compile(rf"({_OUTCOME})(?: \(.{{0,300}}\))?(?: +\[ *\d+%\])? *$", re.M)
_HEADING = LinePattern(r"_++ (?!_ )(?P<test>.{0,2000}\S) _++$|={3,}+ .{1,2000} =++$")
_DURATION = LinePattern(rf"(\d++\.\d++)s call ++({_NODE})")
_BANNER = "=++ test session starts =++$"
_TOTALS = r"(?:=++ )?(?:(?>\d++ [a-z]++(?: (?!in )[a-z]++)?,? )++|no tests ran )in \d++\.\d++s.*"
_SUMMARY = LinePattern(rf"{_TOTALS}|!{{3,}}+ .*")
_START = LinePattern(_BANNER)
_BORDER = LinePattern(rf"(?P<banner>{_BANNER})|(?P<totals>{_TOTALS})|-++ Captured stdout ")
_PROGRESS = LinePattern(r"(?:\S++(?<=\.py) |(?=\S++ ++\[ *\d+%\]))([.FEsxXuR,]+)(?![a-z])")
# These follow the last report with no heading of their own.
_AFTER_REPORTS = re.compile(rf"^(?:-++ coverage: |!{{3}}|{_TOTALS})", re.M)
_ONE_LINE_REPORT = re.compile(r"^\S++(?<=\d:) .+", re.M)
_CRASHED_IN = re.compile(r"^Current thread 0x.*\n ++(File .*)", re.M)
_COLLECTED_ONLY = re.compile(r"tests? collected.* in \d")
_SUBTEST = LinePattern(r"SUB(FAILED|SKIPPED)[(\[]")
_FRAMING = LinePattern(
    rf"={{3}}|_{{3}}|(?:\S++ )?[.FEsxXRu,]++(?: ++\[ *\d+%\])?$|{_NODE}(?: RERUN.*)?$"
    r"|(?:SKIPPED|XFAIL|SUB[A-Z]+)\b|(?:collect(?:ing|ed)|platform|rootdir:|plugins:) "
    r'|  File ".*", line \d++ in |(?:Current t|T)hread 0x|Extension modules: '
)
SIGNATURE = LinePattern(f"{_BANNER}|{_TOTALS}")
_NAMES = {"XFAIL": "xfailed", "XPASS": "xpassed"}
_COUNTED = {word: word for word in (PASSED, FAILED, ERROR, SKIPPED, *_NAMES.values())}
_COUNTED["errors"] = ERROR
_MARKS = {".": PASSED, "F": FAILED, "E": ERROR, "s": SKIPPED, "x": "xfailed", "X": "xpassed"}


def recognise(sample: str) -> Fit:
    if _START.first(sample):
        return Fit.CERTAIN if "```" not in sample else Fit.POSSIBLE  # a manual may quote a run
    progress = re.search(r"^(?:\S+ )?[.FEsxX]++ ++\[ *\d+%\] *$", sample[:2000], re.M)
    named = sum(bool(found["outcome"]) for found in _VERBOSE.scan(sample))
    report = re.search(
        r"^=+ (?:FAILURES|ERRORS|short test summary info) =+ *$", sample[:2000], re.M
    )
    return Fit.LIKELY if progress or report or named > max(2, sample.count("\n") / 3) else Fit.NONE


def parse(text: str) -> Document:
    run = Run()
    for start, session in _sessions(text):
        _read_session(run, start, session)
    return run.document("pytest run", text, _FRAMING, "::")


def _sessions(text: str) -> Iterator[tuple[int, str]]:
    """Each with its offset. A session that a test ran and captured is blanked out."""
    start = position = 0
    pieces: list[str] = []
    is_captured, inner = False, None
    for border in _BORDER.scan(text):
        at = border.start() if border["banner"] else border.end() - 1
        if border["banner"] and is_captured and inner is None:
            inner = at
        elif border["totals"] and inner is not None:
            pieces += text[position:inner], " " * (at - inner)
            position, inner = at, None
        elif border["banner"] or border["totals"]:
            yield start, "".join([*pieces, text[position:at]])
            start, position, pieces, is_captured, inner = at, at, [], False, None
        else:
            is_captured = True
    yield start, "".join([*pieces, text[position:]])


def _read_session(run: Run, offset: int, text: str) -> None:
    headings = list(_HEADING.scan(text))
    reports = next((h.start() for h in headings if "session starts" not in h[0]), len(text))
    listed, outcomes = _listed(text, reports)
    cases = [*listed, *_attach_reports(run, offset, text, headings, listed)]
    closing = list(_SUMMARY.scan(text))
    progress = list(_PROGRESS.scan(text[:reports]))
    marks = [found.start() for found in (*progress, *_START.scan(text), *closing)]
    if not (marks := marks + [case.start for case in cases]):
        return
    run.summary += [found[0].strip() for found in closing]
    rows = Counter(case.outcome for case in cases)
    if totals := [found for found in closing if "!" not in found[0]]:
        run.stated.setdefault(FAILED, 0)
        run.count(re.findall(r"(?<!\d)(\d{1,9}) ([a-z]+)", totals[-1][0]), _COUNTED)
        # A test that passes and then fails in its teardown is counted twice, and so is a subtest.
        errors = sum(str(heading["test"]).startswith("ERROR ") for heading in headings)
        outcomes[ERROR] = max(outcomes[ERROR], errors)
        run.surplus += outcomes - rows + Counter(map(str.lower, _SUBTEST.findall(text)))
    else:
        run.unfinished = NO_SUMMARY
        run.notes.append(quotes("Crashed in", _CRASHED_IN.findall(text), Rank.VITAL))
        shown = Counter(_MARKS[mark] for found in progress for mark in found[1] if mark in _MARKS)
        run.stated += shown | rows
    run.sessions.append((offset + min(marks), offset + (len(text) if totals else max(marks))))
    for case in cases:
        case.start, case.end = case.start + offset, case.end + offset
        case.details = [(start + offset, end + offset) for start, end in case.details]
    run.cases += cases


def _listed(text: str, reports: int) -> tuple[list[Case], Counter[str]]:
    """The tests that a line names, and how many had each outcome at some stage."""
    cases: dict[str, Case] = {}
    seen: set[tuple[str, str]] = set()

    def note(node: str, word: str, start: int, end: int) -> None:
        outcome = _NAMES.get(word, word.lower())
        seen.add((node, outcome))
        _note(cases, node, outcome, start, end)

    begun: dict[str, int] = {}
    for found, (start, end) in with_spans(list(_VERBOSE.scan(text[:reports])), reports):
        if found["outcome"]:
            note(found["node"], found["outcome"], start, line_end(text, start))
        elif late := _late_outcome(text, start, end):
            note(found["node"], late[1], start, late.end())
        elif not _COLLECTED_ONLY.search(text[-200:]):
            begun[found["node"]] = start
    for found in _REPORTED.scan(text):
        note(found["node"], found["outcome"], found.start(), line_end(text, found.start()))
    for node in begun.keys() - cases.keys():
        # What follows the name stays outside the record: it may be the crash.
        _note(cases, node, UNKNOWN, begun[node], begun[node] + len(node))
    for took, node in _DURATION.findall(text):
        if node in cases:
            cases[node].seconds = float(took)
    return list(cases.values()), Counter(outcome for _, outcome in seen)


def _late_outcome(text: str, start: int, end: int) -> re.Match[str] | None:
    """With `-s` or live logs, what the test printed comes first, and may hold the same words."""
    report = text.find("\n===", start, end)
    found = [*_LATE_OUTCOME.finditer(text, start, end if report < 0 else report)]
    return next(
        (one for one in found if text[one.start() - 1] == "\n"), found[0] if found else None
    )


def _note(cases: dict[str, Case], node: str, outcome: str, start: int, end: int) -> None:
    if known := cases.get(node):
        known.details.append((start, end))
        if outcome in FAILURES and known.outcome != FAILED:
            known.outcome = outcome
        return
    path, bracket, parameters = node.partition("[")
    file, *scopes = path.split("::")
    name = (scopes[-1] if scopes else file) + bracket + parameters
    cases[node] = Case(start, end, name, outcome, file, ".".join(scopes[:-1]) or None)


def _attach_reports(
    run: Run, offset: int, text: str, headings: list[re.Match[str]], cases: list[Case]
) -> list[Case]:
    """Gives each failure its traceback. Returns the failures that no other line names."""
    by_heading: dict[str, deque[Case]] = defaultdict(deque)
    for case in cases:
        if case.outcome in FAILURES:
            by_heading[f"{case.suite}.{case.name}" if case.suite else case.name].append(case)
    failed = [case for case in cases if case.outcome == FAILED]
    unlisted, part = [], ""
    for heading, (start, end) in with_spans(headings, len(text)):
        if after := _AFTER_REPORTS.search(text, start, end):
            end = after.start()
        if not heading["test"]:
            part = heading[0].strip("\n= ")
        if part.startswith(("PASSES", "XFAILURES", "XPASSES", "RERUNS", "warnings summary")):
            run.asides.append((offset + start, offset + end))
        elif part == "FAILURES" and not heading["test"]:  # With `--tb=line`, all of them are here.
            run.asides.append((offset + start, offset + end))
            if len(causes := _ONE_LINE_REPORT.findall(text, start, end)) == len(failed):
                for case, cause in zip(failed, causes, strict=True):
                    case.reason = cause
        elif heading["test"] and part in ("FAILURES", "ERRORS"):
            name = re.sub(r"^ERROR (?:at \w+ of|collecting) |^\[doctest\] ", "", heading["test"])
            if namesakes := by_heading.get(name) or by_heading.get(name.partition(" ")[0]):
                # Tests of one name in several files are reported in the order in which they ran.
                case = namesakes.popleft() if len(namesakes) > 1 else namesakes[0]
                case.details.insert(0, (start, end))
            else:
                unlisted.append(Case(start, end, name, FAILED if part == "FAILURES" else ERROR))
    return unlisted
