"""Confinement by Linux namespaces: a read-only view of the system, with holes and covers."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from sandbox.confinement.boundary import Boundary, Launch, outermost, real, within

NAME = "bubblewrap"
GAPS = (
    "a settings file that did not exist can be created, until it is noticed and removed",
    "local services behind Unix sockets, such as Docker, act outside the sandbox",
)


@cache
def available() -> bool:
    """Being installed is not enough: containers and AppArmor often forbid user namespaces."""
    if not _program():
        return False
    trial = launch(["true"], Boundary(Path("/"), (), (), (), network=False), Path("/"))
    try:
        done = subprocess.run(trial.argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0


def watched(boundary: Boundary) -> list[Path]:
    return boundary.unmountable()


def launch(argv: list[str], boundary: Boundary, cwd: Path) -> Launch:
    options: list[str | Path] = ["--ro-bind", "/", "/"]
    covering = (p for p in boundary.protected if any(within(w, [p]) for w in boundary.writable))
    read_only = outermost({real(p) for p in (*boundary.exposed(), *covering) if p.exists()})
    # A mount point cannot be renamed, which keeps what is below it in its place.
    pinned = boundary.folders_above([*read_only, *boundary.hidden])
    for path in sorted({*boundary.writable, *pinned}):
        options += ["--bind", path, path]
    options += ["--dev", "/dev", "--proc", "/proc"]
    for path in read_only:
        options += ["--ro-bind", path, path]
    for path in boundary.hidden:
        if path.is_dir():
            options += ["--tmpfs", path, "--remount-ro", path]
        else:
            # Devices are off on such a mount, so opening fails instead of reading as empty.
            options += ["--ro-bind", os.devnull, path]
    options += ["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
    if os.geteuid() == 0:
        # Root still has to work in a project that another user owns, as in many containers.
        options += ["--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]
    if not boundary.network:
        options.append("--unshare-net")
    return Launch([_program(), *map(str, options), "--chdir", str(cwd), "--", *argv])


@cache
def _program() -> str:
    # The system's copy first, since the PATH may hold folders that scripts can write.
    return shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap") or ""
