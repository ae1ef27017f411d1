"""What is asked of a test run: whether it ended, its totals, and which tests failed and why."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sandbox.reader.formats.line_scan import LinePattern, last_lines
from sandbox.reader.formats.model import Pieces, Rank, Section
from sandbox.reader.formats.sections import quote, quotes, tally, tally_files
from sandbox.reader.formats.test_runs._cases import FAILURES, PASSED, SKIPPED, UNKNOWN, Case

_COVERAGE = LinePattern(r"(?:TOTAL +\d.*%|File +\| % Stmts.*|All files +\|.*)$")
# Up to this many characters, each failure has a line with its cause. More would be left out.
_ROOM_FOR_LINES, _LONGEST_LINE = 940, 300
_MOST_EXPLAINED = 2000


def outline(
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
    note = f" of the first {_MOST_EXPLAINED:,}" * (len(failures) > _MOST_EXPLAINED)
    yield Section(f"Causes{note}", described, Rank.MAIN)


def _place(case: Case, joint: str) -> str:
    """What comes before the name in the id by which the runner knows the test."""
    suite = case.suite.replace(".", joint) if case.suite and joint == "::" else case.suite
    scopes = dict.fromkeys((case.file, suite))
    return "".join(quote(scope) + joint for scope in scopes if scope and scope != case.name)


def _line(case: Case, cause: str, joint: str) -> Pieces:
    return _place(case, joint), quote(case.name), cause and f": {quote(cause)}"


def _ids(cases: Sequence[Case], joint: str) -> Iterator[Pieces]:
    """A test beside the one before it repeats only the joint: `a.py::one, ::two`."""
    previous = ""
    for case in cases:
        place = _place(case, joint)
        yield joint.lstrip() if place and place == previous else place, quote(case.name)
        previous = place
