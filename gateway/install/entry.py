"""The gateway's own entry in a client's list of servers."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gateway.clients.model import SERVER_NAME, Client, Keys, Scope, locate
from gateway.editing.changes import Changes
from gateway.editing.settings import Settings, Stage, value_at
from gateway.install.launcher import launcher
from policies.base.json_values import Json
from policies.file.mcp_json import policy_table
from policies.file.variables import built_in

# Without these, a client's gateway and the user's shell would look in different folders.
_FOLDER_VARIABLES = ("CTX_GATEWAY_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_ALWAYS_PASSED = {"HOME", "PATH"}
_SECONDS_TO_DIGEST = 10


def place(client: Client) -> Keys:
    return (*client.servers.key, SERVER_NAME)


def server_files(changes: Changes, client: Client, scope: Scope) -> list[Settings]:
    """In a home folder, a project's files can be the user's; they then count as the user's."""
    paths = [locate(name, changes.places.project) for name in client.files(scope).servers]
    if scope == "project":
        users = [file.path for file in server_files(changes, client, "user")]
        paths = [path for path in paths if path not in users]
    return [changes.file(path) for path in paths]


def holder(changes: Changes, client: Client, scope: Scope) -> Settings | None:
    """The file that has the entry, if one does."""
    files = server_files(changes, client, scope)
    return next((file for file in files if file.get(place(client)) is not None), None)


def argv_of(entry: object) -> list[str]:
    command, arguments = value_at(entry, ("command",)), value_at(entry, ("args",))
    words = command if isinstance(command, list) else [command]
    return [str(word) for word in words + (arguments if isinstance(arguments, list) else [])]


def write(changes: Changes, client: Client, scope: Scope, file: Settings) -> None:
    """Key by key, so that what the user added to the entry stays."""
    servers, here = client.servers, place(client)
    file.stage = max(file.stage, Stage.GATEWAY_ENTRY)
    command, options, portable = launcher(changes, client, scope)
    argv = [*command, "serve", "--client", client.id, *options]
    if servers.project_argument:
        argv += ["--project", servers.project_argument]
    start: Json = {"command": argv} if servers.argv else {"command": argv[0], "args": argv[1:]}
    if servers.workspace:
        setting, default = servers.workspace
        start["cwd"] = str(locate(str(file.get(setting) or default), Path.home()))
    if file.get(here) is None:
        file.put(here, {**start, **servers.extras})
    for key, value in start.items():
        file.put((*here, key), value)
    for _, table in _upstreams(changes):
        allow_time(client, file, table.get("timeout"))
    folders = {name: os.environ[name] for name in _FOLDER_VARIABLES if os.environ.get(name)}
    if servers.forward == "env_vars":
        for name in [*folders, *needed_variables(changes)]:
            file.add((*here, "env_vars"), name)
    elif servers.forward == "env":
        opening = "${env:" if servers.variables == "${env:}" else "${"
        references = {name: f"{opening}{name}}}" for name in needed_variables(changes)}
        if portable and folders and servers.passes_env is False:
            changes.next_steps.append(
                f"{client.title} does not pass {', '.join(folders)} to a project's entry. "
                f"Use `ctx-gateway install {client.id}` in its place."
            )
        for name, value in (references if portable else references | folders).items():
            if file.get((*here, "env", name)) is None:
                file.put((*here, "env", name), value)


def allow_time(client: Client, file: Settings, seconds: object) -> None:
    """Makes the client wait for the gateway at least as long as a server's call may take."""
    if not (limit := client.servers.call_limit) or not isinstance(seconds, int | float):
        return
    here = (*place(client), limit.key)
    present = file.get(here)
    waits = present * limit.unit if isinstance(present, int | float) else limit.default
    if 0 < waits < seconds < math.inf:
        file.put(here, round((seconds + _SECONDS_TO_DIGEST) / limit.unit))


def needed_variables(changes: Changes) -> list[str]:
    """The variables that the policy's upstreams take from the gateway's environment."""
    needed: set[str] = set()
    for policy, table in _upstreams(changes):
        if isinstance(inherited := table.get("inherit_env"), list):
            needed.update(filter(str.isidentifier, map(str, inherited)))
        needed |= referenced_variables(changes, policy, table)
    return sorted(needed - _ALWAYS_PASSED)


def referenced_variables(changes: Changes, policy: Path, table: Json) -> set[str]:
    """Those that neither the gateway nor the upstream's `env_file` defines."""
    known = built_in(changes.places)
    names = set(re.findall(r"(?<!\$)\$\{(?:env:)?([A-Za-z_]\w*)[:}]", str(table))) - known.keys()
    if isinstance(name := table.get("env_file"), str):
        name = re.sub(r"\$\{(\w+)\}", lambda found: known.get(found[1], found[0]), name)
        text = changes.file(policy.parent / os.path.expanduser(name)).text or ""
        names -= set(re.findall(r"(?m)^\s*(?:export\s+)?(\w+)\s*=", text))
    return names


def _upstreams(changes: Changes) -> Iterator[tuple[Path, Json]]:
    places = changes.places
    policies = [places.policy_file or places.user_policy]
    if not places.policy_file and changes.is_trusted(places.project_policy):
        policies.append(places.project_policy)
    for policy in policies:
        file = changes.file(policy)
        if policy.suffix == ".toml":
            upstreams = file.get(("upstreams",))
        else:
            upstreams = file.text and policy_table(file.get(), places.dialect)[0]["upstreams"]
        for table in upstreams.values() if isinstance(upstreams, dict) else ():
            if isinstance(table, dict):
                yield policy, table
