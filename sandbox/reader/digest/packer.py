"""Spends a digest's bytes: how many items of each section are shown, and how much of each.

Sections come first, each within its rank's part of the budget. Views of the data get the rest.
"""

import math
import re
from collections.abc import Iterable, Sequence, Sized

from policies.base.utf8 import clip, utf8_length
from sandbox.reader.formats.model import Item, Rank, Section, View

# For each rank, a section's part of the budget, and an item's bytes at the usual budget.
_ALLOWANCES = {
    Rank.ASIDE: (0.05, 120),
    Rank.CONTEXT: (0.09, 140),
    Rank.DETAIL: (0.18, 140),
    Rank.MAIN: (0.35, 210),
    Rank.VITAL: (0.5, 300),
}
_USUAL_BUDGET = 2000
_NEVER_CUT = 24
_TOKEN = re.compile(r"[!#-~]+")


def pack(outline: Iterable[Section | View], room: int, budget: int) -> list[str]:
    """The text of each section and view that is shown, in the outline's order."""
    blocks = [each if isinstance(each, View) else _Draft(each, budget) for each in outline]
    drafts = [block for block in blocks if isinstance(block, _Draft)]
    views = len(blocks) - len(drafts)
    reserved = room // 2 if views else 0
    room = _grow(drafts, room - reserved) + reserved
    texts = []
    for block in blocks:
        if isinstance(block, View):
            texts.append(block.write(room // views - 1))
            room, views = room - utf8_length(texts[-1]) - 1, views - 1
        else:
            texts.append(block.text)
    return list(filter(None, texts))


def _grow(drafts: list["_Draft"], room: int) -> int:
    """Adds one item at a time to the section that has used least of its part; gives the rest."""
    growing = sorted(drafts, key=lambda draft: -draft.section.rank)
    while growing:
        draft = min(growing, key=lambda draft: draft.spent / draft.part)
        before = draft.cost
        if not draft.grow(room + before):
            growing.remove(draft)
        room -= draft.cost - before
    return room


class _Draft:
    """A section as far as it is shown. It draws an item only when there may be room for it."""

    def __init__(self, section: Section, budget: int) -> None:
        self.section = section
        self.shown: list[str] = []
        self.text, self.spent, self.cost = "", 0, 0
        part, width = _ALLOWANCES[section.rank]
        self.part = part * budget
        # Slower than the budget, so that a larger one buys more items as well as longer ones.
        scale = math.sqrt(budget / _USUAL_BUDGET)
        self._width = int(width * scale * (0.7 if section.inline else 1))
        self._widest = int(_ALLOWANCES[Rank.VITAL][1] * scale)
        self._budget = budget
        self._items = iter(items := section.items)
        self._total = section.total or (len(items) if isinstance(items, Sized) else 0)

    def grow(self, room: int) -> bool:
        """Shows one more item, unless that passes the section's part or makes it outgrow `room`."""
        if (item := next(self._items, None)) is None:
            return False
        shown = [*self.shown, self._spell(item)]
        text, spent = self._render(shown), self.spent + utf8_length(shown[-1]) + 2
        if utf8_length(text) >= room or (self.shown and spent > self.part):
            return False
        self.shown, self.text, self.spent, self.cost = shown, text, spent, utf8_length(text) + 1
        return True

    def fill(self, room: int) -> "_Draft":
        while self.grow(room):
            pass
        return self

    def _render(self, items: list[str]) -> str:
        label = self.section.label
        if self._total > len(items):
            items = [*items, f"… {self._total - len(items):,} more"]
        if self.section.inline or len(items) == 1:
            return (f"{label}: " if label else "") + ", ".join(items)
        return "\n".join([f"{label}:", *items] if label else items)

    def _spell(self, item: Item) -> str:
        if isinstance(item, Section):
            return _Draft(item, self._budget).fill(self._budget).text
        return self._cut([item] if isinstance(item, str) else item)

    def _cut(self, pieces: Sequence[str]) -> str:
        """The longest pieces are cut first. Half an id, a path or a cursor is of no use."""
        cut, left = list(pieces), self._width
        for done, index in enumerate(sorted(range(len(cut)), key=lambda index: len(cut[index]))):
            if len(cut[index]) > self._widest or not _TOKEN.fullmatch(cut[index]):
                cut[index] = clip(cut[index], max(left // (len(cut) - done), _NEVER_CUT))
            left -= utf8_length(cut[index])
        return "".join(cut)
