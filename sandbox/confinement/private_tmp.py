"""A /tmp of a script's own under bubblewrap, which hides nothing that the real one holds.

Projects, runtimes and sockets live in /tmp too, so each of its entries appears in the private one,
read-only. Mounts get slower with their number. Only the entries that the script names are mounted,
and the rest are links into one view of the whole.
"""

import os
from pathlib import Path
from typing import NamedTuple

REAL = Path(os.path.realpath("/tmp"))


class PrivateTmp(NamedTuple):
    """The folders and mounts that make up one script's /tmp."""

    folder: Path
    """Mounted as /tmp."""
    view: Path
    """Where the real /tmp is mounted."""
    mounted: tuple[Path, ...]

    def views_of(self, path: Path) -> list[Path]:
        """Each path under which the script can reach a real one."""
        return [path, self.view / path.relative_to(REAL)] if path.is_relative_to(REAL) else [path]

    def left_by(self, code: str) -> list[str]:
        """What a script that has ended made here by name, and may expect to find again."""
        try:
            made = [REAL / path.name for path in self.folder.iterdir() if not path.is_symlink()]
        except OSError:
            return []
        return sorted(str(path) for path in made if str(path) in code and path not in self.mounted)


def make(parent: Path, named: str) -> PrivateTmp | None:
    """Create a private /tmp in `parent`; None if the real one cannot be listed.

    `named` is any text that holds the paths which must not lead through a link.
    """
    try:
        entries = list(os.scandir(REAL))
    except OSError:
        return None
    folder, view = parent / "root-tmp", parent / "real-tmp"
    folder.mkdir()
    view.mkdir()
    mounted = []
    for entry in entries:
        if entry.path in named and not entry.is_symlink():
            mounted.append(Path(entry.path))
        else:
            os.symlink(f"{view}/{entry.name}", f"{folder}/{entry.name}")
    return PrivateTmp(folder, view, tuple(mounted))
