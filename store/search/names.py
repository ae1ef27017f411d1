"""Names records in as few bytes as still tell them apart."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from store.excerpts import GAP, clip, size
from store.search.index import Index

Place = tuple[int, int]
"""The number of an index, and a row of it."""

_WIDTHS = (90, 60, 40, 24, 0)
_FEW = 6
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

    def names(self, places: Sequence[Place], total: int, room: int) -> str:
        """All `total` records, their names as short as need be; or else the best few."""
        if places and len(places) == total and total * 3 < room:
            named = self._named(sorted(places))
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
        records = ((number, self.indexes[number].record(row)) for number, row in places)
        return [(self.sources[n] if self.sources else "", r.path, r.title) for n, r in records]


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
