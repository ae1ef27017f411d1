"""Confinement on macOS, by a profile for `sandbox-exec`. Its last matching rule wins."""

import sys
from collections.abc import Iterable
from pathlib import Path

from policies.base.programs import succeeds
from sandbox.confinement.boundary import Boundary, ConfinedCommand

NAME = "Seatbelt"
GAPS = (
    "a settings file that did not exist can be moved into place, until it is noticed and removed",
    "system services and Unix sockets, such as launchd and Docker, act outside the sandbox",
    "a process that detaches itself at once can outlive the script",
)

PROGRAM = "/usr/bin/sandbox-exec"
# Apple's mktemp passes over TMPDIR for the user's own temporary folder. If it failed there,
# `cd "$(mktemp -d)"; rm -rf *` would run in the project. Its names end in 8 or more random letters.
MADE_BY_MKTEMP = rf"^/private/var/folders/[^/]+/[^/]+/T/[^/]*\.{'[A-Za-z0-9]' * 8}+(/.*)?$"


def available() -> bool:
    """Whether Seatbelt works here. A gateway that is itself sandboxed cannot start another."""
    if sys.platform != "darwin":
        return False
    root = Path("/var/empty")
    boundary = Boundary(root, (root,), (root / "a/b",), (root / "c",), network=False)
    return succeeds(*launch(["/usr/bin/true"], boundary, root).argv)


def watched(boundary: Boundary) -> list[Path]:
    return boundary.unmountable()


def launch(argv: list[str], boundary: Boundary, cwd: Path) -> ConfinedCommand:
    parameters: list[str] = []

    def rules(action: str, scope: str, paths: Iterable[Path]) -> Iterable[str]:
        # Paths travel as parameters, so that no file name is ever read as part of the profile.
        for path in paths:
            name = f"P{len(parameters)}"
            parameters.append(f"-D{name}={path}")
            yield f'({action} ({scope} (param "{name}")))'

    present = [
        path for path in (*boundary.exposed(), *boundary.hidden, *boundary.locked) if path.exists()
    ]
    profile = [
        "(version 1)",
        "(allow default)",
        "(deny file-write*)",
        '(allow file-write* (regex #"^/dev/(null|zero|tty.*|ptmx|dtracehelper|fd/.*)$"))',
        f'(allow file-write* (regex #"{MADE_BY_MKTEMP}"))',
        *rules("allow file-write*", "subpath", boundary.writable),
        *rules("deny file-write*", "subpath", (*boundary.protected, *boundary.locked)),
        *rules("deny file-read* file-write*", "subpath", boundary.hidden),
        *rules("deny file-write-unlink", "literal", boundary.folders_above(present)),
    ]
    if not boundary.network:
        profile += ["(deny network*)", "(allow network* (local unix-socket) (remote unix-socket))"]
    return ConfinedCommand([PROGRAM, *parameters, "-p", "\n".join(profile), *argv])
