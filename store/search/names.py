"""Names records in as few bytes as still tell them apart."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from store.documents import Record
from store.excerpts import GAP, clip, size
from store.search.index import Index

Place = tuple[int, int]
"""The number of an index, and a row of it."""

_WIDTHS = (90, 60, 40, 24, 0)
_FEW = 6
_MOST_DETAILED = 20
_SHORT_RECORD = 400
_NOVEL_BYTES = 80
_LONGEST_KEY = 160
_REF = re.compile(r" \[?(?:ref|uid)=\S+$")


class Namer(NamedTuple):
    indexes: Sequence[Index]
    sources: Sequence[str]
    """What to call each index; empty when the agent named the only one."""

    def tag(self, place: Place) -> str:
        """What `ctx_read` needs to give the whole record."""
        index, row = self.indexes[place[0]], place[1]
        source = f"{self.sources[place[0]]} " if self.sources else ""
        if row < len(index.document.records):
            return f"[{source}record {row + 1}]"
        line = index.document.text.count("\n", 0, index.record(row).start) + 1
        return f"[{source}line {line}]"

    def names(
        self, places: Sequence[Place], total: int, room: int, beside: Iterable[Place] = ()
    ) -> str:
        """All `total` records, their names as short as need be; or else the best few.

        If there is room, a short record also shows how it differs from those quoted `beside` it.
        """
        if places and len(places) == total and total * 3 < room:
            named = self._named(sorted(places))
            seen = {word for place in beside for word in _short_text(self._record(place)).split()}
            if seen and total <= _MOST_DETAILED:
                records = map(self._record, sorted(places))
                detailed = [
                    (*n[:2], _with_novelty(r, seen)) for n, r in zip(named, records, strict=True)
                ]
                if size(listed := _listed(detailed, room)) <= room:
                    return listed
            distinct = len({title for _, _, title in named})
            for width in _WIDTHS:
                if len({_shortened(title, width) for _, _, title in named}) < distinct * 0.7:
                    break
                if size(listed := _listed(named, width)) <= room:
                    return listed
        named = self._named(places[:_FEW])
        for count in range(len(named), 0, -1):
            rest = f"; {GAP} {total - count:,} more" * (total > count)
            if size(listed := _listed(named[:count], _WIDTHS[1]) + rest) <= room:
                return listed
        return ""

    def _named(self, places: Sequence[Place]) -> list[tuple[str, str, str]]:
        records = ((place[0], self._record(place)) for place in places)
        return [(self.sources[n] if self.sources else "", r.path, r.title) for n, r in records]

    def _record(self, place: Place) -> Record:
        return self.indexes[place[0]].record(place[1])


def _short_text(record: Record) -> str:
    text = record.text or ""
    return text if len(text) <= _SHORT_RECORD and "\n" not in text else ""


def _with_novelty(record: Record, seen: set[str]) -> str:
    """The title, and the runs of words that no quote had: a log line's user and address."""
    title = clip(record.title, _WIDTHS[0])
    words = _short_text(record).split()
    runs = groupby(words, lambda word: word not in seen and not (word in title or title in word))
    novel = GAP.join(" ".join(run) for is_novel, run in runs if is_novel)
    return f"{title} {GAP}{clip(novel, _NOVEL_BYTES)}" if novel and GAP not in title else title


def _listed(named: Sequence[tuple[str, str, str]], width: int) -> str:
    """Neighbours with the same source and path say it once; tight lists go without paths."""
    entries = []
    for where, run in groupby(named, lambda n: (n[0], clip(n[1], 70) * (width > 40))):
        counts = Counter(_shortened(title, width) for _, _, title in run)
        listed = "; ".join(name + f" ×{count}" * (count > 1) for name, count in counts.items())
        entries.append(f"{listed} ({' '.join(filter(None, where))})" if any(where) else listed)
    return "; ".join(entries)


def _shortened(title: str, width: int) -> str:
    """Cut between words, and never inside the first, which is the key; a page's ref stays too."""
    if size(title) <= width:
        return title
    ref = found[0] if (found := _REF.search(title)) else ""
    key, _, rest = title.removesuffix(ref).partition(" ")
    kept = clip(f"{rest} ", max(0, width - size(key))).rpartition(" ")[0]
    gap = GAP * (bool(width) and kept != rest)
    return f"{clip(key, _LONGEST_KEY)} {kept}".rstrip() + gap + ref
