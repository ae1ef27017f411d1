"""Whether a gateway is serving a project, told by lock files that no crash can leave held."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from policies.places import private_folder


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[None]:
    """Announce this process. A data folder that cannot be written just goes without."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            marker = private_folder(folder / "serving") / str(os.getpid())
            held.callback(marker.unlink, missing_ok=True)
            _lock(held.enter_context(marker.open("ab")).fileno())
        yield


def is_serving(folder: Path) -> bool:
    try:
        return any(_is_held(marker) for marker in (folder / "serving").iterdir())
    except OSError:
        return False


def _is_held(marker: Path) -> bool:
    try:
        with marker.open("rb") as file:
            _lock(file.fileno())
        marker.unlink()
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
