"""Finds the existing paths that some globs cover, so that confinement can shield them.

This runs before each script. A folder is listed again only if its entries have changed, so a later
scan costs one `stat` a folder, however many files and rules there are.
"""

import os
import time
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from policies.base.errors import UserError
from policies.rules.paths import PathGlob, fold, matcher

MAX_ENTRIES_SEARCHED = 1_000_000
_NOT_FILES = ("/proc", "/sys", "/dev")
_SECOND = 10**9

States = tuple[frozenset[int], ...]
"""One set for each glob."""


class _ScannedFolder(NamedTuple):
    stamp: tuple[int, int] | None
    states: States
    size: int
    covered: list[str]
    below: list[tuple[str, States]]


def covered_paths(globs: Iterable[PathGlob]) -> list[Path]:
    """The topmost existing paths that the globs cover, with symbolic links resolved."""
    by_base: dict[Path, list[PathGlob]] = {}
    for glob in dict.fromkeys(globs):
        by_base.setdefault(glob.base, []).append(glob)
    found = (path for each in by_base.values() for path in _scanner_for(tuple(each)).run())
    return [
        Path(path) for path in sorted(set(map(os.path.realpath, found))) if os.path.exists(path)
    ]


class _Scanner:
    """Walks the tree below globs that share one base, and remembers each folder's listing."""

    def __init__(self, globs: tuple[PathGlob, ...]) -> None:
        self._globs, self._base = globs, globs[0].base
        self._listings: dict[str, _ScannedFolder] = {}
        self._cached_next_segments = cache(self._next_segments)

    def run(self) -> Iterator[str]:
        base, states = str(self._base), tuple(glob.start() for glob in self._globs)
        if self._is_covered(base, states):
            yield base
            return
        pending, listings, searched = [(base, states)], {}, 0
        while pending:
            folder, states = pending.pop()
            try:
                status = os.stat(folder)
                listing = self._listings.get(folder)
                if not listing or listing[:2] != ((status.st_ino, status.st_ctime_ns), states):
                    listing = self._list(folder, states, status)
            except OSError:
                continue
            if (searched := searched + listing.size) > MAX_ENTRIES_SEARCHED:
                raise UserError(
                    f"A path rule spans over {MAX_ENTRIES_SEARCHED:,} files under {base}, too "
                    "many to keep from a script. Ask the user to name a narrower folder in it."
                )
            listings[folder] = listing
            pending += listing.below
            yield from listing.covered
        self._listings = listings

    def _list(self, folder: str, states: States, status: os.stat_result) -> _ScannedFolder:
        # A second change within one tick of the file system's clock would leave the same stamp.
        tick = _SECOND // 20 if status.st_ctime_ns % _SECOND else 2 * _SECOND
        is_settled = os.name != "nt" and time.time_ns() - status.st_ctime_ns > tick
        stamp = (status.st_ino, status.st_ctime_ns) if is_settled else None
        entries = [] if folder in _NOT_FILES else list(os.scandir(folder))
        segments, unnamed = self._cached_next_segments(states)
        is_named = matcher(segments, True).match
        listing = _ScannedFolder(stamp, states, len(entries), [], [])
        for entry in entries:
            following = unnamed
            if is_named(fold(entry.name)):
                following = self._advance(states, entry.name)
                if self._is_covered(entry.path, following):
                    listing.covered.append(entry.path)
                    continue
                if entry.is_symlink():
                    # Only the patterns that name a link follow it, so that a cycle ends.
                    named = tuple(a - b for a, b in zip(following, unnamed, strict=True))
                    if any(named):
                        listing.below.append((entry.path, named))
            if entry.is_dir(follow_symlinks=False) and any(following):
                listing.below.append((entry.path, following))
        return listing

    def _next_segments(self, states: States) -> tuple[tuple[str, ...], States]:
        """What a name would have to match, and the states after one that does not."""
        segments = {
            segment
            for glob, each in zip(self._globs, states, strict=True)
            for position, segment in enumerate(glob.segments)
            if position in each and segment != "**"
        }
        return tuple(sorted(segments)), self._advance(states, None)

    def _advance(self, states: States, name: str | None) -> States:
        return tuple(g.advance(each, name) for g, each in zip(self._globs, states, strict=True))

    def _is_covered(self, path: str, states: States) -> bool:
        return any(
            len(glob.segments) in each and glob.accepts(Path(path), os.path.isdir(path))
            for glob, each in zip(self._globs, states, strict=True)
        )


_scanner_for = lru_cache(maxsize=64)(_Scanner)
