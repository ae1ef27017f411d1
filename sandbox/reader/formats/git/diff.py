"""Diffs, from git or not: unified, combined or normal. A record is a file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sandbox.reader.formats.git.changes import show_changes
from sandbox.reader.formats.git.patterns import COMMIT_HEADER, FILE_HEADER, STAT
from sandbox.reader.formats.line_scan import LinePattern, first_lines, line_end, loose_records
from sandbox.reader.formats.model import (
    Claims,
    Document,
    Evidence,
    Fit,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Total,
    Value,
    View,
)
from sandbox.reader.formats.pointers import pointed_records, telling_words
from sandbox.reader.formats.sections import quotes, tally

SIGNATURE = LinePattern(
    rf"diff --(?:git|cc|combined) .*+(?>\n(?:{FILE_HEADER}).*+){{0,12}}+"
    r"|(?:Index: .*+\n=++ *+\n|diff .*+\n)?--- .*+\n\+\+\+ .*+(?=\n@@ )"
    r"|diff .*+(?=\n\d++(?:,\d++)?[acd]\d)"
)
_UNCOMPARED = LinePattern(
    r"Only in .*: .*|(?:Binary f|F)iles .* differ$|\* Unmerged path .*|Submodule \S++ .*"
)
_COMMIT = re.compile(
    rf"(?:commit|tag) .*+(?>\n++(?:{COMMIT_HEADER}|commit |    ).*+)++|From [0-9a-f]{{40}} (?s:.*)"
)
_FRAMING = re.compile(rf"{STAT}|{_UNCOMPARED.source}|--$|\d+\.\d+\.\d+$|Common subdirectories: ")
_CHANGED_WORDS = re.compile(r"\[-[^\n\[]*-\]|\{\+[^\n{]*\+\}")
_BY_WORDS = "It shows changed words, so added and removed lines are not counted."
_FEW_FILES = 15
_STATUSES = {"new file": "added", "deleted file": "deleted", "rename to": "renamed"}
_STATUSES["copy to"] = "copied"

_RANGE = r"(\d{1,9})(?:,(\d{1,9}))?"
_UNIFIED = re.compile(rf"\n@@ -{_RANGE} \+{_RANGE} @@.*+((?>\n(?:[-+ \\].*+|(?=\n)))*+)")
_COMBINED = re.compile(r"\n@(@{2,9}) -.*+((?>\n(?:[-+ \\].*+|(?=\n)))*+)")
_NORMAL = re.compile(rf"\n{_RANGE}([acd]){_RANGE} *+(?=\n)((?>\n(?:[<>\\].*+|--- *+(?=\n)))*+)")
_CONFLICT = re.compile(r"\n[+ ]{0,8}\+<{7} ")


@dataclass
class _Hunks:
    end: int
    added: int = 0
    removed: int = 0
    conflicts: int = 0
    stated: int = 0
    """Lines of the old and the new file, by the headers."""
    read: int = 0


def recognise(sample: str) -> Fit:
    first = SIGNATURE.first(sample)
    if first is None:
        return Fit.NONE
    before = sample[: first.start()]
    if before.count("\n") < 4 or re.match(r"(?:commit|From) [0-9a-f]{7}", before):
        return Fit.CERTAIN
    rest = sample[first.start() :].split("\n")
    changed = sum(line.startswith(("+", "-", " ", "@@", "diff ")) for line in rest)
    return Fit.POSSIBLE if changed > 0.75 * sample.count("\n") else Fit.NONE


def parse(text: str) -> Document:
    found = list(_patches(text))
    if not found or len(re.findall(r"(?m)^(?:commit|From) [0-9a-f]{40}", text)) > 1:
        raise NotThisFormat  # several commits are a log, whose patches touch a file many times
    files, hunks = [file for file, _ in found], [each for _, each in found]
    preamble, rest = text[: files[0].start], loose_records(text, files)
    commit = _COMMIT.match(preamble)
    stated, read = sum(each.stated for each in hunks), sum(each.read for each in hunks)
    claims = Claims(
        Evidence.SIGNATURE,
        [commit.span()] if commit else (),
        _FRAMING.match,
        [Total("old and new lines in hunks", stated, read)] if stated else (),
        doubts=[_BY_WORDS] if any(file.fields["added"] is None for file in files) else [],
    )

    def outline(hints: Sequence[str]) -> Iterator[Section | View]:
        conflicts = [(file.title, f" {each.conflicts}") for file, each in found if each.conflicts]
        yield Section(
            "In conflict, with the places still marked", conflicts, Rank.VITAL, inline=True
        )
        yield Section("Commit", first_lines(commit[0]) if commit else [], Rank.DETAIL)
        added, removed = sum(each.added for each in hunks), sum(each.removed for each in hunks)
        yield Section("Lines", [f"+{added}", f"-{removed}"], Rank.VITAL, inline=True)
        if len(files) > _FEW_FILES:
            yield tally("Status", Counter(file.fields["status"] for file in files))
        words = telling_words(hints, "diff --git")  # which every file has
        pointed = pointed_records(text, [file.start for file in files], words)
        yield View(partial(show_changes, files, pointed))
        named = _UNCOMPARED.findall("\n".join(str(record.text) for record in rest))
        yield quotes("Differ too, with no row", named, Rank.MAIN)

    columns = ("file", "status", "added", "removed", "text")
    return Document("diff", "files", text, files, columns, outline, rest, claims=claims)


def _patches(text: str) -> Iterator[tuple[Record, _Hunks]]:
    heads = [(head.start(), head.end() - 1) for head in SIGNATURE.scan(text)]
    for (start, end), (limit, _) in zip(heads, [*heads[1:], (len(text), 0)], strict=False):
        hunks = _read_hunks(text, end, limit)
        is_by_words = hunks.stated != hunks.read and _CHANGED_WORDS.search(text, end, limit)
        if is_by_words:
            hunks = _Hunks(limit)
        file = _read(start, text[start:end], text[start : hunks.end].rstrip("\n"), hunks)
        if is_by_words:
            file.fields.update(added=None, removed=None)
        yield file, hunks


def _read(start: int, header: str, patch: str, hunks: _Hunks) -> Record:
    old, new = _name(header, "--- ", "from"), _name(header, "+++ ", "to")
    status = next((word for mark, word in _STATUSES.items() if f"\n{mark} " in header), "modified")
    if status == "modified" and bool(old) != bool(new):
        status = "added" if new else "deleted"
    # Until a merge is committed, the result has no hash.
    if header.startswith("diff --c") and re.search(r"\nindex \S+\.\.0+\b", header):
        status = "unmerged"
    file = new or old or _name_in_command(header)
    fields: dict[str, Value] = {"file": file, "status": status}
    fields.update(added=hunks.added, removed=hunks.removed, text=patch)
    title = f"{old} → {file}" if status in ("renamed", "copied") else file
    return Record(start, start + len(patch), title, fields, patch)


def _name(header: str, mark: str, side: str) -> str | None:
    if renamed := re.search(f"^(?:rename|copy) {side} (.+)", header, re.M):
        return _unquoted(renamed[1].rstrip())
    found = re.search(rf"^{re.escape(mark)}([^\t\n]+)", header, re.M)
    name = _unquoted(found[1].rstrip()) if found else "/dev/null"
    if name == "/dev/null":
        return None
    # Without git's prefixes on both sides, `a/` is a real folder.
    prefixed = not re.search(r'^--- "?b/|^\+\+\+ "?a/', header, re.M)
    return name[2:] if prefixed and name.startswith(("a/", "b/")) else name


def _name_in_command(header: str) -> str:
    """For a binary or empty file, whose name stands only in `diff --git a/NAME b/NAME`."""
    command = header.partition("\n")[0].rstrip()
    if not command.startswith(("diff --git ", "diff --c")):
        return command.rsplit(' "' if command.endswith('"') else " ", 1)[-1].rstrip('"')
    names = command.split(" ", 2)[-1]
    second = names[len(names) // 2 + 1 :] if header.startswith("diff --git") else names
    return _unquoted(second).removeprefix("b/")


def _unquoted(name: str) -> str:
    """Decodes a name that git wrote as a C string of its UTF-8 bytes."""
    if not (name.startswith('"') and name.endswith('"')):
        return name
    try:
        return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()
    except UnicodeError:
        return name


def _read_hunks(text: str, start: int, limit: int) -> _Hunks:
    """Reads a file's hunks by the counts in their headers, since anything may follow them."""
    hunks = _Hunks(start)
    while True:
        if found := _UNIFIED.match(text, hunks.end, limit):
            body = _unified(found, hunks)
        elif found := _COMBINED.match(text, hunks.end, limit):
            body = found[2].rstrip("\n")
            marks = [line[: len(found[1])] for line in body.split("\n")]
            hunks.added += sum("+" in mark for mark in marks)
            hunks.removed += sum("-" in mark for mark in marks)
        elif found := _NORMAL.match(text, hunks.end, limit):
            body = _normal(found, hunks)
        else:
            return hunks
        hunks.conflicts += len(_CONFLICT.findall(body))
        hunks.end = found.start(found.lastindex or 0) + len(body)


def _unified(found: re.Match[str], hunks: _Hunks) -> str:
    old, new, body = int(found[2] or 1), int(found[4] or 1), found[5]
    if _sides(body) > old + new:
        end, left = 0, old + new
        while end < len(body) and (left > 0 or body.startswith("\\", end + 1)):
            left -= {"+": 1, "-": 1, "\\": 0}.get(body[end + 1 : end + 2], 2)
            end = line_end(body, end + 1)
        body = body[:end]
    hunks.added += body.count("\n+")
    hunks.removed += body.count("\n-")
    hunks.stated += old + new
    hunks.read += _sides(body)
    return body


def _sides(body: str) -> int:
    """The lines of the old and the new file together. Context counts for both."""
    return 2 * (body.count("\n") - body.count("\n\\")) - body.count("\n+") - body.count("\n-")


def _normal(found: re.Match[str], hunks: _Hunks) -> str:
    old, new = (int(found[n + 1] or found[n]) - int(found[n]) + 1 for n in (1, 4))
    added, removed = found[6].count("\n>"), found[6].count("\n<")
    hunks.added += added
    hunks.removed += removed
    hunks.stated += {"a": new, "d": old, "c": old + new}[found[3]]  # add, delete, change
    hunks.read += added + removed
    return found[6]
