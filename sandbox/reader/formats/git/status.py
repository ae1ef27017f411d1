"""`git status`, long or short, and `git diff --name-status`. A record is a change to a file."""

import re
from collections.abc import Iterator, Sequence

from sandbox.reader.formats.groups import Group, in_a_row, show_groups
from sandbox.reader.formats.line_scan import LinePattern, loose_records, sample_lines
from sandbox.reader.formats.model import (
    Claims,
    Document,
    Evidence,
    Fit,
    Identity,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
    View,
)
from sandbox.reader.formats.sections import quotes

_AREAS = {
    "Unmerged paths": "unmerged",
    "Changes to be committed": "staged",
    "Changes not staged for commit": "unstaged",
    "Untracked files": "untracked",
    "Ignored files": "ignored",
}
_HEADING = rf"({'|'.join(_AREAS)}):"
SIGNATURE = LinePattern(_HEADING + "$")
_GROUP = LinePattern(rf"{_HEADING} *+(?>\n++  \(.*+)*+\n*?((?>\n(?:\t| {{8}}).*+)++)")
_LONG = re.compile(
    r"\n(\s++(?:(modified|deleted|renamed|copied|new file|typechange|both \w+|\w+ by \w+): +)?(.+))"
)
_SHORT = LinePattern(r"([MTADRCU][ MTADRCU]| [MTADRC]|\?\?|!!) (\"|\S++(?: -> .*)?$|.*[./]\w*$).*")
_NAMED = LinePattern(r"(?::[\d ]{14}[0-9a-f. ]++)?([MTADRCU])\d{0,3}\t(\S.*)")
_BRANCH = LinePattern(
    r"## \S|On branch |HEAD detached |Your branch |and have \d|You (?:have|are) |No commits yet"
    r"|(?:interactive )?rebase in progress|All conflicts fixed"
)
_FRAMING = re.compile(rf"{_BRANCH.source}|{_HEADING}|  \(|no(?:thing| changes) .*to commit")
_WORDS = {"M": "modified", "T": "typechange", "A": "added", "D": "deleted", "R": "renamed"}
_WORDS |= {"C": "copied", "U": "unmerged", "?": "untracked", "!": "ignored", "new file": "added"}


def recognise(sample: str) -> Fit:
    if _BRANCH.match(sample) and SIGNATURE.first(sample):
        return Fit.CERTAIN
    lines = sample_lines(sample, 40)
    is_listed = max(_SHORT.share(lines), _NAMED.share(lines)) > 0.8
    return Fit.LIKELY if is_listed and re.search(r"/|\.[a-z]", sample[:2000]) else Fit.NONE


def parse(text: str) -> Document:
    changes = [*_long(text)]
    evidence = Evidence.SIGNATURE if changes else Evidence.SHAPE
    changes = changes or max([*_short(text)], [*_named(text)], key=len)
    if not changes:
        raise NotThisFormat
    return Document(
        "git status",
        "changes",
        text,
        changes,
        ("file", "status", "area", "text"),
        lambda _: _outline(text, changes),
        loose_records(text, changes),
        identity=Identity(["file", "area"], "status"),
        claims=Claims(evidence, framing=_FRAMING.match),
    )


def _long(text: str) -> Iterator[Record]:
    for group in _GROUP.scan(text):
        area = _AREAS[group[1]]
        for line in _LONG.finditer(group[2]):
            status = _WORDS.get(line[2], line[2] or area)
            yield _change(group.start(2) + line.start(), line[1], line[3], status, area)


def _short(text: str) -> Iterator[Record]:
    for line in _SHORT.scan(text):
        code = line[1]
        status = "unmerged" if "U" in code or code in ("AA", "DD") else _WORDS[code.strip()[0]]
        sides = "unstaged" if code[0] == " " else "staged" if code[1] == " " else "partly staged"
        area = status if status in _AREAS.values() else sides
        yield _change(line.start(), line[0][1:], line[0][4:], status, area)


def _named(text: str) -> Iterator[Record]:
    for line in _NAMED.scan(text):
        names = line[2].replace("\t", " -> ")
        yield _change(line.start(), line[0][1:], names, _WORDS[line[1]], None)


def _change(start: int, line: str, names: str, status: str, area: str | None) -> Record:
    file = names.rpartition(" -> ")[2].strip().strip('"')
    fields: dict[str, Value] = {"file": file, "status": status, "area": area, "text": line}
    return Record(start, start + len(line), names.rstrip(), fields, line)


def _outline(text: str, changes: Sequence[Record]) -> Iterator[Section | View]:
    yield quotes("Branch", filter(_BRANCH.match, sample_lines(text[:4000], 8)), Rank.MAIN)
    labels: dict[Value, str] = {area: label for label, area in _AREAS.items()}
    names: dict[tuple[Value, Value], list[str]] = {}
    for change in changes:
        names.setdefault((change.fields["area"], change.fields["status"]), []).append(change.title)
    groups = []
    for (area, status), same in names.items():
        label = labels.get(area) or str(area or "changes").capitalize()
        heading = f"{label}{'' if status == area else f', {status}'} ({len(same):,})"
        groups.append(Group(heading, in_a_row(same), is_urgent="unmerged" in (area, status)))
    yield View(lambda room: show_groups(groups, len(groups), room, "groups").text)
