"""Shows what a diff changes: its files, the definitions that it touches, and the lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import NamedTuple

from policies.base.utf8 import GAP, clip
from sandbox.reader.formats.groups import Group, fits, show_groups
from sandbox.reader.formats.model import Record

_GENERATED = re.compile(
    r"(?:[.-]lock(?:\.\w+|b)?|go\.sum|\.min\.\w+|\.map|\.snap|\.pb\.\w+|_pb2\.pyi?|\.svg)$"
    r"|(?:^|/)(?:dist|vendor|node_modules)/|[/._]generated[/._]"
)
_HUNK = re.compile(r"@@+ -.*?\+(\d{1,9})\S* @@+ ?(.*)|\d+(?:,\d+)?[acd](\d{1,9})")
_DEFINITION = re.compile(
    r"\s*+(?>(?:export|default|async|pub(?:\(\w+\))?|public|private|static|abstract) )*+"
    r"(?:def|class|func(?: \([^)]*+\))?|fn|function|struct|enum|interface|impl|trait|module)"
    r" ([\w.$]++)"
    r"|(?:export )?(?:const|type) (\w++)|\[++([\w.-]++)\]++$"
    r"|(?!(?:try|else|finally|public|protected|private):)([\w-]++):$"
    r"|(?=\w)(?>[\w:<>]++[ *&]++)++([\w:]++)\([^;]*$"
)
_MODES = re.compile(r"\nold mode (\d++)\nnew mode (\d++)")
_BINARY = re.compile(r"\n(?:Binary files |GIT binary patch)")
_HEADING = re.compile(r"#{1,6} (.+)")
_PROSE = (".md", ".mdx", ".rst", ".txt")
_WIDTH = 160
_LINES_A_SIDE = 4
_HEADINGS_SHARE = 0.65
_SCOPES_NAMED = (12, 6, 3, 1)
_PATCH_READ, _HEADER_READ = 100_000, 2000


class _Change(NamedTuple):
    """Changed lines with no context between them."""

    line: int
    """Where they are in the new file."""
    scopes: list[str]
    """The definitions or sections that they are in."""
    lines: list[str]


class _Scopes:
    """The definitions that are open at a line of one side of a hunk, told by indentation."""

    def __init__(self, header: str, is_prose: bool) -> None:
        self._is_prose = is_prose
        self._open = [(0, _defined(header, is_prose))]

    def enter(self, code: str) -> str:
        """Moves on to the next line, and returns the innermost definition that it is in."""
        name, words = _defined(code, self._is_prose), code.lstrip()
        indent = len(code[: len(code) - len(words)].expandtabs())
        if self._is_prose:
            around = self._open[-1:]
        elif not words or words.startswith((")", "]", "{", "}")):
            # A bracket at a definition's own margin is still a part of it.
            around = [scope for scope in self._open if not words or scope[0] <= indent]
        else:
            around = [scope for scope in self._open if scope[0] < indent]
        if name:
            around.append((indent, name))
        if name or not words.startswith(("#", "//")):  # A comment at the margin closes nothing.
            self._open = around
        return around[-1][1] if around else ""


def show_changes(files: Sequence[Record], pointed: Iterable[int], room: int) -> str:
    """Files come in the diff's order, but those pointed to are first and generated ones last."""
    first = set(pointed)
    has_room = fits(map(_heading, files), room * _HEADINGS_SHARE)

    def place(index: int) -> tuple[bool, bool, int]:
        fields = files[index].fields
        size = int(fields["added"] or 0) + int(fields["removed"] or 0)
        return index not in first, _is_generated(files[index]), 0 if has_room else -size

    ordered = [files[index] for index in sorted(range(len(files)), key=place)]
    if not has_room:
        return show_groups(map(Group, map(_heading, ordered)), len(files), room, "files").text
    headings: Iterable[str] = map(_heading, ordered)
    in_full = (line for file in files if _is_written(file) for line in _spelled(file, None))
    most = None if fits(chain(map(_heading, files), in_full), room * 0.9) else _LINES_A_SIDE
    if most:
        headings = _headings_with_scopes(ordered, room * _HEADINGS_SHARE)
    groups = (
        Group(
            heading, _spelled(file, most if _is_written(file) else _LINES_A_SIDE), _is_written(file)
        )
        for file, heading in zip(ordered, headings, strict=True)
    )
    return show_groups(groups, len(files), room, "files").text


def _is_written(file: Record) -> bool:
    """Whether a person wrote its changes, so that they are worth the room."""
    return not _is_generated(file) and file.fields["status"] != "deleted"


def _is_generated(file: Record) -> bool:
    return bool(_GENERATED.search(str(file.fields["file"])))


def _heading(file: Record) -> str:
    added, removed, status = (file.fields[name] for name in ("added", "removed", "status"))
    header = str(file.text)[:_HEADER_READ].partition("\n@@")[0]
    facts = [clip(file.title, 300)]
    if added or removed:
        facts.append(f"+{added} -{removed}")
    if status != "modified":
        facts.append(str(status))
    if modes := _MODES.search(header):
        facts.append(f"mode {modes[1]} → {modes[2]}")
    if _BINARY.search(header):
        facts.append("binary")
    return " ".join(facts)


def _headings_with_scopes(files: Sequence[Record], room: float) -> list[str]:
    touched = [
        list(dict.fromkeys(scope for change in _changes(file) for scope in change.scopes))
        if not _is_generated(file)
        else []
        for file in files
    ]
    for most in _SCOPES_NAMED:
        headings = []
        for file, scopes in zip(files, touched, strict=True):
            names = [*scopes[:most], f"{len(scopes) - most} more"] if scopes[most:] else scopes
            headings.append(_heading(file) + (f" in {', '.join(names)}" if names else ""))
        if fits(headings, room):
            return headings
    return list(map(_heading, files))


def _spelled(file: Record, most: int | None) -> Iterator[str]:
    """Each change with its first lines of each side. What was added beyond those follows singly."""
    for change in _changes(file):
        lines = [" ".join([f"\n@{change.line}", *change.scopes[:1]])]
        later: list[str] = []
        for _, side in groupby(change.lines, key=lambda line: line[0]):
            if later:
                lines.append(f"{GAP} {len(later):,} lines" if later[1:] else later[0])
            shown = (clip(line, _WIDTH) for line in side)
            lines += islice(shown, most)
            later = list(shown)
        yield "\n".join(lines)
        yield from (f"\n{line}" for line in later)
    if len(str(file.text)) > _PATCH_READ:
        yield f"\n{GAP}"


def _changes(file: Record) -> Iterator[_Change]:
    is_prose = str(file.fields["file"]).endswith(_PROSE)
    number, change, width = None, None, 1
    old = new = _Scopes("", is_prose)
    for line in str(file.text)[:_PATCH_READ].split("\n"):
        hunk = _HUNK.match(line[:400])
        marks, code = line[:width], line[width:400]
        is_changed = number is not None and not hunk and bool(marks.strip(" \\"))
        if change and not is_changed and not line.startswith("\\"):
            yield change
            change = None
        if hunk:
            number = int(hunk[1] or hunk[3])
            old, new = _Scopes(hunk[2] or "", is_prose), _Scopes(hunk[2] or "", is_prose)
            width = max(len(line) - len(line.lstrip("@")) - 1, 1)  # a mark for each parent
        elif number is not None and not line.startswith("\\"):
            is_removed = "-" in marks or marks == "<"
            if marks in ("<", ">"):
                code = code[1:]  # A normal diff puts a space after its mark.
            if not is_changed:
                old.enter(code)
            scope = (old if is_removed else new).enter(code)
            if is_changed:
                change = change or _Change(number, [], [])
                change.lines.append(line)
                if scope and code.strip() and scope not in change.scopes[-1:]:
                    change.scopes.append(scope)
            if not is_removed:
                number += 1
    if change:
        yield change


def _defined(line: str, is_prose: bool) -> str:
    """The name of what the line defines or heads, if anything."""
    found = (_HEADING if is_prose else _DEFINITION).match(line)
    return clip(found[found.lastindex or 0], 50) if found else ""
