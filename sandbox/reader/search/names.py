"""Names records in as few bytes as still tell them apart."""

import re
from collections import Counter
from collections.abc import Callable, Sequence, Set
from itertools import groupby
from typing import NamedTuple

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.formats.model import Record
from sandbox.reader.search.index import Index

Place = tuple[int, int]
"""The number of an index, and a row of it."""

_WIDTHS = (90, 60, 40, 24, 0)
_FEW = 6
_MOST_DETAILED = 20
_SHORT_RECORD = 400
_NOVEL_BYTES = 80
_LONGEST_KEY = 160
_PATH_BYTES = 100
_LONGEST_ROW = 400
_REF = re.compile(r" \[?(?:ref|uid)=\S+")
_FILE_KEY = re.compile(r"(?:.*[._])?(?:file|file_?name|file_?path|path|uri)", re.I)
_FILE = re.compile(r"\S*[/\\]\S*|\S+\.\w{1,8}")


class Name(NamedTuple):
    source: str
    path: str
    title: str


class Namer(NamedTuple):
    """Names the records of some indexes."""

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
        self,
        places: Sequence[Place],
        total: int,
        room: int,
        title: Callable[[Place], str],
        detail: Callable[[Record], str],
    ) -> tuple[str, Sequence[Place]]:
        """A list of names and their places: all `total` if they fit, else the best few."""
        if places and len(places) == total and total * 3 < room:
            named = self._named(sorted(places), title)
            if total <= _MOST_DETAILED:
                details = (detail(self._record(place)) for place in sorted(places))
                detailed = [
                    name._replace(title=_detailed(name.title, more))
                    for name, more in zip(named, details, strict=True)
                ]
                if utf8_length(listed := _listed(detailed, max(room, _WIDTHS[0]))) <= room:
                    return listed, places
            distinct = len({name.title for name in named})
            for width in _WIDTHS:
                if len({_shortened(name.title, width) for name in named}) < distinct * 0.7:
                    break
                if utf8_length(listed := _listed(named, width)) <= room:
                    return listed, places
        named = self._named(places[:_FEW], title)
        for count in range(len(named), 0, -1):
            rest = f"; {GAP} {total - count:,} more" if total > count else ""
            if utf8_length(listed := _listed(named[:count], _WIDTHS[1]) + rest) <= room:
                return listed, places[:count]
        return "", []

    def _named(self, places: Sequence[Place], title: Callable[[Place], str]) -> list[Name]:
        sources = self.sources or [""] * len(self.indexes)
        return [Name(sources[p[0]], where(self._record(p)), title(p)) for p in places]

    def _record(self, place: Place) -> Record:
        return self.indexes[place[0]].record(place[1])


def where(record: Record) -> str:
    """Its place in the document, and its file if neither that nor its title tells."""
    files = (v for k, v in record.fields.items() if isinstance(v, str) and _FILE_KEY.fullmatch(k))
    file = next(files, "")
    if file in f"{record.title} {record.path}" or not _is_file(file):
        return record.path
    return f"{file} {record.path}".rstrip()


def short_path(path: str, limit: int) -> str:
    """A file's path loses its start, since its name is at the end."""
    return clip(path[::-1], limit)[::-1] if _is_file(path) else clip(path, limit)


def _is_file(path: str) -> bool:
    return len(path) < 500 and bool(_FILE.fullmatch(path.partition(" ")[0]))


def _detailed(title: str, detail: str) -> str:
    """A page's row stays whole, for the refs of its controls."""
    if len(_REF.findall(title)) > 1:
        return _shortened(title, _LONGEST_ROW)
    return f"{_shortened(title, _WIDTHS[0])} {detail}".rstrip()


def novelty(record: Record, quoted: Set[str]) -> str:
    """The runs of words in a one-line record that no quote had: a log line's user and address."""
    text, title = record.text or "", record.title
    if len(text) > _SHORT_RECORD or "\n" in text or quoted.isdisjoint(text.split()):
        return ""
    runs = groupby(
        text.split(), lambda word: not (word in quoted or word in title or title in word)
    )
    novel = "".join(GAP + " ".join(run) for is_novel, run in runs if is_novel)
    return clip(novel, _NOVEL_BYTES)


def _listed(named: Sequence[Name], width: int) -> str:
    """Neighbours with the same source and path say it once. A tight list keeps only files."""

    def origin(name: Name) -> str:
        path = short_path(name.path, _PATH_BYTES) if width > 40 or _is_file(name.path) else ""
        return f"{name.source} {path}".strip()

    entries = []
    for shared, run in groupby(named, origin):
        counts = Counter(_shortened(name.title, width) for name in run)
        listed = "; ".join(f"{name} ×{n}" if n > 1 else name for name, n in counts.items())
        entries.append(f"{listed} ({shared})" if shared else listed)
    return "; ".join(entries)


def _shortened(title: str, width: int) -> str:
    """Cut between words, and never inside the first, which is the key; a page's ref stays too."""
    if utf8_length(title) <= width:
        return title
    # After a cut, the last of several refs would seem to belong to what stands before it.
    refs = _REF.findall(title)
    ref = refs[0] if len(refs) == 1 and title.endswith(refs[0]) else ""
    key, _, rest = title.removesuffix(ref).partition(" ")
    kept = clip(f"{rest} ", max(0, width - utf8_length(key))).rpartition(" ")[0]
    gap = GAP if width and kept != rest else ""
    return f"{clip(key, _LONGEST_KEY)} {kept}".rstrip() + gap + ref
