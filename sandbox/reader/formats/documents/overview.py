"""A document made small: its opening, its headings, the sections that the call points to, and
with the room that is left, the first sentences of every section.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.formats.documents.passages import closing_lines, condense, fair_shares, shorten
from sandbox.reader.formats.excerpt import excerpt
from sandbox.reader.formats.pointers import pointed_offsets

_GAP_BYTES = 22
"""For the line that counts the sections left out."""
_CUT_BYTES = utf8_length(f" {GAP}\n")
_SENTENCE = 130
_QUOTE = 450
_LONGEST_HEADING = 240
_MOST_POINTED = 4
_FEW_HEADINGS = 12
_ENDING_SHARE = 12
_ENDS = "\nEnds: "


class Part(NamedTuple):
    """A section without those under it. The offsets are those of its body."""

    heading: str
    """As it is shown. Empty for what precedes the first."""
    level: int
    start: int
    end: int
    is_menu: bool = False


def overview(
    text: str, parts: Sequence[Part], words: Sequence[str], room: int, vital: Sequence[int] = ()
) -> str:
    """At most `room` bytes, in the text's order. What stands at the `vital` offsets comes first."""
    plan = _Plan(text, parts, room)
    plan.add_spots(vital, room // 4)
    plan.add_named(words, plan.left // 2)
    plan.add_spots(pointed_offsets(text, words), plan.left // 4)
    plan.add_opening(plan.left // 4)
    plan.add_headings()
    plan.add_first_sentences()
    return plan.write()


def overview_with_ending(
    text: str, parts: Sequence[Part], words: Sequence[str], room: int, vital: Sequence[int] = ()
) -> str:
    """The overview, and the text's closing lines if it lacks them: a verdict often stands there."""
    ending = closing_lines(text, room // _ENDING_SHARE)
    shown = overview(text, parts, words, room, vital)
    if not ending or shown.endswith(ending.rpartition("\n")[2].strip()[-_SENTENCE // 4 :]):
        return shown
    return overview(text, parts, words, room - utf8_length(_ENDS + ending), vital) + _ENDS + ending


class _Plan:
    """Which sections are shown, and how many bytes of each one's body."""

    def __init__(self, text: str, parts: Sequence[Part], room: int) -> None:
        self._text, self._parts, self._room = text, parts, room
        self._shares: dict[int, int] = {}
        self._spots: dict[int, list[int]] = {}
        self.left = room - 2 * _GAP_BYTES

    def add_spots(self, offsets: Sequence[int], room: int) -> None:
        floor = self.left - room
        for offset in offsets:
            index = max(0, bisect_right(self._parts, offset, key=lambda part: part.start) - 1)
            part = self._parts[index]
            if part.start <= offset < part.end:
                self._spots.setdefault(index, []).append(offset - part.start)
                if self.left - _QUOTE >= floor:
                    self._give(index, _QUOTE)

    def add_named(self, words: Sequence[str], room: int) -> None:
        """The sections whose headings have words that few other headings have."""
        headings = [part.heading.lower() for part in self._parts] if words else []
        scores: dict[int, float] = {}
        for word in words:
            named = [index for index, heading in enumerate(headings) if word in heading]
            if len(named) <= max(_MOST_POINTED, len(headings) // 10):
                scores |= {index: scores.get(index, 0) + 1 + 1 / len(named) for index in named}
        best = sorted(scores, key=lambda index: -scores[index])[:_MOST_POINTED]
        families = [self._family(index) for index in best if scores[index] > scores[best[0]] / 2]
        for family in families:
            self._give_in_order(family, room // len(families))

    def add_opening(self, room: int) -> None:
        first = next((index for index, part in enumerate(self._parts) if not part.is_menu), 0)
        self._give_in_order(range(first, len(self._parts)), room)

    def add_headings(self) -> None:
        """Level by level. One that does not fit is begun only if the outline would be bare."""
        counts = Counter(part.heading for part in self._parts)
        order = sorted(range(len(self._parts)), key=lambda index: self._parts[index].level)
        listed = 0
        for _, group in groupby(order, lambda index: self._parts[index].level):
            level = list(group)
            cost = sum(len(self._parts[i].heading) + _CUT_BYTES for i in level[: self._room])
            if cost > self.left:
                if listed >= _FEW_HEADINGS:
                    return
                level = [index for index in level if counts[self._parts[index].heading] == 1]
            for index in level:
                if not self._give(index, 0):
                    return
            listed += len(level)

    def add_first_sentences(self) -> None:
        """Evenly, or if that would leave each a few words, to the highest and earliest."""
        order = sorted(self._shares, key=lambda index: (self._parts[index].level, index))
        for index in order:
            is_bare = not (self._shares[index] or self._parts[index].is_menu)
            if is_bare and self.left >= _SENTENCE:
                self._give(index, _SENTENCE)
        begun = [index for index in order if self._shares[index]]
        lacking = [self._size(index) - self._shares[index] for index in begun]
        for index, share in zip(begun, fair_shares(lacking, self.left), strict=True):
            self._give(index, share)

    def write(self) -> str:
        written, spare = {}, max(0, self.left)
        for index, share in sorted(self._shares.items()):
            heading, body = self._heading(index), self._body(index)
            if share:
                # A passage ends with a sentence, and leaves the rest of its share to the next.
                room = share + spare + _CUT_BYTES - 1
                body = shorten(body, room, self._spots.get(index, ()))
                written[index] = f"{heading}\n{body}" if heading else body
                spare = max(0, room - utf8_length(body) - 1)
            else:
                written[index] = f"{heading} {GAP}".lstrip() if body.strip() else heading
        return excerpt(len(self._parts), written.__getitem__, written, self._room, "sections")

    def _family(self, index: int) -> range:
        """A section and those under it."""
        later = range(index + 1, len(self._parts))
        peers = (at for at in later if self._parts[at].level <= self._parts[index].level)
        return range(index, next(peers, len(self._parts)))

    def _give_in_order(self, indices: range, room: int) -> None:
        floor = self.left - room
        for index in indices:
            if self.left - floor < _SENTENCE // 2 or not self._give(index, self.left - floor):
                return

    def _give(self, index: int, more: int) -> bool:
        """Shows the section with up to `more` further bytes of its body, if its heading fits."""
        if index not in self._shares:
            sides = [side for side in (index - 1, index + 1) if 0 <= side < len(self._parts)]
            new_gaps = sum(1 for side in sides if side not in self._shares) - 1
            cost = utf8_length(self._heading(index)) + _CUT_BYTES + 1 + new_gaps * _GAP_BYTES
            if cost > self.left:
                return False
            self._shares[index] = 0
            self.left -= cost
        if more > 0:
            more = max(0, min(more, self.left, self._size(index) - self._shares[index]))
            self._shares[index] += more
            self.left -= more
        return True

    def _heading(self, index: int) -> str:
        return clip(self._parts[index].heading, _LONGEST_HEADING)

    def _body(self, index: int) -> str:
        return self._text[self._parts[index].start : self._parts[index].end]

    def _size(self, index: int) -> int:
        part = self._parts[index]
        if part.end - part.start > 8 * self._room:
            return self._room
        return utf8_length(condense(self._body(index)))
