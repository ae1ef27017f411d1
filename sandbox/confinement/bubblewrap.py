"""Confinement by Linux namespaces: a read-only view of the system, with holes and covers."""

import os
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from sandbox.confinement import private_tmp
from sandbox.confinement.boundary import Boundary, Launch, all_but, outermost, real, within
from sandbox.probe import succeeds

NAME = "bubblewrap"
GAPS = (
    "some settings files that did not exist can be created, until they are noticed and removed",
    "local services behind Unix sockets, such as Docker, act outside the sandbox",
)


def available() -> bool:
    """Containers and AppArmor often forbid user namespaces."""
    trial = launch(["true"], Boundary(Path("/"), (), (), (), network=False), Path("/"))
    return bool(_program()) and succeeds(*trial.argv)


def watched(boundary: Boundary) -> list[Path]:
    sealed = _sealed(boundary)
    return [path for path in boundary.unmountable() if not within(path, sealed)]


def launch(argv: list[str], boundary: Boundary, cwd: Path) -> Launch:
    # A later mount lies over an earlier one.
    options: list[str | Path] = ["--ro-bind", "/", "/"]
    if tmp := boundary.private_tmp:
        options += ["--bind", tmp.folder, private_tmp.REAL]
        options += _mounts("--ro-bind-try", tmp.mounted)
    covering = (p for p in boundary.protected if any(within(w, [p]) for w in boundary.writable))
    read_only = outermost({real(p) for p in (*boundary.exposed(), *covering) if p.exists()})
    sealed = _sealed(boundary)
    # A mount point cannot be renamed, which keeps what is below it in its place.
    pinned = boundary.folders_above([*read_only, *boundary.hidden])
    options += _mounts("--bind", {*boundary.writable, *pinned})
    options += _mounts("--ro-bind", sealed)
    options += _mounts("--bind-try", all_but(sealed, [*boundary.protected, *boundary.hidden]))
    options += ["--dev", "/dev", "--proc", "/proc"]
    options += _mounts("--ro-bind", read_only)
    if tmp:
        options += ["--ro-bind", private_tmp.REAL, tmp.view]
    for path in boundary.hidden:
        for view in tmp.views_of(path) if tmp else [path]:
            options += _cover(view, path.is_dir())
    options += ["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
    if os.geteuid() == 0:
        # Root still has to work in a project that another user owns, as in many containers.
        options += ["--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]
    if not boundary.network:
        options.append("--unshare-net")
    return Launch([_program(), *map(str, options), "--chdir", str(cwd), "--", *argv])


def _sealed(boundary: Boundary) -> list[Path]:
    """The clients' folders that may not gain or lose entries: all that `writable` leaves alone.

    That shields the settings files that they lack, for which there is nothing to mount, and those
    that a client replaces, which would shed their mounts. The rest of what they hold is writable.
    """
    return [
        folder
        for folder in boundary.client_folders
        if not any(within(path, [folder]) for path in boundary.writable)
    ]


def _mounts(option: str, paths: Iterable[Path]) -> list[str | Path]:
    return [word for path in sorted(paths) for word in (option, path, path)]


def _cover(path: Path, is_folder: bool) -> list[str | Path]:
    if is_folder:
        return ["--tmpfs", path, "--remount-ro", path]
    # Devices are off on such a mount, so opening fails instead of reading as empty.
    return ["--ro-bind", os.devnull, path]


@cache
def _program() -> str:
    # The system's copy first, since the PATH may hold folders that scripts can write.
    return shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap") or ""
