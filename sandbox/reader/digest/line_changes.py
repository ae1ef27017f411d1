"""The lines in which two nearly equal texts differ.

difflib is quadratic on repetitive text, so this is a patience diff: lines that occur once on
each side pin the two together, and whatever differs between two pins is a change.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from policies.base.utf8 import GAP
from sandbox.reader.formats.model import Pieces, Rank, Section

MOST_CHANGED = 0.3
"""The share of the two texts that may differ while they still count as nearly the same."""
MOST_COMPARED, MOST_PARTS = 2_000_000, 40_000
"""Characters and lines from the first difference to the last. They bound a call's time."""

_MOST_LISTED = 2000
_LONG_LINE, _CONTEXT = 1000, 20_000
# A long line is usually JSON: it is compared item by item, or else field by field.
_JOINTS = (
    re.compile(r"(?<=[}\]],)(?= ?[{\[])"),
    re.compile(r"(?<=,)(?= ?[\"'])|(?<=\\n)|(?<=>)(?=<)"),
)


class _Change(NamedTuple):
    old: str
    new: str
    line: int
    """In the new text."""


def line_changes(before: str, after: str) -> Section | None:
    """None when the texts are not nearly the same, or differ over too long a stretch to tell."""
    if before == after:
        return Section("Changes", ["none, the same as the previous result"], Rank.VITAL)
    start, tail = _shared_ends(before, after)
    old, new = before[start : len(before) - tail], after[start : len(after) - tail]
    if max(len(old), len(new)) > MOST_COMPARED:
        return None
    old_parts, new_parts = _parts(old), _parts(new)
    if max(len(old_parts), len(new_parts)) > MOST_PARTS:
        return None
    found = list(_compare(old_parts, new_parts, after.count("\n", 0, start) + 1))
    if sum(map(_extent, found)) > MOST_CHANGED * (len(before) + len(after)):
        return None
    added, removed = sum(bool(c.new) for c in found), sum(bool(c.old) for c in found)
    many_lines = "\n" in after.rstrip("\n")
    label = f"Changes from the previous result (+{added} -{removed}{' lines' * many_lines})"
    items = [_describe(c, many_lines) for c in _ranked(found, set(map(_shape, old_parts)))]
    return Section(label, items or ["only white space"], Rank.MAIN, total=len(found))


def _shared_start(one: str, other: str) -> int:
    """Halves its step at each mismatch, so that C does the comparing."""
    length, step, limit = 0, 1 << 16, min(len(one), len(other))
    while step and length < limit:
        if one[length : length + step] == other[length : length + step]:
            length += step
        else:
            step //= 2
    return min(length, limit)


def _shared_ends(before: str, after: str) -> tuple[int, int]:
    """What can be left out at each end: whole lines, or all but some context of a long one."""
    start = _shared_start(before, after)
    start = max(after.rfind("\n", 0, start) + 1, start - _CONTEXT)
    tail = _shared_start(before[start:][::-1], after[start:][::-1])
    line_end = after.find("\n", len(after) - tail, len(after) - tail + _CONTEXT)
    return start, len(after) - line_end - 1 if line_end >= 0 else max(0, tail - _CONTEXT)


def _parts(text: str) -> list[str]:
    parts = re.findall(r".*\n|.+", text)
    for joint in _JOINTS:
        limit = _LONG_LINE if joint is _JOINTS[0] else 20 * _LONG_LINE
        parts = [
            bit for part in parts for bit in (joint.split(part) if len(part) > limit else [part])
        ]
    return parts


def _pins(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest run, in the same order on both sides, of parts that each side has once."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {part: index for index, part in enumerate(old) if old_counts[part] == 1}
    pairs = [(places[p], i) for i, p in enumerate(new) if p in places and new_counts[p] == 1]
    ends: list[int] = []
    lengths = []
    for place, _ in pairs:
        lengths.append(length := bisect(ends, place))
        ends[length : length + 1] = [place]
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(run):
            run.append(pair)
    return run[::-1]


def _compare(old: Sequence[str], new: Sequence[str], first_line: int) -> Iterator[_Change]:
    lines = list(accumulate((part.endswith("\n") for part in new), initial=first_line))
    i = j = 0
    for old_pin, new_pin in [*_pins(old, new), (len(old), len(new))]:
        old_end, new_end = old_pin, new_pin
        while i < old_end and j < new_end and old[i] == new[j]:
            i, j = i + 1, j + 1
        while i < old_end and j < new_end and old[old_end - 1] == new[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
        for k, (was, now) in enumerate(zip_longest(old[i:old_end], new[j:new_end], fillvalue="")):
            if was != now:
                yield _Change(was, now, lines[min(j + k, new_end)])
        i, j = old_pin + 1, new_pin + 1


def _extent(change: _Change) -> int:
    """The characters that differ. Two short lines differ whole, however alike they look."""
    total = len(change.old) + len(change.new)
    if min(len(change.old), len(change.new)) < _LONG_LINE:
        return total
    start = _shared_start(change.old, change.new)
    return total - 2 * (start + _shared_start(change.old[start:][::-1], change.new[start:][::-1]))


def _shape(part: str) -> str:
    return re.sub(r"\d+", "", part[:200]).strip()


def _ranked(found: Sequence[_Change], familiar: set[str]) -> Iterable[_Change]:
    """Each text once. New words lead, then new numbers, then more of the text's scaffolding."""

    def dullness(change: _Change) -> tuple[bool, bool]:
        shape = _shape(change.new)
        return not change.old and shape in familiar, shape == _shape(change.old)

    telling = (c for c in found[:_MOST_LISTED] if c.old.strip() != c.new.strip())
    return sorted({change[:2]: change for change in telling}.values(), key=dullness)


def _describe(change: _Change, numbered: bool) -> Pieces:
    old, new = change.old.strip(), change.new.strip()
    place = f"{change.line}: " * numbered
    if not old or not new:
        return place, "added " if new else "removed ", new or old
    if (same := _shared_start(old, new)) < 70:
        return place, old, " → ", new
    # The start of a long item usually says which one it is.
    return place, new[:40], GAP + old[same - 25 :], " → ", GAP + new[same - 25 :]
