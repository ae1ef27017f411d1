"""Shows findings with their places, rules and messages, errors first, and little said twice."""

from collections import Counter
from collections.abc import Iterator, Sequence

from policies.base.utf8 import clip, utf8_length
from sandbox.reader.formats.groups import Group, Shown, show_groups, show_list
from sandbox.reader.formats.model import Record, Value
from sandbox.reader.formats.sections import common_folder, quote

ERRORS = ("error", "fatal error", "fatal")

_WIDTH = 200
_FILES_SHARE = 0.12
_SHORTEST_FOLDER = 12


def show_findings(findings: Sequence[Record], room: int) -> str:
    """By rule, unless only a list by file holds them all. A part is followed by counts by file."""
    files = Counter(str(finding.fields["file"] or "") for finding in findings)
    folder = common_folder(list(files))
    folder = folder if len(folder) >= _SHORTEST_FOLDER else ""
    lead = f"Under {quote(folder, _WIDTH)}:\n" if folder else ""
    left = room - utf8_length(lead)
    ordered = sorted(findings, key=_urgency)
    for arrange in (_by_rule, _by_file):
        if (shown := arrange(ordered, folder, left)).is_whole:
            return clip(lead + shown.text, room)
    counts = (f"{file[len(folder) :]} {count}" for file, count in files.most_common())
    by_file = show_list(f"Findings by file ({len(files):,})", counts, int(left * _FILES_SHARE))
    shown = _by_rule(ordered, folder, left - utf8_length(by_file) - 1)
    return clip(f"{lead}{shown.text}\n{by_file}", room)


def _is_error(finding: Record) -> bool:
    return finding.fields["level"] in ERRORS


def _urgency(finding: Record) -> tuple[bool, bool]:
    return not _is_error(finding), finding.fields["level"] != "warning"


def _rule(finding: Record) -> str:
    return " ".join(str(finding.fields[name]) for name in ("level", "code") if finding.fields[name])


def _message(finding: Record) -> str:
    return quote(str(finding.fields["message"]), _WIDTH)


def _file(finding: Record, folder: str) -> str:
    return str(finding.fields["file"] or "line")[len(folder) :]


def _by_rule(findings: Sequence[Record], folder: str, room: int) -> Shown:
    rules: dict[tuple[Value, Value], list[Record]] = {}
    for finding in findings:
        rules.setdefault((finding.fields["level"], finding.fields["code"]), []).append(finding)
    groups = (
        Group(
            f"{_rule(same[0]) or 'Others'} ({len(same):,})",
            _messages(same, folder),
            _is_error(same[0]),
        )
        for same in sorted(rules.values(), key=lambda same: (_urgency(same[0]), -len(same)))
    )
    return show_groups(groups, len(rules), room, "rules")


def _messages(findings: Sequence[Record], folder: str) -> Iterator[str]:
    """Each message once, the rarest first, with its places: `No docstring @ a.py:3,9 b.py:4`."""
    alike: dict[Value, list[Record]] = {}
    for finding in findings:
        alike.setdefault(finding.fields["message"], []).append(finding)
    for same in sorted(alike.values(), key=len):
        opening, previous = f"\n {_message(same[0])} @", None
        for finding in same:
            file, line = _file(finding, folder), finding.fields["line"]
            yield f",{line}" if file == previous else f"{opening} {file}:{line}"
            opening, previous = "", file


def _by_file(findings: Sequence[Record], folder: str, room: int) -> Shown:
    files: dict[Value, list[Record]] = {}
    for finding in findings:
        files.setdefault(finding.fields["file"], []).append(finding)
    groups = (Group(_file(same[0], folder), map(_in_file, same)) for same in files.values())
    return show_groups(groups, len(files), room, "files")


def _in_file(finding: Record) -> str:
    return " ".join(
        filter(None, (f"\n {finding.fields['line']}", _rule(finding), _message(finding)))
    )
