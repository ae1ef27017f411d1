"""Runs other programs: our own modules, git, and trials of whether a program works here."""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path


def module_command(module: str, *arguments: str) -> list[str]:
    """The command line that runs `module` in this interpreter."""
    # Without -I, Python looks in the working folder and PYTHONPATH first, so a project with its
    # own `store` or `gateway` package would have that run in place of ours.
    return [sys.executable, "-I", "-m", module, *arguments]


def run_git(folder: Path, *arguments: str) -> bytes | None:
    """Run git in `folder` and return its output, which may hold file names in any encoding.

    Returns None if git fails, as it does outside a repository, or is not installed.
    """
    # A script may have set core.fsmonitor to a program, which git would run unconfined.
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    return _output_of(command, seconds=10)


@cache
def succeeds(*argv: str) -> bool:
    """Whether the command exits with 0. Each command is tried only once."""
    return _output_of(argv, seconds=20) is not None


def _output_of(command: Sequence[str], seconds: float) -> bytes | None:
    import subprocess  # Hooks import this module, and seldom run anything.

    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
