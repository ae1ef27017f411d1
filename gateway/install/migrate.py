"""Moves a client's servers into the policy, and puts the gateway in their place."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gateway.clients.model import SCOPES, SERVER_NAME, Client, Keys, Scope, locate, project_table
from gateway.clients.registry import profiles
from gateway.editing import secrets
from gateway.editing.changes import Changes, shown, with_tilde
from gateway.editing.settings import Settings, Stage
from gateway.install import approvals, entry, records, references, rules
from gateway.install.installer import add_gateway
from gateway.install.launcher import in_repository, is_on_path
from gateway.install.movable import Immovable, alike, for_both, to_upstream
from gateway.install.records import Move, Receipt
from gateway.invocation import shell_line
from policies.base.errors import UserError
from policies.base.json_values import Json
from policies.base.places import Places
from policies.file.load import read_policy_file

_A_DAY = 86_400


class Server(NamedTuple):
    name: str
    entry: Any
    file: Settings
    place: Keys
    scope: Scope  # where it applies
    private: bool  # whether it is written in the user's own file


def installed_clients(project: Path) -> list[Client]:
    return [
        client
        for client in profiles()
        if any(
            locate(name, project).exists()
            for name in (client.home, *client.user.servers, *client.project.servers)
        )
    ]


def check_policies(places: Places) -> None:
    """Servers must not move into a policy that the gateway could not load."""
    if places.policy_file and places.policy_file.suffix != ".toml":
        raise UserError(f"Servers move only into a .toml policy, and {places.policy_file} is none.")
    paths = (
        [places.policy_file] if places.policy_file else [places.user_policy, places.project_policy]
    )
    for path in filter(Path.exists, paths):
        read_policy_file(path, partial=path == places.project_policy)


def servers_of(changes: Changes, client: Client) -> Iterator[Server]:
    key = client.servers.key
    users = entry.server_files(changes, client, "user")
    tables: list[tuple[Settings, Keys, Scope]] = [(file, key, "user") for file in users]
    if client.servers.by_project:
        own = (*project_table(changes.places.project), *key)
        tables += [(file, own, "project") for file in users]
    tables += [(file, key, "project") for file in entry.server_files(changes, client, "project")]
    for file, place, scope in tables:
        table = file.get(place)
        for name, settings in table.items() if isinstance(table, dict) else ():
            if name != SERVER_NAME:
                yield Server(str(name), settings, file, (*place, name), scope, file in users)


def migrate(changes: Changes, client: Client, attended: bool) -> list[Move]:
    """`attended` says that the user will read the report before agreeing to it."""
    moves = []
    servers = list(servers_of(changes, client))
    scope = _scope_of_entry(changes, client, servers)
    with records.recording(changes, client, scope) as receipt:
        changes.report.append(f"{client.title}:")
        add_gateway(changes, client, scope)
        file = entry.holder(changes, client, scope)
        assert file is not None
        carry_earlier_rules(changes, client, receipt, file)
        for server in servers:
            changes.secrets.update(secrets.found_in(server.entry))
            try:
                with changes.attempt():
                    move = _move(changes, client, server, file)
                    _seek_approval(changes, client, server, attended)
                records.add_move(receipt, move)
                moves.append(move)
            except (Immovable, secrets.UnsafeSecret) as reason:
                changes.report.append(f"  {server.name} stays, because {reason}")
        entry.write(changes, client, scope, file)
        # A project's entry hides the user's, so it needs the new variables too.
        if scope == "user" and (hiding := entry.holder(changes, client, "project")):
            entry.write(changes, client, "project", hiding)
        changes.next_steps += (f"Change this: {rule}." for rule in rules.blocking(changes, client))
    return moves


def carry_earlier_rules(changes: Changes, client: Client, receipt: Receipt, file: Settings) -> None:
    """This project may have rules of its own about servers that were moved from another."""
    policies = {str(changes.policy_path(scope)) for scope in SCOPES}
    for move in receipt["moves"]:
        upstream = ("upstreams", move["name"])
        if move["policy"] in policies and changes.file(move["policy"]).get(upstream):
            try:
                rules.check_switched_on(changes, client, move["name"])
                references.check(changes, client, move["name"])
                rules.carry(changes, client, move, file)
            except Immovable as reason:
                advice = f"{move['name']} is behind the gateway, but {reason}. Review that."
                changes.next_steps.append(advice)


def _scope_of_entry(changes: Changes, client: Client, servers: list[Server]) -> Scope:
    """The user's entry serves every project; a project's is enough if only it has servers."""
    if entry.holder(changes, client, "user") or any(server.private for server in servers):
        return "user"
    if entry.holder(changes, client, "project"):
        return "project"
    if servers and in_repository(changes.places.project) and not is_on_path():
        changes.next_steps.append(
            "`ctx-gateway` is not on your PATH, so its entry is in your own settings, not the "
            "project's. Each teammate runs `ctx-gateway trust` and `ctx-gateway init`."
        )
        return "user"
    return "project" if servers else "user"


def _move(changes: Changes, client: Client, server: Server, gateway_file: Settings) -> Move:
    places = changes.places
    table = to_upstream(client, server.entry)
    rules.check_switched_on(changes, client, server.name)
    references.check(changes, client, server.name)
    policy = changes.file(changes.policy_path(server.scope), Stage.POLICY)
    if policy.path == places.project_policy and not changes.is_trusted(policy.path):
        raise Immovable(f"{policy.path.name} is not trusted: read it, then run `ctx-gateway trust`")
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
    table, file = secrets.keep_out_of(policy, changes, server.name, table, server.private)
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
            entry.allow_time(client, gateway_file, given * limit.unit or _A_DAY)
    changes.report.append(f"  {server.name} moves to {shown(policy.path, places.project)}: {line}")
    if count := sum(rule["in_policy"] for rule in move["rules"]):
        changes.report.append(f"    with {count} of your rules about its tools")
    if move["secrets_file"]:
        kept = with_tilde(Path(move["secrets_file"]))
        changes.report.append(f"    with any secrets and local paths in {kept}")
    for path in references.in_prose(changes, client, server.name):
        changes.report.append(f"    {path} speaks of its tools by their old names: update that")
    if "url" in table and "headers" not in table:
        login = shell_line(["ctx-gateway", "login", server.name])
        changes.next_steps.append(f"If {server.name} needs you to sign in, run `{login}`.")
    return move


def _seek_approval(changes: Changes, client: Client, server: Server, attended: bool) -> None:
    if server.private:
        return
    source = shown(server.file.path, changes.places.project)
    if approvals.is_unvetted(changes, client, server.name, server.file.path):
        doubt = f"{source} came with the repository, and no approval of it is on record"
        if not attended:
            raise Immovable(f"{doubt}. Run `ctx-gateway init` without --yes to review it.")
        changes.report.append(f"    CAUTION: {doubt}")
    changes.report.append(f"    it is from {source}, and the gateway will start it without asking")


def _add_upstream(changes: Changes, policy: Settings, table: Json, move: Move) -> None:
    name = move["name"]
    present = policy.get(("upstreams", name))
    if present is not None and not alike(present, table):
        raise Immovable(f"{policy.path} already has a different server of that name")
    moved_before = any(other["upstream"] for other in records.recorded_moves(changes, move))
    wanted = for_both(present or table | {"lazy": True}, table)
    if present is None or moved_before:
        move["upstream"] = wanted
        policy.put(("upstreams", name), wanted)
    elif wanted.get("inherit_env") != present.get("inherit_env"):
        changes.next_steps.append(
            f"{name} inherited more variables than {policy.path} gives it. "
            "Set `inherit_env = true` there if it needs them."
        )
