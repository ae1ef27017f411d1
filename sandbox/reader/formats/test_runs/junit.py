"""JUnit XML. Read tag by tag, so that a report cut short still gives its tests."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from html import unescape
from itertools import pairwise

from sandbox.reader.formats.line_scan import LinePattern
from sandbox.reader.formats.model import Document, Evidence, Fit, Total
from sandbox.reader.formats.test_runs.case import ERROR, FAILED, FAILURES, PASSED, SKIPPED, Case
from sandbox.reader.formats.test_runs.run import Run, seconds

_TOKEN = re.compile(
    r"<!\[CDATA\[(?P<raw>.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)"
    r"""|<(?P<tag>/?[\w:-]++)(?P<attributes>(?>[^<>"']++|"[^"<]*+"|'[^'<]*+')*+)>|(?P<text>[^<]+)""",
    re.S,
)
_ATTRIBUTE = re.compile(r"""\s([\w:-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_SUITE = re.compile(r"<(/?)testsuite(s?)((?:\s[^<>]*+)?)>")
_FRAMING = LinePattern(r"<\?xml ")
_OUTCOMES = {"failure": FAILED, "error": ERROR, "skipped": SKIPPED}


def recognise(sample: str) -> Fit:
    opens = sample.lstrip().startswith("<") and re.search(r"<testsuites?[\s>]", sample[:1000])
    return Fit.CERTAIN if opens else Fit.NONE


def parse(text: str) -> Document:
    run = Run(list(_cases(text)))
    tags = list(_SUITE.finditer(text))
    starts = [case.start for case in run.cases]
    stated: Counter[str] = Counter()
    read: list[Case] = []
    # Writers differ on what a suite of suites counts, so only the innermost are checked.
    for tag, following in pairwise([*tags, None]):
        if tag and not (tag[1] or tag[2]) and (following is None or following[1]):
            counts = dict(re.findall(r'\b(tests|failures|errors|skipped)="(\d{1,9})"', tag[3]))
            if "tests" in counts:
                stated.update({name: int(number) for name, number in counts.items()})
                end = following.start() if following else len(text)
                read += run.cases[bisect(starts, tag.start()) : bisect(starts, end)]
    if stated:
        failed = sum(case.outcome in FAILURES for case in read)
        run.totals = [Total("tests", stated["tests"], len(read))]
        if not failed:
            run.totals.append(Total("failures", stated["failures"] + stated["errors"], 0))
    if stated and len(read) == len(run.cases):
        run.summary = [" ".join(f'{name}="{number}"' for name, number in stated.items())]
    openings = [tag for tag in tags if not tag[1] and not tag[3].endswith("/")]
    is_closed = len(openings) <= len([tag for tag in tags if tag[1]])
    if tags:
        run.asides = [(tags[0].start(), tags[-1].end() if is_closed else len(text))]
    run.unfinished = "" if is_closed else "The report is cut short: a suite is never closed."
    return run.document("JUnit report", text, _FRAMING, evidence=Evidence.PARSER)


def _cases(text: str) -> Iterator[Case]:
    case: Case | None = None
    parts: list[str] = []
    for token in _TOKEN.finditer(text):
        tag, written = token["tag"], token["attributes"] or ""
        values = {name: unescape(a or b) for name, a, b in _ATTRIBUTE.findall(written)}
        if tag == "testcase":
            file, suite = values.get("file"), values.get("classname")
            case, parts = Case(token.start(), 0, values.get("name", ""), PASSED, file, suite), []
            case.seconds = seconds(values.get("time"))
        if case is None:
            continue
        if tag in _OUTCOMES:
            case.outcome, case.reason = _OUTCOMES[tag], values.get("message")
        parts += values.values() if tag != "testcase" else ()
        parts.append(token["raw"] or unescape(token["text"] or ""))
        if tag == "/testcase" or (tag == "testcase" and written.endswith("/")):
            yield _closed(case, parts, token.end())
            case = None
    if case:
        yield _closed(case, parts, len(text))


def _closed(case: Case, parts: list[str], end: int) -> Case:
    # Few writers give a file, and the class is then the nearest thing to one.
    case.file = case.file or case.suite
    head = " ".join(filter(None, (case.suite, case.name)))
    case.end, case.text = end, "\n".join([head, *filter(None, map(str.strip, parts))])
    return case
