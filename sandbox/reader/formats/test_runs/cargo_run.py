"""The output of `cargo test`. A test's `file` is the target that it was built into."""

import re

from sandbox.reader.formats.line_scan import LinePattern, line_end, with_spans
from sandbox.reader.formats.model import Document, Fit
from sandbox.reader.formats.test_runs.case import FAILED, PASSED, SKIPPED, UNKNOWN, Case
from sandbox.reader.formats.test_runs.run import NO_SUMMARY, Run, line_spans

_EVENT = LinePattern(
    r"test (?P<name>\S.{0,1000}?)(?: - should panic)? \.\.\. "
    r"(?:(?P<outcome>ok|FAILED|ignored)(?=$|, | <))?"
    r"|---- (?P<report>.{1,1000}) stdout ----$"
    r"| ++(?:Running (?:unittests )?|Doc-tests )(?P<target>\S+)"
    r"|(?:failures|successes):$|(?P<result>test result: .*)"
)
SIGNATURE = LinePattern(r"running \d++ tests?$")
_FRAMING = LinePattern(
    r" ++(?:Compiling|Finished|Running|Doc-tests|Download\w+|Updating|Locking) "
    r"|running \d|test result: |failures:| {4}\S++$|\S++ --- FAILED$|[.iF]++(?: \d++/\d++)?$"
    r"|error: (?:(?:doc)?test failed, to rerun|\d+ targets? failed)"
)
_LATE_OUTCOME = re.compile(r"(?:ok|FAILED)$", re.M)
_OUTCOMES = {"ok": PASSED, "FAILED": FAILED, "ignored": SKIPPED}


def recognise(sample: str) -> Fit:
    if re.search(r"running \d+ tests? *\n(?:test |[.Fi]+\s)", sample):
        return Fit.LIKELY
    named = sum(bool(event["name"]) for event in _EVENT.scan(sample))
    return Fit.LIKELY if named > max(2, sample.count("\n") / 3) else Fit.NONE


def parse(text: str) -> Document:
    run = Run()
    cases = run.cases
    latest: dict[str, Case] = {}
    target, results = None, []
    events = list(_EVENT.scan(text))
    for event, span in with_spans(events, len(text)):
        if name := event["name"]:
            word, end = event["outcome"], line_end(text, span[0])
            # With `--nocapture`, what the test printed comes before its outcome.
            if not word and (late := [*_LATE_OUTCOME.finditer(text, *span)]):
                word, end = late[-1][0], late[-1].end()
            if not word:  # What follows the name stays outside the record: it may be the crash.
                end = event.end() - 1
            latest[name] = Case(span[0], end, name, _OUTCOMES.get(word, UNKNOWN), target)
            cases.append(latest[name])
        elif event["report"] in latest:
            latest[event["report"]].details.append(span)
        elif event["report"]:
            cases.append(Case(*span, event["report"], FAILED, target))
        elif event["target"]:
            target, latest = event["target"], {}
        elif event["result"]:
            results.append(event)
    begun = SIGNATURE.starts(text)
    run.close(line_spans(results), begun)
    run.summary = [event["result"] for event in results]
    words = {"passed": PASSED, "failed": FAILED, "ignored": SKIPPED}
    run.count(re.findall(r" (\d{1,9}) (\w+)", "".join(run.summary)), words)
    if results[1:]:  # Each target prints totals of its own.
        counts = ", ".join(f"{run.stated[outcome]} {word}" for word, outcome in words.items())
        run.summary = [f"{len(results)} targets together: {counts}"]
    if len(begun) > len(results):
        run.unfinished = NO_SUMMARY
    return run.document("cargo test run", text, _FRAMING)
