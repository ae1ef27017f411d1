"""Test runners that one pattern for a result describes. To read another, add a row."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern, with_spans
from sandbox.reader.formats.model import Document, Fit, NotThisFormat
from sandbox.reader.formats.test_runs.case import ERROR, FAILED, PASSED, SKIPPED, Case
from sandbox.reader.formats.test_runs.run import Run, line_spans, seconds


class RunnerLayout(NamedTuple):
    """How one runner prints its tests."""

    label: str
    signature: str
    """A line that only this runner prints."""
    result: LinePattern
    """A test and its output. It has `name` and `outcome`, and may have `took`, `unit`, `reason`."""
    outcomes: Mapping[str, str]
    """By the runner's words in results. Any other result is a failure."""
    summary: LinePattern
    """A closing line."""
    counts: Mapping[str, str]
    """For each outcome that closing lines count, a regular expression whose group is the number."""
    framing: LinePattern
    sample: str
    """A run in which `rounds` alone fails, at `cart.c:9` as "off by half"."""
    report: LinePattern | None = None
    """Where reports follow the results: the start of one, as `result`, or the line after them."""
    opening: LinePattern | None = None
    """Where a run begins, if what it prints before its first result has no shape of its own."""


_LONGEST_SUMMARY, _MOST_PASSED_OVER = 300, 200
_CTEST_RESULT = r" *+\d++/\d++ Test ++#\d++: "
_CTEST_START = r" ++Start ++\d++: "
_MINITEST_SUMMARY = r"\d++ runs, \d++ assertions, .*"
_RSPEC_SUMMARY = r"\d++ examples?, \d++ failures?\b.*"

RUNNERS = [
    RunnerLayout(
        "CTest run",
        signature=_CTEST_RESULT,
        result=LinePattern(
            rf"(?:{_CTEST_START}.*+(?>\n(?!{_CTEST_RESULT}|{_CTEST_START}).++)++\n)?"
            rf"{_CTEST_RESULT}(?P<name>.{{1,500}}?) \.*+(?: ++|\*\*\*)(?=[A-Z])"
            r"(?P<outcome>.{1,100}?) ++(?P<took>[\d.]++) sec *+(?!.)"
            rf"(?>\n++(?!{_CTEST_RESULT}|{_CTEST_START}|\d++% tests passed).++)*+"
        ),
        outcomes={"Passed": PASSED, "Skipped": SKIPPED, "Not Run (Disabled)": SKIPPED},
        summary=LinePattern(r"\d++% tests passed, \d++ tests? failed .*"),
        counts={FAILED: r"(\d+) tests? failed"},
        framing=LinePattern(
            rf"{_CTEST_START}|Test project |Total Test time|The following tests |\s++\d++ - \S"
            r"|Errors while running CTest|Output from these tests|Use \"--rerun-failed"
            r"|Label Time Summary|\S++ ++= ++[\d.]++ sec"
        ),
        sample="""\
Test project /app/build
    Start 1: adds
1/2 Test #1: adds .............................   Passed    0.01 sec
    Start 2: rounds
2/2 Test #2: rounds ...........................***Failed    0.02 sec
cart.c:9: off by half

50% tests passed, 1 tests failed out of 2

The following tests FAILED:
\t  2 - rounds (Failed)
""",
    ),
    RunnerLayout(
        "GoogleTest run",
        signature=r"\[ RUN {6}\] ",
        result=LinePattern(
            r"\[ RUN {6}\] (?P<name>\S++)(?>\n(?!\[ RUN {6}\] ).*+(?<! ms\)))*+"
            r"\n.*?\[ ++(?P<outcome>OK|FAILED|SKIPPED) ++\] .*\((?P<took>\d++) (?P<unit>ms)\)"
        ),
        outcomes={"OK": PASSED, "SKIPPED": SKIPPED},
        summary=LinePattern(r"\[ ++(?:PASSED|FAILED|SKIPPED) ++\] \d++ test.*"),
        counts={word: rf"{word.upper()} +\] (\d+)" for word in (PASSED, FAILED, SKIPPED)},
        framing=LinePattern(
            r"\[[-=]{10}\]|\[  (?:FAILED |SKIPPED) \] |Running main\(\) | *+\d++ FAILED TESTS?$"
        ),
        sample="""\
[==========] Running 2 tests from 1 test suite.
[ RUN      ] adds
[       OK ] adds (0 ms)
[ RUN      ] rounds
cart.c:9: Failure
off by half
[  FAILED  ] rounds (1 ms)
[  PASSED  ] 1 test.
[  FAILED  ] 1 test, listed below:
[  FAILED  ] rounds
""",
    ),
    RunnerLayout(
        "AVA run",
        signature=r"  ✘ \[fail\]: |  ─\n\n  \d++ tests? (?:passed|failed)$",
        result=LinePattern(
            r"  (?P<outcome>✔(?: \[expected fail\])?|✘ \[fail\]:|- \[skip\]|- \[todo\]) "
            r"(?P<name>.{1,1000}?)(?: \((?P<took>[\d.]++)(?P<unit>m?s)\))?$(?>\n {4}ℹ.*+)*+"
        ),
        outcomes={"✔": PASSED, "✔ [expected fail]": "xfailed"}
        | dict.fromkeys(("- [skip]", "- [todo]"), SKIPPED),
        summary=LinePattern(r"  \d++ tests? (?:passed|failed|skipped|todo)$"),
        counts={
            PASSED: r"(\d+) \w+ passed",
            FAILED: r"(\d+) \w+ failed",
            SKIPPED: r"(\d+) \w+ (?:skipped|todo)",
        },
        framing=LinePattern(r"  ─$|  \d++ known failures?$"),
        report=LinePattern(r"(?:(?<=\n\n\n\n)|(?<=─\n\n))  (?P<name>\S.*)|  ─$"),
        sample="""\
  ✔ adds
  ✘ [fail]: rounds Error thrown in test
  ─

  rounds

  Error: off by half
      at cart.c:9:3

  ─

  1 test failed
""",
    ),
    RunnerLayout(
        "Minitest run",
        signature=rf"{_MINITEST_SUMMARY}|Run options: .*--seed \d",
        result=LinePattern(
            r"(?P<name>[^\s#]++#.{1,1000}?) = (?P<took>[\d.]++) s = (?P<outcome>[.FES])$"
        ),
        outcomes={".": PASSED, "E": ERROR, "Error": ERROR, "S": SKIPPED, "Skipped": SKIPPED},
        summary=LinePattern(_MINITEST_SUMMARY),
        counts={FAILED: r"(\d+) failures", ERROR: r"(\d+) errors", SKIPPED: r"(\d+) skips"},
        framing=LinePattern(r"Run options: |# Running:|Finished in \d|[.FES]++$|You have skipped"),
        report=LinePattern(
            r"(?: ++\d++\) )?(?P<outcome>Failure|Error|Skipped): *+\n"
            r"(?P<name>.{1,1000}?)(?: \[\S++(?<=\]:)|:) *+(?=\n)"
            r"(?P<reason>(?>\n\S.*+|\n  [^ \d].*+)*+)"
            rf"|{_MINITEST_SUMMARY}"
        ),
        sample="""\
Cart#adds = 0.00 s = .
Cart#rounds = 0.00 s = F

  1) Failure:
Cart#rounds [cart.c:9]:
off by half

2 runs, 2 assertions, 1 failures, 0 errors, 0 skips
""",
    ),
    RunnerLayout(
        "RSpec run",
        signature=rf"Finished in .*\n{_RSPEC_SUMMARY}",
        result=LinePattern(
            r"  \d++\) (?P<name>.++)\n ++(?P<outcome>Failure/Error|Got \d++ failure).*+"
            r"(?P<reason>(?>\n++ {5,}+[^#\s].*+)*+)(?>\n++ {5}.*+)*+"
        ),
        outcomes={},
        summary=LinePattern(_RSPEC_SUMMARY),
        counts={FAILED: r"(\d+) failure", SKIPPED: r"(\d+) pending"},
        framing=LinePattern(
            r"Failures:|Failed examples:|Pending: \(|rspec \S|Randomized with|.* \(FAILED - \d++\)$"
        ),
        opening=LinePattern(r"[.F*]++$|(?<=\n\n)\S.*+\n  \S"),
        sample="""\
.F

Failures:

  1) rounds
     Failure/Error: expect(total).to eq(2)
       off by half
     # cart.c:9:in `block'

Finished in 0.1 seconds
2 examples, 1 failure
""",
    ),
]
SIGNATURE = LinePattern("|".join(runner.signature for runner in RUNNERS))


def recognise(sample: str) -> Fit:
    return Fit.LIKELY if SIGNATURE.first(sample) and "```" not in sample else Fit.NONE


def parse(text: str) -> Document:
    # CTest quotes the output of the runners after it.
    runner = next((each for each in RUNNERS if LinePattern(each.signature).first(text)), None)
    if runner is None:
        raise NotThisFormat
    run = Run([_case(runner, found) for found in runner.result.scan(text)])
    if runner.report:
        _attach_reports(runner, list(runner.report.scan(text)), len(text), run.cases)
    closing = list(runner.summary.scan(text))
    run.summary = [found[0].strip()[:_LONGEST_SUMMARY] for found in closing]
    for outcome, count in runner.counts.items():
        if numbers := re.findall(count, "\n".join(run.summary)):
            run.stated[outcome] = sum(map(int, numbers))
    opening = runner.opening and runner.opening.first(f"\n{text}")
    run.close(line_spans(closing), [max(opening.start() - 1, 0)] if opening else ())
    return run.document(runner.label, text, runner.framing)


def _case(runner: RunnerLayout, found: re.Match[str]) -> Case:
    parts = found.groupdict()
    word = parts.get("outcome") or ""
    case = Case(
        found.start(), found.end() - 1, parts["name"].rstrip(), runner.outcomes.get(word, FAILED)
    )
    case.seconds = seconds(parts.get("took"), parts.get("unit"))
    case.reason = " ".join((parts.get("reason") or "").split()) or None
    if case.outcome == FAILED and len(word) > 1 and "fail" not in word.lower():
        case.reason = word  # such as a timeout
    return case


def _attach_reports(
    runner: RunnerLayout, headings: Sequence[re.Match[str]], end: int, cases: list[Case]
) -> None:
    """Gives each test its report. A result may have a message after the name, and a report not."""
    waiting = deque(case for case in cases if case.outcome != PASSED)
    for found, span in with_spans(headings, end):
        if not found["name"]:
            continue
        reported = _case(runner, found)
        near = islice(waiting, _MOST_PASSED_OVER)
        if case := next((c for c in near if f"{c.name} ".startswith(f"{reported.name} ")), None):
            waiting.remove(case)
            case.name, case.reason = reported.name, reported.reason
            case.details.append(span)
        elif "outcome" in found.re.groupindex:  # A quiet run names it only here.
            reported.end = span[1]
            cases.append(reported)
