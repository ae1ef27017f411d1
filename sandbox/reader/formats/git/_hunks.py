"""Reads a file's hunks by the counts in their own headers, since anything may follow them."""

import re
from dataclasses import dataclass

from sandbox.reader.formats.line_scan import line_end

_RANGE = r"(\d{1,9})(?:,(\d{1,9}))?"
_UNIFIED = re.compile(rf"\n@@ -{_RANGE} \+{_RANGE} @@.*+((?>\n(?:[-+ \\].*+|(?=\n)))*+)")
_COMBINED = re.compile(r"\n@(@{2,9}) -.*+((?>\n(?:[-+ \\].*+|(?=\n)))*+)")
_NORMAL = re.compile(rf"\n{_RANGE}([acd]){_RANGE} *+(?=\n)((?>\n(?:[<>\\].*+|--- *+(?=\n)))*+)")
_CONFLICT = re.compile(r"\n[+ ]{0,8}\+<{7} ")


@dataclass
class Hunks:
    end: int
    added: int = 0
    removed: int = 0
    conflicts: int = 0
    stated: int = 0
    """Lines of the old and the new file, by the headers."""
    read: int = 0


def read_hunks(text: str, start: int, limit: int) -> Hunks:
    hunks = Hunks(start)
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


def _unified(found: re.Match[str], hunks: Hunks) -> str:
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
    """A line of context counts for both files."""
    return 2 * (body.count("\n") - body.count("\n\\")) - body.count("\n+") - body.count("\n-")


def _normal(found: re.Match[str], hunks: Hunks) -> str:
    old, new = (int(found[n + 1] or found[n]) - int(found[n]) + 1 for n in (1, 4))
    added, removed = found[6].count("\n>"), found[6].count("\n<")
    hunks.added += added
    hunks.removed += removed
    hunks.stated += old * (found[3] != "a") + new * (found[3] != "d")
    hunks.read += added + removed
    return found[6]
