"""Shows paths folder by folder, and folds the deeper folders where they do not fit."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain

from policies.base.utf8 import clip, utf8_length
from sandbox.reader.formats.groups import Group, in_a_row, show_groups
from sandbox.reader.formats.sections import common_folder, quote

_HEADINGS_SHARES = (0.3, 0.5, 0.65)
_DEEPEST = 40
_FEW_FILES = 40
"""So many files at the top are all named before those of any folder."""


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
        self.totals = {folder: len(files) for folder, files in self.files.items()}
        """The entries in each folder and below it, other than folders."""
        for folder, children in reversed(self.children.items()):
            for child in children:
                self.totals[folder] += self.totals[child]

    def _add(self, folder: str) -> None:
        parent = folder[: folder.rfind("/", 0, -1) + 1]
        if parent not in self.files:
            parent = ""
        for name in folder[len(parent) : -1].split("/", _DEEPEST):
            path = f"{parent}{name}/"
            if path not in self.files:
                self.files[path], self.children[path] = [], []
                self.children[parent].append(path)
            parent = path

    def openable(self, room: float) -> set[str]:
        """The folders whose headings fit the room, from the top down."""
        opened: set[str] = set()
        waiting = deque(self.children[""])
        while waiting and room > 0:
            if self.totals[folder := waiting.popleft()] and folder.count("/") <= _DEEPEST:
                opened.add(folder)
                waiting += self.children[folder]
                room -= utf8_length(self._counted(folder)) + len(": ")
        return opened

    def groups(self, opened: set[str], folder: str = "") -> Iterator[Group]:
        """A group for each open folder. The others are named in it, with their counts."""
        folded = [child for child in self.children[folder] if child not in opened]
        if folded or self.files[folder] or folder.count("/") == 1:
            names = chain(
                (self._counted(child)[len(folder) :] for child in folded),
                (name if size is None else f"{name} {size} B" for name, size in self.files[folder]),
            )
            yield Group(
                self._counted(folder),
                in_a_row(clip(name, 200) for name in names),
                is_urgent=not folder and len(self.files[""]) <= _FEW_FILES,
            )
        for child in filter(opened.__contains__, self.children[folder]):
            yield from self.groups(opened, child)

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
    for share in _HEADINGS_SHARES:  # More folders are opened while all that they hold is shown.
        groups = list(folders.groups(folders.openable(left * share)))
        if not (shown := show_groups(groups, len(groups), left, "folders")).is_whole:
            break
    return clip(lead + shown.text, room)
