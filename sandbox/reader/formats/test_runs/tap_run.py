"""The Test Anything Protocol, as `node --test`, bats and prove print it."""

import re

from sandbox.reader.formats.line_scan import LinePattern, sample_lines
from sandbox.reader.formats.model import Document, Fit, Total
from sandbox.reader.formats.test_runs.case import FAILED, PASSED, SKIPPED, Case
from sandbox.reader.formats.test_runs.run import Run, line_spans, seconds

# A result, with the YAML block or the comments that explain it.
_RESULT = LinePattern(
    r"( *+)(not )?ok \d++(?: -)? ?(.*)((?>\n\1(?:  (?!\s*+(?:# Subtest|(?:not )?ok \d)).*"
    r"|# (?!Subtest|tests \d).*))*+)"
)
_SUMMARY = LinePattern(r"# (tests|pass|fail|cancelled) ++(\d{1,9})$")
_PLAN = LinePattern(r"1\.\.(\d{1,9})\b")
_FRAMING = LinePattern(
    r" *+(?:1\.\.\d|# Subtest|TAP version)|# (?:suites|cancelled|skipped|todo|duration_ms) "
)
SIGNATURE = LinePattern(r"TAP version \d++$|1\.\.\d++\n(?:not )?ok 1\b|# pass \d++$")


def recognise(sample: str) -> Fit:
    if re.search(r"^TAP version \d+ *$", sample[:1000], re.M):
        return Fit.CERTAIN
    return Fit.LIKELY if _RESULT.share(sample_lines(sample)) > 0.4 else Fit.NONE


def parse(text: str) -> Document:
    run = Run()
    cases, results = run.cases, list(_RESULT.scan(text))
    for found in results:
        if "type: 'suite'" in found[4] and "hookFailed" not in found[4]:
            run.asides += line_spans([found])
            continue
        name, *directive = re.split(r" ?# (?i:skip|todo)\b", found[3], maxsplit=1)
        outcome = SKIPPED if directive else FAILED if found[2] else PASSED
        case = Case(found.start(), found.end() - 1, name, outcome)
        if took := re.search(r"duration_ms: ([\d.]+)", found[4]):
            case.seconds = seconds(took[1], "ms")
        if place := re.search(r"location: '(.{1,500}?):\d+:\d+'", found[4]):
            case.file = place[1]
        if error := re.search(r"(?:error|message): (?:[|>]-?\n)?((?s:.+))", found[4]):
            case.reason = error[1]
        elif comments := re.findall(r"^ *+# *+(.*)", found[4], re.M):
            case.reason = " ".join(comments)
        cases.append(case)
    closing = list(_SUMMARY.scan(text))
    run.summary = [found[0].strip() for found in closing if found[2] != "0" or found[1] == "fail"]
    run.count(((found[2], found[1]) for found in closing), {"fail": FAILED, "cancelled": FAILED})
    if results:
        run.sessions = [(results[0].start(), results[-1].end() - 1)]
    if plans := _PLAN.findall(text):
        outermost = sum(not found[1] for found in results)
        run.totals = [Total("planned tests", sum(map(int, plans)), outermost)]
    elif not closing:
        run.unfinished = "The run has no plan, such as 1..9: it crashed, hung or was cut short."
    return run.document("TAP test run", text, _FRAMING)
