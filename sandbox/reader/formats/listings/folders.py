"""Shows paths folder by folder, and folds the deeper folders where they do not fit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from policies.base.utf8 import clip, utf8_length
from sandbox.reader.formats.groups import Group, fits, in_a_row, show_groups
from sandbox.reader.formats.sections import common_folder, quote

_HEADINGS_SHARE = 0.4
_DEEPEST = 40


class _Folders:
    """A tree of paths. A folder's path ends in a slash, and the root's is empty."""

    def __init__(self, paths: Sequence[str], sizes: Sequence[int | None]) -> None:
        self.files: dict[str, list[tuple[str, int | None]]] = {"": []}
        self.children: dict[str, list[str]] = {"": []}
        for path, size in zip(paths, sizes, strict=True):
            name = path.rpartition("/")[2]
            folder = path[: len(path) - len(name)]
            if folder not in self.files:
                self._add(folder)
            if name:
                self.files[folder].append((name, size))
        self.totals: Counter[str] = Counter()
        """The entries in each folder and below it, other than folders."""
        for folder in reversed(self.files):
            below = sum(self.totals[child] for child in self.children[folder])
            self.totals[folder] = len(self.files[folder]) + below

    def _add(self, folder: str) -> None:
        parent = ""
        for name in folder[:-1].split("/", _DEEPEST):
            path = f"{parent}{name}/"
            if path not in self.files:
                self.files[path], self.children[path] = [], []
                self.children[parent].append(path)
            parent = path

    def groups(self, depth: int, folder: str = "") -> Iterator[Group]:
        """A group for each folder down to the depth. Deeper ones are named with their counts."""
        opened = [child for child in self.children[folder] if depth and self.totals[child]]
        skipped = set(opened)
        folded = [child for child in self.children[folder] if child not in skipped]
        if folded or self.files[folder] or folder.count("/") == 1:
            names = chain(
                (self._counted(child)[len(folder) :] for child in folded),
                (name if size is None else f"{name} {size} B" for name, size in self.files[folder]),
            )
            yield Group(self._counted(folder), in_a_row(clip(name, 200) for name in names))
        for child in opened:
            yield from self.groups(depth - 1, child)

    def _counted(self, folder: str) -> str:
        return (
            f"{folder or './'} ({self.totals[folder]})" if self.totals[folder] else folder or "./"
        )


def show_folders(paths: Sequence[str], sizes: Sequence[int | None], room: int) -> str:
    """The paths, of which those of folders end in a slash."""
    root = common_folder(paths)
    where = f" under {quote(root, 200)}" if root not in ("", "./") else ""
    lead = f"Folders{where}, each with the number of files in and below it:\n"
    folders = _Folders([path[len(root) :] for path in paths], sizes)
    left = room - utf8_length(lead)
    groups = list(folders.groups(_DEEPEST + 1)) if len(paths) < room else []
    shown = show_groups(groups, len(groups), left, "folders")
    if not (groups and shown.is_whole):
        depth = 0
        while depth <= _DEEPEST and fits(
            (group.heading for group in folders.groups(depth + 1)), left * _HEADINGS_SHARE
        ):
            depth += 1
        groups = list(folders.groups(depth))
        shown = show_groups(groups, len(groups), left, "folders")
    return clip(lead + shown.text, room)
