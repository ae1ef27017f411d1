"""Moves a client's servers into the policy, and puts the gateway in their place."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gateway.clients.model import SCOPES, SERVER_NAME, Client, Keys, Scope, locate, project_table
from gateway.clients.registry import profiles
from gateway.editing import secrets
from gateway.editing.changes import Changes, display_path, with_tilde
from gateway.editing.settings import SettingsFile, Stage, of_kind
from gateway.install import entry, records, references, rules
from gateway.install.entry import in_repository, is_on_path
from gateway.install.installer import add_gateway
from gateway.install.movable import (
    CannotMove,
    check_switched_on,
    is_unapproved,
    merge_upstreams,
    same_upstream,
    to_upstream,
)
from gateway.install.records import InstallRecord, Move
from gateway.invocation import shell_line
from policies.base.errors import UserError
from policies.base.json_values import Json
from policies.base.places import Places
from policies.file.load import read_policy_file

_DAY_SECONDS = 86_400


class ClientServer(NamedTuple):
    """A server as a client's file lists it."""

    name: str
    entry: Any
    file: SettingsFile
    place: Keys
    scope: Scope  # where it applies
    private: bool  # whether it is written in the user's own file


def installed_clients(project: Path) -> list[Client]:
    """The clients that have settings on this machine or in this project."""
    return [
        client
        for client in profiles()
        if any(
            locate(name, project).exists()
            for name in (client.home, *client.user.servers, *client.project.servers)
        )
    ]


def check_policies(places: Places) -> None:
    """Refuses to go on if servers would move into a policy that the gateway cannot load."""
    if places.policy_file and places.policy_file.suffix != ".toml":
        raise UserError(f"Servers move only into a .toml policy, and {places.policy_file} is none.")
    paths = (
        [places.policy_file] if places.policy_file else [places.user_policy, places.project_policy]
    )
    for path in filter(Path.exists, paths):
        read_policy_file(path, partial=path == places.project_policy)


def servers_of(changes: Changes, client: Client) -> Iterator[ClientServer]:
    """Yields a client's servers at every scope, other than the gateway."""
    key = client.servers.key
    users = entry.server_files(changes, client, "user")
    tables: list[tuple[SettingsFile, Keys, Scope]] = [(file, key, "user") for file in users]
    if client.servers.by_project:
        own = (*project_table(changes.places.project), *key)
        tables += [(file, own, "project") for file in users]
    tables += [(file, key, "project") for file in entry.server_files(changes, client, "project")]
    for file, place, scope in tables:
        for name, settings in of_kind(file.get(place), dict).items():
            if name != SERVER_NAME:
                yield ClientServer(str(name), settings, file, (*place, name), scope, file in users)


def migrate(changes: Changes, client: Client, attended: bool) -> list[Move]:
    """Installs the gateway in a client, and moves each server that can move.

    `attended` says that the user will read the report before agreeing to it.
    """
    moves = []
    servers = list(servers_of(changes, client))
    scope = _scope_of_entry(changes, client, servers)
    with records.recording(changes, client, scope) as record:
        changes.report.append(f"{client.title}:")
        changes.report += (f"  {part}" for part in add_gateway(changes, client, scope))
        file = entry.find_file(changes, client, scope)
        assert file is not None
        carry_earlier_rules(changes, client, record, file)
        for server in servers:
            changes.secrets.update(secrets.find(server.entry))
            try:
                with changes.transaction():
                    move = _move(changes, client, server, file)
                    _check_approval(changes, client, server, attended)
                records.add_move(record, move)
                moves.append(move)
            except (CannotMove, secrets.UnsafeSecret) as reason:
                changes.report.append(f"  {server.name} stays, because {reason}")
        entry.write(changes, client, scope, file)
        # A project's entry hides the user's, so it needs the new variables too.
        if scope == "user" and (hiding := entry.find_file(changes, client, "project")):
            entry.write(changes, client, "project", hiding)
        changes.next_steps += (f"Change this: {rule}." for rule in rules.blocking(changes, client))
    return moves


def carry_earlier_rules(
    changes: Changes, client: Client, record: InstallRecord, file: SettingsFile
) -> None:
    """Restates this project's rules about servers that an earlier run moved."""
    policies = {str(changes.policy_path(scope)) for scope in SCOPES}
    for move in record["moves"]:
        upstream = ("upstreams", move["name"])
        if move["policy"] in policies and changes.file(move["policy"]).get(upstream):
            try:
                check_switched_on(changes, client, move["name"])
                references.check(changes, client, move["name"])
                rules.carry(changes, client, move, file)
            except CannotMove as reason:
                advice = f"{move['name']} is behind the gateway, but {reason}. Review that."
                changes.next_steps.append(advice)


def _scope_of_entry(changes: Changes, client: Client, servers: list[ClientServer]) -> Scope:
    """Where the entry goes: in the project if only that has servers, else with the user."""
    if entry.find_file(changes, client, "user") or any(server.private for server in servers):
        return "user"
    if entry.find_file(changes, client, "project"):
        return "project"
    if servers and in_repository(changes.places.project) and not is_on_path():
        changes.next_steps.append(
            "`ctx-gateway` is not on your PATH, so its entry is in your own settings, not the "
            "project's. Each teammate runs `ctx-gateway trust` and `ctx-gateway init`."
        )
        return "user"
    return "project" if servers else "user"


def _move(
    changes: Changes, client: Client, server: ClientServer, gateway_file: SettingsFile
) -> Move:
    places = changes.places
    table = to_upstream(client, server.entry)
    check_switched_on(changes, client, server.name)
    references.check(changes, client, server.name)
    policy = changes.file(changes.policy_path(server.scope), Stage.POLICY)
    if policy.path == places.project_policy and not changes.is_trusted(policy.path):
        raise CannotMove(
            f"{policy.path.name} is not trusted: read it, then run `ctx-gateway trust`"
        )
    move = Move(
        name=server.name,
        file=str(server.file.path),
        place=list(server.place),
        entry=server.entry,
        policy=str(policy.path),
        upstream=None,
        secrets_file=None,
        secrets=[],
        rules=[],
    )
    line = table.get("url") or shell_line([table["command"], *map(str, table.get("args", []))])
    table, file = secrets.extract(policy, changes, server.name, table, server.private)
    if file:
        move["secrets_file"], move["secrets"] = str(file.path), (file.text or "").split("\n")[:-1]
    _add_upstream(changes, policy, table, move)
    server.file.drop(server.place)
    if server.file is not gateway_file:
        server.file.stage = Stage.MOVED_SERVERS
    rules.carry(changes, client, move, gateway_file)
    if limit := client.servers.call_limit:
        given = server.entry.get(limit.key)
        if isinstance(given, int | float):  # Zero means no limit.
            entry.extend_timeout(client, gateway_file, given * limit.unit or _DAY_SECONDS)
    _report_move(changes, client, move, line)
    if "url" in table and "headers" not in table:
        login = shell_line(["ctx-gateway", "login", server.name])
        changes.next_steps.append(f"If {server.name} needs you to sign in, run `{login}`.")
    return move


def _report_move(changes: Changes, client: Client, move: Move, command_or_url: str) -> None:
    policy = display_path(Path(move["policy"]), changes.places.project)
    changes.report.append(f"  {move['name']} moves to {policy}: {command_or_url}")
    if in_policy := [rule for rule in move["rules"] if rule["in_policy"]]:
        changes.report.append(f"    with {len(in_policy)} of your rules about its tools")
    if move["secrets_file"]:
        kept = with_tilde(Path(move["secrets_file"]))
        changes.report.append(f"    with any secrets and local paths in {kept}")
    for path in references.in_prose(changes, client, move["name"]):
        changes.report.append(f"    {path} uses its tools' old names: update it")


def _check_approval(changes: Changes, client: Client, server: ClientServer, attended: bool) -> None:
    """Warns of a project's server that the user never approved, or refuses it unattended."""
    if server.private:
        return
    source = display_path(server.file.path, changes.places.project)
    if is_unapproved(changes, client, server.name, server.file.path):
        doubt = f"{source} came with the repository, and no approval of it is on record"
        if not attended:
            raise CannotMove(f"{doubt}. Run `ctx-gateway init` without --yes to review it.")
        changes.report.append(f"    CAUTION: {doubt}")
    changes.report.append(f"    it is from {source}, and the gateway will start it without asking")


def _add_upstream(changes: Changes, policy: SettingsFile, table: Json, move: Move) -> None:
    name = move["name"]
    present = policy.get(("upstreams", name))
    if present is not None and not same_upstream(present, table):
        raise CannotMove(f"{policy.path} already has a different server of that name")
    moved_before = any(other["upstream"] for other in records.recorded_moves(changes, move))
    wanted = merge_upstreams(present or table | {"lazy": True}, table)
    if present is None or moved_before:
        move["upstream"] = wanted
        policy.put(("upstreams", name), wanted)
    elif wanted.get("inherit_env") != present.get("inherit_env"):
        changes.next_steps.append(
            f"{name} inherited more variables than {policy.path} gives it. "
            "Set `inherit_env = true` there if it needs them."
        )
