"""Shows the failures of a run: every one by name, then its place and cause, then its report."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby, takewhile
from typing import NamedTuple

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.formats.excerpt import excerpt
from sandbox.reader.formats.groups import Group, fits, in_a_row, show_groups
from sandbox.reader.formats.sections import quote
from sandbox.reader.formats.stack_traces import Frame, is_library_frame
from sandbox.reader.formats.test_runs.case import REPORT_READ, UNKNOWN, Case

_MOST_EXPLAINED = 2000
_CAUSE_WIDTHS = (400, 160)
_NAMES_SHARE = 0.7
_LEAST_REPORT, _LONGEST_REPORT = 500, 1500


class _Failure(NamedTuple):
    case: Case
    name: str
    """With its suite, as the runner knows it."""
    places: list[Frame]
    cause: str

    @property
    def own_line(self) -> int | None:
        """The line in the test's own file."""
        is_own = self.places and self.places[0].is_in(self.case.file)
        return self.places[0].line if is_own else None

    def heading(self, joint: str) -> str:
        """The test and where it failed. A file that both have is named once."""
        file, others = self.case.file, self.places
        if self.own_line:
            named, others = f"{file}:{self.own_line} {self.name}", others[1:]
        elif file and file not in (self.case.name, self.case.suite):
            named = f"{quote(file, 200)}{joint}{self.name}"
        else:
            named = self.name
        return named + "".join(f" at {place}" for place in others)

    def line(self, joint: str, width: int) -> str:
        return self.heading(joint) + (f": {quote(self.cause, width)}" if self.cause else "")


def show_failures(text: str, cases: Sequence[Case], joint: str, room: int) -> str:
    """`joint` stands between file, suite and name in the runner's ids."""
    failures = [_explain(text, case, joint) for case in cases[:_MOST_EXPLAINED]]
    for width in _CAUSE_WIDTHS:
        lines = ["Failed:", *(failure.line(joint, width) for failure in failures)]
        if fits(lines, room):
            listed = "\n".join(lines)
            return "\n".join([listed, *_reports(text, failures, room - utf8_length(listed))])
    groups = list(_by_cause(failures))
    shown = show_groups(groups, len(groups), room, "causes")
    if shown.is_whole and len(failures) == len(cases):
        return shown.text
    groups = list(_by_file(failures, cases, joint))
    names = show_groups(groups, len(groups), int(room * _NAMES_SHARE), "files").text
    causes = _causes(failures, len(cases), joint, room - utf8_length(names) - 1)
    return f"{names}\n{causes}" if causes else names


def describe(text: str, case: Case, joint: str) -> str:
    """One test in a line, with what is known of why it did not pass."""
    return _explain(text, case, joint).line(joint, _CAUSE_WIDTHS[0])


def _explain(text: str, case: Case, joint: str) -> _Failure:
    places = case.places(text)
    cause = case.cause(text) if case.outcome != UNKNOWN or case.reason else ""
    cause = cause.removeprefix(f"{places[0]}: ") if places else cause
    return _Failure(case, _name(case, joint), places, cause)


def _name(case: Case, joint: str) -> str:
    suite = case.suite.replace(".", joint) if case.suite and joint == "::" else case.suite
    return quote(f"{suite}{joint}{case.name}" if suite and suite != case.name else case.name, 200)


def _same_causes(failures: Sequence[_Failure]) -> list[list[_Failure]]:
    alike: dict[str, list[_Failure]] = {}
    for failure in failures:
        alike.setdefault(failure.cause, []).append(failure)
    return sorted(alike.values(), key=len, reverse=True)


def _by_cause(failures: Sequence[_Failure]) -> Iterator[Group]:
    for same in _same_causes(failures):
        items: list[str] = []
        for file, neighbours in groupby(same, key=lambda failure: failure.case.file):
            first, *rest = in_a_row(map(_name_and_line, neighbours))
            items += f"\n  {quote(file, 200)}{first}" if file else f"\n  {first[2:]}", *rest
        cause = quote(same[0].cause, _CAUSE_WIDTHS[-1])
        yield Group(f"Failed ({len(same)}) with {cause}" if cause else "Failed", items)


def _by_file(failures: Sequence[_Failure], cases: Sequence[Case], joint: str) -> Iterator[Group]:
    later = (_name(case, joint) for case in cases[len(failures) :])
    files: dict[str | None, list[str]] = {}
    for case, name in zip(cases, chain(map(_name_and_line, failures), later), strict=True):
        files.setdefault(case.file, []).append(name)
    for file, names in files.items():
        where = f" in {quote(file, 200)}" if file else ""
        yield Group(f"Failed{where} ({len(names):,})", in_a_row(names))


def _name_and_line(failure: _Failure) -> str:
    if failure.own_line:
        return f"{failure.name} (line {failure.own_line})"
    return failure.name + "".join(f" ({place})" for place in failure.places[:1])


def _causes(failures: Sequence[_Failure], count: int, joint: str, room: int) -> str:
    alike = [same for same in _same_causes(failures) if same[0].cause]
    lines = (
        f"\n{len(same)}× {quote(same[0].cause, _CAUSE_WIDTHS[-1])} {GAP} in "
        + ("" if len(same) == 1 else "e.g. ")
        + same[0].heading(joint)
        for same in alike
    )
    basis = f" of the first {len(failures):,}" if len(failures) < count else ""
    heading = f"Causes{basis} ({len(alike):,}):"
    return show_groups([Group(heading, lines)], 1, room, "").text if alike else ""


def _reports(text: str, failures: Sequence[_Failure], room: int) -> Iterator[str]:
    """The report of one failure for each cause, as far as there is room."""
    examples = [same[0] for same in _same_causes(failures)]
    for done, failure in enumerate(examples):
        share = min(max(room // (len(examples) - done), _LEAST_REPORT), _LONGEST_REPORT)
        if share > room:
            return
        heading = f"Report of {quote(failure.case.name, 120)}:"
        if lines := _around_cause(text, failure, share - utf8_length(heading) - 2):
            yield f"{heading}\n{lines}"
            room -= utf8_length(heading + lines) + 2


def _around_cause(text: str, failure: _Failure, room: int) -> str:
    """The lines of a report that are nearest to its cause, if they add to that."""
    report = (failure.case.text or text[slice(*failure.case.report)])[:REPORT_READ]
    lines = [line.rstrip() for line in report.split("\n")[1:] if line.strip(" -=")]
    if len(lines) < 3:
        return ""
    opening = failure.cause[:24]
    centre = next((index for index, line in enumerate(lines) if opening in line), 0)
    own = takewhile(lambda line: line != "stack backtrace:", lines)
    telling = (index for index, line in enumerate(own) if not is_library_frame(line))
    wanted = sorted(telling, key=lambda index: abs(index - centre))
    return excerpt(len(lines), lambda index: clip(lines[index], 200), wanted, room, "lines")
