"""Whether the user has ever agreed to a server that a project's file lists.

Clients ask before they start such a server, and moving it must not skip that question.
"""

import subprocess
from pathlib import Path

from gateway.clients.model import Client
from gateway.editing.changes import Changes
from gateway.install import rules
from gateway.install.launcher import in_repository


def is_unvetted(changes: Changes, client: Client, server: str, listed_in: Path) -> bool:
    """It came with the repository, and none of the user's own files records an approval."""
    project = changes.places.project
    return _is_tracked(listed_in, project) and not any(
        scope == "user" or not _is_tracked(file.path, project)
        for scope, file in rules.settings_files(changes, client)
        for key in client.rules.approvals
        for value in rules.values_for_project(file, project, key)
        if value is True or value == "trusted" or (isinstance(value, list) and server in value)
    )


def _is_tracked(path: Path, project: Path) -> bool:
    """In a repository, anything but git's plain "no" counts as yes."""
    if not in_repository(project):
        return False
    # A linked folder or a submodule brings files that git does not list by their own names.
    inner = [folder for folder in path.parents if project in folder.parents]
    if any(folder.is_symlink() or (folder / ".git").exists() for folder in inner):
        return True
    # A repository's settings can name a monitor program, which git would start.
    git = ["git", "-c", "core.fsmonitor=", "--icase-pathspecs", "-C", str(project)]
    try:
        done = subprocess.run([*git, "ls-files", "--", path], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return True
    return bool(done.stdout)
