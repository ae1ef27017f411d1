"""Asks git about a folder whose configuration a script may have written."""

import subprocess
from pathlib import Path


def run_git(folder: Path, *arguments: str) -> bytes | None:
    """What it prints; None if it fails, as it does outside a repository, or is not installed."""
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
