"""How a client's files name this program. A project's may be committed, so they hold no path."""

import shutil
from pathlib import Path
from typing import NamedTuple

from gateway.clients.model import Client, Scope, locate
from gateway.editing.changes import Changes, with_tilde
from gateway.invocation import program
from policies.base.places import APPLICATION, Places


class Launcher(NamedTuple):
    command: list[str]
    options: list[str]
    portable: bool = False


def launcher(changes: Changes, client: Client, scope: Scope) -> Launcher:
    places = changes.places
    if scope == "user" or not (is_on_path() or _must_be_portable(changes, client)):
        return Launcher(program(), policy_arguments(places))
    if not (policy := places.policy_file):
        return Launcher([APPLICATION], [], portable=True)
    name = with_tilde(policy)
    if policy.is_relative_to(places.project):
        name = "${workspaceFolder}/" + policy.relative_to(places.project).as_posix()
    return Launcher([APPLICATION], ["--policy", name], portable=True)


def policy_arguments(places: Places) -> list[str]:
    return ["--policy", str(places.policy_file)] if places.policy_file else []


def is_on_path() -> bool:
    return shutil.which(APPLICATION) is not None


def in_repository(project: Path) -> bool:
    return any((folder / ".git").exists() for folder in (project, *project.parents))


def _must_be_portable(changes: Changes, client: Client) -> bool:
    """A path that an earlier installation wrote stays, since the bare name would not start."""
    project = changes.places.project
    paths = (
        locate(name or "", project) for name in (*client.project.servers, client.project.hooks)
    )
    texts = (changes.file(path).original or "" for path in paths if path.is_file())
    return in_repository(project) and not any(program()[0] in text for text in texts)
