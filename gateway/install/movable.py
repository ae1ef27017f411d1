"""Decides whether a client's server can move into the policy, and what it becomes there."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gateway.clients.model import SCOPES, Client, Keys, Scope, locate, project_table
from gateway.editing.changes import Changes
from gateway.editing.settings import SettingsFile, of_kind, same, value_at
from gateway.install.entry import argv_of, in_repository
from policies.base.errors import PolicyError, UserError
from policies.base.json_values import Json
from policies.file.mcp_json import Untranslatable, translate
from policies.file.model import Upstream
from policies.file.validation import build

_REFERENCE = r"\$\{(?:env:)?(\w+)(?::-\$(?:\1|\{\1\}))?\}"


class CannotMove(UserError):
    """A server must stay in its client. The message is a clause that says why."""


def _is_switched_off(entry: Any) -> bool:
    return value_at(entry, ("enabled",)) is False or value_at(entry, ("disabled",)) is True


def to_upstream(client: Client, entry: Any) -> Json:
    """Translates a client's entry into the policy's table for it, or raises `CannotMove`."""
    if not isinstance(entry, dict):
        raise CannotMove("its entry is not a table of settings")
    if _is_switched_off(entry):
        raise CannotMove("it is switched off")
    if re.search(r"gateway(\.exe)? serve\b", " ".join(argv_of(entry))):
        raise CannotMove("it is a gateway itself")
    try:
        table, unknown = translate(entry, client.dialect)
        if unknown:
            raise CannotMove(f'the policy has no equivalent of its "{unknown[0]}" setting')
        table.pop("enabled", None)
        build(Upstream, table)
    except Untranslatable as reason:
        raise CannotMove(str(reason)) from reason
    except PolicyError as error:
        raise CannotMove(f"its entry is malformed ({str(error).rstrip('.')})") from error
    if bool(table.get("command")) == bool(table.get("url")):
        raise CannotMove("it needs either a command or a URL, as an extension's server has neither")
    if "url" in table and not re.match(r"(?i)https?://|\$\{", table["url"]):
        raise CannotMove("its URL is not an HTTP one")
    return table


def same_upstream(one: Any, other: Any) -> bool:
    """Whether two upstreams differ only in the defaults of the clients that they came from."""
    return same(_without_client_defaults(one), _without_client_defaults(other))


def merge_upstreams(present: Json, table: Json) -> Json:
    """`present`, with the keys that only `table` has, inheriting the variables of both."""
    merged = table | present
    first, second = (each.get("inherit_env") or [] for each in (present, table))
    if first is True or second is True:
        merged["inherit_env"] = True
    elif first or second:
        merged["inherit_env"] = list(dict.fromkeys(first + second))
    return merged


def _without_client_defaults(value: Any) -> Any:
    if isinstance(value, dict):
        defaults = ("inherit_env", "if_unset", "lazy")
        return {
            key: _without_client_defaults(item)
            for key, item in value.items()
            if key not in defaults
        }
    if isinstance(value, list):
        return list(map(_without_client_defaults, value))
    return re.sub(_REFERENCE, r"${\1}", value) if isinstance(value, str) else value


def is_unapproved(changes: Changes, client: Client, server: str, listed_in: Path) -> bool:
    """Whether a server came with the repository, and no file of the user's own approves it.

    Clients ask before they start such a server, and moving it must not skip that question.
    """
    project = changes.places.project
    return _is_tracked(listed_in, project) and not any(
        scope == "user" or not _is_tracked(file.path, project)
        for scope, file in settings_files(changes, client)
        for key in client.rules.approvals
        for value in _values_for_project(file, project, key)
        if value is True or value == "trusted" or (isinstance(value, list) and server in value)
    )


def _is_tracked(path: Path, project: Path) -> bool:
    """Whether git may track a file. In a repository, anything but its plain no counts as yes."""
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


def check_switched_on(changes: Changes, client: Client, server: str) -> None:
    """Refuses a server that the client has switched off, since moving it would start it."""
    project = changes.places.project
    for _, file in settings_files(changes, client):
        listed = any(
            server in of_kind(names, list)
            for key in client.rules.switched_off
            for names in _values_for_project(file, project, key)
        )
        if listed or _is_switched_off(file.get((*client.servers.key, server))):
            raise CannotMove("it is switched off")
        if file.get((*client.servers.key, server)) is not None:
            # It serves every project, and behind the gateway it would serve them all.
            for folder, settings in of_kind(file.get(project_table(project)[:1]), dict).items():
                lists = (
                    of_kind(value_at(settings, key), list) for key in client.rules.switched_off
                )
                if any(server in names for names in lists):
                    raise CannotMove(f"it is switched off in {folder}")


def settings_files(changes: Changes, client: Client) -> Iterator[tuple[Scope, SettingsFile]]:
    """Each of a client's existing files of servers and rules, with its scope."""
    seen = set()
    for scope in SCOPES:
        for name in (*client.files(scope).servers, *client.files(scope).rules):
            path = locate(name, changes.places.project)
            for file in map(changes.file, sorted(path.glob("*.toml")) if path.is_dir() else [path]):
                if file not in seen and file.text:
                    seen.add(file)
                    yield scope, file


def _values_for_project(file: SettingsFile, project: Path, key: Keys) -> tuple[Any, Any]:
    """A setting as it stands for every project, and for this one."""
    return file.get(key), file.get((*project_table(project), *key))
