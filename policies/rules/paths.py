"""The globs of `Read(...)` and `Edit(...)` rules, and whether one covers a path.

As in .gitignore, `**` crosses folders while `*` and `?` do not, a folder's contents go with it,
and `!` takes back an earlier pattern, though never inside a folder that is covered.
"""

import os
import re
import sys
from fnmatch import translate
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

IGNORES_CASE = sys.platform in ("darwin", "win32")


class PathGlob(NamedTuple):
    """A path pattern, as a base folder and the segments to match below it."""

    base: Path
    segments: tuple[str, ...]
    """In fnmatch's syntax."""
    only_folders: bool = False
    ignores_case: bool = IGNORES_CASE
    exceptions: tuple["PathGlob", ...] = ()

    def covers(self, path: Path) -> bool:
        """Whether the path or a folder above it matches, even through a link that is named."""
        fixed = self.rebased()
        linked = fixed._replace(base=Path(os.path.realpath(fixed.base)))
        return any(
            self.accepts(match, match != path or os.path.isdir(path))
            for glob in {self, linked}
            for match in glob._matches_along(path)
        )

    def accepts(self, match: Path, is_folder: bool) -> bool:
        """Whether a path that fits the segments is of the right kind, and is no exception."""
        return (is_folder or not self.only_folders) and not any(
            match in each._matches_along(match) and each.accepts(match, is_folder)
            for each in self.exceptions
        )

    def rebased(self) -> "PathGlob":
        """The same glob, with its leading plain names moved into the base."""
        base, segments = self.base, list(self.segments)
        while segments and not any(mark in segments[0] for mark in "*?["):
            base /= segments.pop(0)
        return self._replace(base=Path(os.path.normpath(base)), segments=tuple(segments))

    def start(self) -> frozenset[int]:
        """The states before any name is read. See `advance`."""
        return self._past_double_stars({0})

    def advance(self, states: frozenset[int], name: str | None) -> frozenset[int]:
        """The states after one more name. None stands for a name that only `**` matches.

        A state counts the segments matched so far. Keeping all at once avoids backtracking.
        """
        following = set()
        for state in states - {len(self.segments)}:
            if self.segments[state] == "**":
                following.add(state)
            elif name and matcher((self.segments[state],), self.ignores_case).match(fold(name)):
                following.add(state + 1)
        return self._past_double_stars(following)

    def _past_double_stars(self, states: set[int]) -> frozenset[int]:
        for position, segment in enumerate(self.segments):
            if segment == "**" and position in states:
                states.add(position + 1)
        return frozenset(states)

    def _matches_along(self, path: Path) -> list[Path]:
        """Those of the path and its parents that fit the segments."""
        depth, same = len(self.base.parts), str.lower if self.ignores_case else str
        if same(fold(str(Path(*path.parts[:depth])))) != same(fold(str(self.base))):
            return []
        states = [self.start()]
        for name in path.parts[depth:]:
            states.append(self.advance(states[-1], name))
        ends = (end for end, each in enumerate(states, depth) if len(self.segments) in each)
        return [Path(*path.parts[:end]) for end in ends]


def fold(text: str) -> str:
    """Normalise a name as the platform's file systems do when they compare names."""
    if not IGNORES_CASE:
        return text
    from unicodedata import normalize

    return normalize("NFC", text).lower()


@lru_cache(maxsize=4096)
def matcher(segments: tuple[str, ...], ignores_case: bool) -> re.Pattern[str]:
    """A regular expression for the folded names that any of the segments matches."""
    either = "|".join(translate(fold(segment)) for segment in segments)
    return re.compile(either or "(?!)", re.IGNORECASE if ignores_case else 0)


def parse_glob(pattern: str, folder: Path, slash_root: Path, anchored: bool = False) -> PathGlob:
    """Parse the pattern of a path rule.

    `//x` is absolute, `~/x` is in the home folder, `/x` under `slash_root`, and `x` in `folder`. A
    single name matches at any depth, even as `./x` or `x/**`, unless those are `anchored`.
    """
    if os.name == "nt":
        pattern = with_drive(re.sub(r"\\(?![][()])", "/", pattern))
    base, is_fixed = folder, True
    if pattern.startswith("//"):
        base = Path(folder.anchor)
    elif pattern == "~" or pattern.startswith("~/"):
        base, pattern = Path.home(), pattern[1:]
    elif drive := Path(pattern).drive:
        base, pattern = Path(drive + "/"), pattern[len(drive) :]
    elif pattern.startswith("/"):
        base, is_fixed = slash_root, slash_root == slash_root.parent
    else:
        is_fixed = pattern.partition("/")[0] == ".."
        name = pattern if anchored else pattern.removeprefix("./").removesuffix("/**")
        if "/" not in name.rstrip("/") and name not in ("", ".", ".."):
            pattern = "**/" + name
    segments = [_for_fnmatch(each) for each in pattern.split("/") if each not in ("", ".")]
    while segments[-1:] == ["**"]:
        segments.pop()
    if not segments and pattern.startswith("**"):
        segments = ["**", "*"]
    glob = PathGlob(base, tuple(segments), only_folders=pattern.endswith("/"))
    return glob.rebased() if is_fixed else glob


def with_drive(pattern: str) -> str:
    """Turn `//c/Users`, as Claude Code writes a Windows path, into `C:/Users`."""
    return re.sub(r"^//([A-Za-z]):?(?:/|$)", lambda found: f"{found[1].upper()}:/", pattern)


def _for_fnmatch(segment: str) -> str:
    def spell(found: re.Match[str]) -> str:
        if not found[1]:
            return "[!"
        return f"[{found[1]}]" if found[1] in "*?[" else found[1]

    return re.sub(r"\\(.)|\[\^", spell, segment)
