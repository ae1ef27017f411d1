"""Shares a view's room among groups of items, such as a search's matches by file."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from policies.base.utf8 import GAP, clip, utf8_length

_HEADINGS_SHARE = 0.7
_CUT = f" {GAP}"


class Group(NamedTuple):
    """A heading, which says once what the items have in common."""

    heading: str
    items: Iterable[str] = ()
    """Each begins with what parts it from the last. They are read as far as they are shown."""
    is_urgent: bool = False
    """Whether it is shown in full before any other group has its second item."""


class Shown(NamedTuple):
    text: str
    is_whole: bool


def show_groups(groups: Iterable[Group], count: int, room: int, noun: str) -> Shown:
    """The headings, then an item of each group in turn, in at most `room` bytes.

    A group that is cut ends in a gap mark. Of the `count` groups, those left out are counted.
    """
    drafts: list[_Draft] = []
    left = room - utf8_length(f"\n{GAP} {count:,} more {noun}")
    kept_for_items = room * (1 - _HEADINGS_SHARE)
    has_items = False
    for group in groups:
        draft = _Draft(group)
        has_items = has_items or not draft.is_whole
        cost = utf8_length(group.heading + _CUT) + 1
        if left - cost < (kept_for_items if has_items and drafts else 0):
            break
        drafts.append(draft)
        left -= cost
    urgent = [draft for draft in drafts if draft.is_urgent]
    for draft in (*urgent, *(draft for draft in drafts if not draft.is_urgent)):
        left -= draft.grow(left)
    left = _take_turns(urgent, left)
    _take_turns(drafts, left)
    lines = [draft.text() for draft in drafts]
    if missing := count - len(drafts):
        lines.append(f"{GAP} {missing:,} more {noun}" if missing > 1 else f"{GAP} 1 more")
    is_whole = len(drafts) == count and all(draft.is_whole for draft in drafts)
    return Shown(clip("\n".join(lines), room), is_whole)


def show_list(heading: str, names: Iterable[str], room: int) -> str:
    """One line of as many names as fit."""
    group = Group(heading, in_a_row(names))
    shown = show_groups([group], 1, room, "").text
    return shown if shown.startswith(f"{heading}:") else ""


def in_a_row(names: Iterable[str]) -> Iterable[str]:
    """The names as a group's items, on the line of its heading."""
    return (f", {name}" if index else f": {name}" for index, name in enumerate(names))


def fits(lines: Iterable[str], room: float) -> bool:
    """Whether the lines take at most `room` bytes. They are read no further than that."""
    for line in lines:
        room -= utf8_length(line) + 1
        if room < 0:
            return False
    return True


class _Draft:
    """A group as far as it is shown."""

    def __init__(self, group: Group) -> None:
        self.is_urgent = group.is_urgent
        self._shown = [group.heading]
        self._items = iter(group.items)
        self._next = next(self._items, None)

    @property
    def is_whole(self) -> bool:
        return self._next is None

    def grow(self, room: int) -> int:
        """Shows the next item if it fits, and returns the bytes that this took."""
        if self._next is None or (cost := utf8_length(self._next)) > room:
            return 0
        self._shown.append(self._next)
        self._next = next(self._items, None)
        return cost

    def text(self) -> str:
        if self._next is None:
            return "".join(self._shown)
        is_by_lines = len(self._shown) > 1 and self._next.startswith("\n")
        return "".join(self._shown) + (f"\n{GAP}" if is_by_lines else _CUT)


def _take_turns(drafts: Sequence[_Draft], room: int) -> int:
    """Grows each draft in turn until none can, and returns the room that is left."""
    while drafts:
        growing = []
        for draft in drafts:
            if cost := draft.grow(room):
                room -= cost
                growing.append(draft)
        drafts = growing
    return room
