"""The output of `go test`. A test's `file` is its package."""

import re
from collections import Counter

from sandbox.reader.formats.line_scan import LinePattern, line_end, sample_lines, with_spans
from sandbox.reader.formats.model import Document, Fit, Rank, Span
from sandbox.reader.formats.sections import quotes
from sandbox.reader.formats.test_runs.case import FAILED, PASSED, SKIPPED, UNKNOWN, Case
from sandbox.reader.formats.test_runs.run import Run, line_spans, seconds

_EVENT = LinePattern(
    r"=== (?:RUN|CONT|NAME|PAUSE) ++(?P<running>\S+)"
    r"| *+--- (?P<outcome>PASS|FAIL|SKIP): (?P<name>\S++) \((?P<seconds>[\d.]+)s\)"
    r"|(?P<verdict>ok|FAIL|\?) *+\t(?P<package>\S+)|(?:PASS|FAIL)$"
)
SIGNATURE = LinePattern(r"(?:ok  |FAIL)\t\S++(?:\t(?:\d|\(cached)| \[\w+ failed)|=== RUN   \S")
_BUILD_ERRORS = LinePattern(r"# \S.*((?>\n(?:vet: )?\S+\.go:\d+:\d+: .*(?>\n\t.*)*+)++)")
_FRAMING = LinePattern(
    rf"{_EVENT.source}|coverage: |exit status 1$|go: downloading |\t\S++\t++coverage: "
)
_INDENTED = re.compile(r".*(?>\n[ \t].*)*+")
_CAUSE = re.compile(r"^(?:panic: |fatal error: |[ \t]++Error: ).*", re.M)
_LOGGED = re.compile(r"^ ++(\S++(?<=\d:) .+)", re.M)
_OUTCOMES = {"PASS": PASSED, "FAIL": FAILED, "SKIP": SKIPPED}


def recognise(sample: str) -> Fit:
    lines = sample_lines(sample)
    marked = any(re.match(r"=== RUN  |--- FAIL: \S+ \(|ok  \t", line) for line in lines[:40])
    return Fit.LIKELY if marked or _EVENT.share(lines) > 0.6 else Fit.NONE


def parse(text: str) -> Document:
    run = Run()
    cases, unplaced = run.cases, 0
    output: dict[str, list[Span]] = {}
    verdicts: Counter[str] = Counter()
    closings = []
    events = list(_EVENT.scan(text))
    for event, (start, end) in with_spans(events, len(text)):
        if event["running"]:
            output.setdefault(event["running"], []).append((start, end))
        elif event["name"]:
            if event["outcome"] != "FAIL" and (own := _INDENTED.match(text, start, end)):
                end = own.end()  # A panic after a test has passed is not that test's.
            case = Case(start, end, event["name"], _OUTCOMES[event["outcome"]])
            case.seconds, case.details = seconds(event["seconds"]), output.pop(case.name, [])
            cases.append(case)
        else:
            closings.append((start, line_end(text, start)))
        if event["package"]:
            cases += _never_ended(output) if event["verdict"] == "FAIL" else ()
            output = {}
            for case in cases[unplaced:]:
                case.file = event["package"]
            unplaced = len(cases)
            verdicts[event["verdict"]] += 1
            if event["verdict"] == "FAIL":
                run.summary.append(text[slice(*closings[-1])].strip())
    cases += _never_ended(output)
    for case in cases:
        if case.outcome in (FAILED, UNKNOWN):
            # What a test logs looks like its failure, which tends to come last.
            body = case.body(text)
            case.reason = next(iter(_CAUSE.findall(body) or _LOGGED.findall(body)[-1:]), None)
    run.close(closings)
    if verdicts:
        run.summary.append(f"packages: {verdicts['ok']} ok, {verdicts['FAIL']} failed")
    builds = list(_BUILD_ERRORS.scan(text))
    run.asides = line_spans(builds)
    errors = [line for build in builds for line in build[1].split("\n")[1:]]
    run.notes = [quotes("Did not compile", errors, Rank.VITAL)]
    return run.document("go test run", text, _FRAMING)


def _never_ended(output: dict[str, list[Span]]) -> list[Case]:
    """The tests that began and have no outcome, as after a timeout or a crash."""
    return [Case(*first, name, UNKNOWN, details=rest) for name, (first, *rest) in output.items()]
