"""Finds out whether a program works here, which being installed does not prove."""

import subprocess
from functools import cache


@cache
def succeeds(*argv: str) -> bool:
    """Whether the command exits with 0. Each command is tried only once."""
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0
