"""Confinement by Linux's Landlock, for where namespaces are not to be had.

Landlock can grant a tree but cannot take part of it back. To leave a path out, we grant its
siblings, and those of each folder above it. Such folders can then neither gain nor lose entries.
That is too high a price for the project's top folder merely because settings files belong there,
so those are watched instead, unless the project holds something hidden or locked.
"""

import ctypes
import platform
import struct
import sys
from errno import EACCES
from functools import cache
from pathlib import Path

from sandbox.confinement.boundary import Boundary, ConfinedCommand, all_but, within

NAME = "Landlock"
GAPS = (
    "settings files in the project can be changed, until that is noticed and undone",
    "names of hidden files stay visible, and any file's mode and times can be changed",
    "local services behind Unix sockets, such as Docker, act outside the sandbox",
)

CREATE_RULESET, ASK_VERSION = 444, 1
WRITE_FILE, READ_FILE, REFER, TRUNCATE = 1 << 1, 1 << 2, 1 << 13, 1 << 14
REMOVE_AND_MAKE = 0b1_1111_1111 << 4
MAKE_DEVICES = 1 << 6 | 1 << 11
SCOPE_SIGNAL = 1 << 1
# Before version 3 (Linux 6.2), any file could be truncated.
OLDEST_VERSION, SIGNAL_VERSION = 3, 6

FILE_RIGHTS = WRITE_FILE | TRUNCATE
FOLDER_RIGHTS = FILE_RIGHTS | REFER | REMOVE_AND_MAKE & ~MAKE_DEVICES
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm")

# The audit architecture and the number of socket(2).
MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
IO_URING_SETUP, X32_CALLS, AF_UNIX = 425, 0x40000000, 1


def available() -> bool:
    return platform.machine() in MACHINES and _version() >= OLDEST_VERSION


def watched(boundary: Boundary) -> list[Path]:
    if not _grants_whole_project(boundary):
        return []
    return [path for path in boundary.protected if within(path, [boundary.project])]


def launch(argv: list[str], boundary: Boundary, cwd: Path) -> ConfinedCommand:
    roots = [*boundary.writable, *map(Path, DEVICES)]
    writable = list(all_but(roots, [*boundary.protected, *boundary.hidden, *boundary.locked]))
    if _grants_whole_project(boundary):
        writable.append(boundary.project)
    grants = [(str(path), READ_FILE) for path in all_but([Path("/")], boundary.hidden)]
    grants += [(str(path), FOLDER_RIGHTS if path.is_dir() else FILE_RIGHTS) for path in writable]
    scope = SCOPE_SIGNAL if _version() >= SIGNAL_VERSION else 0
    attributes = struct.pack("=QQQ", READ_FILE | FOLDER_RIGHTS | MAKE_DEVICES, 0, scope)
    return ConfinedCommand(
        argv, (attributes, grants), b"" if boundary.network else _unix_sockets_only()
    )


def _grants_whole_project(boundary: Boundary) -> bool:
    shielded = (*boundary.hidden, *boundary.locked)
    return (
        boundary.project in boundary.writable
        and not any(within(path, [boundary.project]) for path in shielded)
        and not within(boundary.project, [*boundary.protected, *shielded])
    )


def _unix_sockets_only() -> bytes:
    """A seccomp filter, because most kernels' Landlock would stop TCP and let UDP through."""
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    allow, refuse = 0x7FFF0000, 0x00050000 | EACCES
    number_field, architecture_field, first_argument = 0, 4, 16
    architecture, socket_call = MACHINES[platform.machine()]
    # An operation, how many lines to skip if true, how many if false, and an operand.
    program = (
        (load, 0, 0, architecture_field),
        (if_equal, 0, 7, architecture),
        (load, 0, 0, number_field),
        (if_at_least, 5, 0, X32_CALLS),
        (if_equal, 4, 0, IO_URING_SETUP),
        (if_equal, 0, 2, socket_call),
        (load, 0, 0, first_argument),
        (if_equal, 0, 1, AF_UNIX),
        (answer, 0, 0, allow),
        (answer, 0, 0, refuse),
    )
    return b"".join(struct.pack("=HBBI", *line) for line in program)


@cache
def _version() -> int:
    if sys.platform != "linux":
        return 0
    arguments = map(ctypes.c_long, (CREATE_RULESET, 0, 0, ASK_VERSION))
    return int(ctypes.CDLL(None).syscall(*arguments))
