"""Asks git about a folder whose configuration a script may have written."""

import subprocess
from pathlib import Path


def run_git(folder: Path, *arguments: str) -> bytes | None:
    """Run git in `folder` and return its output, which may hold file names in any encoding.

    Returns None if git fails, as it does outside a repository, or is not installed.
    """
    # A script may have set core.fsmonitor to a program, which git would run unconfined.
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
