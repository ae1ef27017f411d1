"""Test runners that one pattern for a result describes. To read another, add a row."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern, with_spans
from sandbox.reader.formats.model import Document, Fit, NotThisFormat
from sandbox.reader.formats.test_runs.case import FAILED, PASSED, SKIPPED, Case
from sandbox.reader.formats.test_runs.run import Run, line_spans, seconds


class RunnerLayout(NamedTuple):
    """How one runner prints its tests."""

    label: str
    signature: str
    """A line that only this runner prints."""
    result: LinePattern
    """A test and its output. It has `name` and `outcome`, and may have `took` and `unit`."""
    outcomes: Mapping[str, str]
    """By the runner's words, in results and in the summary. Any other result is a failure."""
    summary: LinePattern
    """A closing line, in which `count` tests had the outcome `word`."""
    framing: LinePattern
    sample: str
    """A run in which `adds` passes and `rounds` fails at `cart.c:9` as "off by half"."""
    report: LinePattern | None = None
    """The heading of a failure's report, with its `name`, where reports follow the results."""


_CTEST_RESULT = r" *+\d++/\d++ Test ++#\d++: "
_CTEST_START = r" ++Start ++\d++: "

RUNNERS = [
    RunnerLayout(
        "CTest run",
        signature=_CTEST_RESULT,
        result=LinePattern(
            rf"(?:{_CTEST_START}.*+(?>\n(?!{_CTEST_RESULT}|{_CTEST_START}).++)++\n)?"
            rf"{_CTEST_RESULT}(?P<name>.{{1,500}}?) \.*+(?: ++|\*\*\*)(?=[A-Z])"
            r"(?P<outcome>.{1,100}?) ++(?P<took>[\d.]++) sec *+"
            rf"(?>\n++(?!{_CTEST_RESULT}|{_CTEST_START}|\d++% tests passed).++)*+"
        ),
        outcomes={"Passed": PASSED, "Skipped": SKIPPED, "Not Run (Disabled)": SKIPPED},
        summary=LinePattern(r"\d++% tests passed, (?P<count>\d{1,9}) tests? (?P<word>failed) .*"),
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
        outcomes={"OK": PASSED, "PASSED": PASSED, "SKIPPED": SKIPPED},
        summary=LinePattern(r"\[ ++(?P<word>PASSED|FAILED|SKIPPED) ++\] (?P<count>\d{1,9}) test.*"),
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
        outcomes={"✔": PASSED, "passed": PASSED, "✔ [expected fail]": "xfailed"}
        | dict.fromkeys(("- [skip]", "- [todo]", "skipped", "todo"), SKIPPED),
        summary=LinePattern(r"  (?P<count>\d{1,9}) tests? (?P<word>passed|failed|skipped|todo)$"),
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
]
SIGNATURE = LinePattern("|".join(runner.signature for runner in RUNNERS))


def recognise(sample: str) -> Fit:
    return Fit.LIKELY if SIGNATURE.first(sample) and "```" not in sample else Fit.NONE


def parse(text: str) -> Document:
    # CTest quotes the output of the runners after it.
    runner = next((each for each in RUNNERS if LinePattern(each.signature).first(text)), None)
    if runner is None:
        raise NotThisFormat
    run = Run(list(_cases(runner, text)))
    if runner.report:
        _attach_reports(runner.report, text, run.cases)
    closing = list(runner.summary.scan(text))
    run.summary = [found[0].strip() for found in closing]
    for found in closing:
        run.stated[runner.outcomes.get(found["word"], FAILED)] += int(found["count"])
    run.close(line_spans(closing))
    return run.document(runner.label, text, runner.framing)


def _cases(runner: RunnerLayout, text: str) -> Iterator[Case]:
    for found in runner.result.scan(text):
        parts = found.groupdict()
        outcome = runner.outcomes.get(parts["outcome"], FAILED)
        case = Case(found.start(), found.end() - 1, parts["name"], outcome)
        case.seconds = seconds(parts.get("took"), parts.get("unit"))
        if outcome == FAILED and "fail" not in parts["outcome"].lower():
            case.reason = parts["outcome"]  # such as a timeout
        yield case


def _attach_reports(heading: LinePattern, text: str, cases: list[Case]) -> None:
    """Gives each failure its report, whose heading has the name without the message after it."""
    waiting = [case for case in reversed(cases) if case.outcome == FAILED]
    for found, span in with_spans(list(heading.scan(text)), len(text)):
        name = (found["name"] or "").rstrip()
        near = range(len(waiting) - 1, max(len(waiting) - 100, 0) - 1, -1)
        index = next((n for n in near if f"{waiting[n].name} ".startswith(f"{name} ")), None)
        if name and index is not None:
            case = waiting.pop(index)
            case.name = name
            case.details.append(span)
