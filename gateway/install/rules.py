"""Carries a client's rules about a server's tools over to the tools' new names.

A denial goes into the policy, which closes every route to the tool. A rule that asks is repeated
in the client under the new name, and the policy makes the tool `direct`, so that `ctx_call` and
scripts cannot go round the question. An approval is repeated only for the tools that it named.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from gateway.catalog.entries import name_tools
from gateway.clients.model import (
    SCOPES,
    SERVER_NAME,
    Client,
    Keys,
    Scope,
    Verdict,
    locate,
    project_table,
)
from gateway.editing.changes import Changes
from gateway.editing.settings import Settings, value_at
from gateway.install import entry
from gateway.install.movable import Immovable, is_switched_off
from gateway.install.records import Addition, Move
from policies.file.model import Policy

_CONDITIONS = {"argsPattern", "interactive", "modes", "subagent", "toolAnnotations"}


class Rule(NamedTuple):
    verdict: Verdict
    pattern: str
    file: Settings
    scope: Scope
    shape: str  # "list", "map", "row" or "entry"
    place: Keys
    value: Any = None


def check_switched_on(changes: Changes, client: Client, server: str) -> None:
    """Moving a server that the client holds back would start it."""
    project = changes.places.project
    for _, file in settings_files(changes, client):
        listed = any(
            server in _of_kind(names, list)
            for key in client.rules.switched_off
            for names in values_for_project(file, project, key)
        )
        if listed or is_switched_off(file.get((*client.servers.key, server))):
            raise Immovable("it is switched off")
        if file.get((*client.servers.key, server)) is not None:
            # It serves every project, and behind the gateway it would serve them all.
            for folder, settings in _of_kind(file.get(project_table(project)[:1]), dict).items():
                lists = (
                    _of_kind(value_at(settings, key), list) for key in client.rules.switched_off
                )
                if any(server in names for names in lists):
                    raise Immovable(f"it is switched off in {folder}")


def carry(changes: Changes, client: Client, move: Move, gateway_file: Settings) -> None:
    server = move["name"]
    denied_broadly = False
    for rule in [*_rules(changes, client), *_approval_modes(client, move, gateway_file)]:
        for tool in _tools_named(client, rule, server):
            if rule.shape != "list" and rule.verdict != "deny" and denied_broadly:
                raise Immovable(f'"{rule.pattern}" is an exception to a denial; a policy has none')
            if rule.verdict != "deny" and _covers_gateway(client, rule):
                continue
            if rule.verdict == "deny":
                denied_broadly |= "*" in tool
            else:
                _repeat(client, move, rule, tool)
            if rule.verdict != "allow":
                glob = re.sub(r"[^A-Za-z\d_-]", "?", server) + "__" + tool.replace("[", "[[]")
                place = ("tools", glob, "deny" if rule.verdict == "deny" else "direct")
                policy = changes.file(changes.policy_path(rule.scope))
                _add(move, policy, place, True, in_policy=True)


def blocking(changes: Changes, client: Client) -> Iterator[str]:
    """The client's settings that keep it from using the gateway at all."""
    denial = None
    for rule in _rules(changes, client):
        if _covers_gateway(client, rule) and (rule.verdict == "deny" or rule.shape != "list"):
            denial = rule if rule.verdict == "deny" else None
    if denial:
        yield f'"{denial.pattern}" in {denial.file.path} denies the gateway\'s own tools'
    for _, file in settings_files(changes, client):
        allowed = file.get(("mcp", "allowed"))
        if isinstance(allowed, list) and allowed and SERVER_NAME not in allowed:
            yield f'"mcp.allowed" in {file.path} does not list {SERVER_NAME}'


def settings_files(changes: Changes, client: Client) -> Iterator[tuple[Scope, Settings]]:
    seen = set()
    for scope in SCOPES:
        for name in (*client.files(scope).servers, *client.files(scope).rules):
            path = locate(name, changes.places.project)
            for file in map(changes.file, sorted(path.glob("*.toml")) if path.is_dir() else [path]):
                if file not in seen and file.text:
                    seen.add(file)
                    yield scope, file


def values_for_project(file: Settings, project: Path, key: Keys) -> tuple[Any, Any]:
    """A setting as it stands for every project, and for this one."""
    return file.get(key), file.get((*project_table(project), *key))


def _rules(changes: Changes, client: Client) -> Iterator[Rule]:
    """Outside lists, where a denial always wins, later rules take precedence."""
    rows = []
    for scope, file in settings_files(changes, client):
        for verdict, place in client.rules.lists.items():
            for name in _of_kind(file.get(place), list):
                yield Rule(verdict, str(name), file, scope, "list", place)
        for place in client.rules.maps:
            for name, value in _of_kind(file.get(place), dict).items():
                yield Rule(_verdict(value), name, file, scope, "map", place, value)
        for row in _of_kind(file.get(client.rules.rows), list):
            verdict = _verdict(value_at(row, ("decision",)))
            rows += [
                Rule(verdict, name, file, scope, "row", client.rules.rows, row)
                for name in _names_in_row(client, _of_kind(row, dict))
            ]
    yield from sorted(rows, key=lambda rule: _of_kind(rule.value.get("priority"), int))


def _names_in_row(client: Client, row: dict[str, Any]) -> list[str]:
    tools = row.get("toolName", "*" if "mcpName" in row else [])
    template = client.rules.tool_name if "mcpName" in row else "{tool}"
    names = tools if isinstance(tools, list) else [tools]
    return [template.format(server=row.get("mcpName"), tool=name) for name in names]


def _approval_modes(client: Client, move: Move, gateway_file: Settings) -> Iterator[Rule]:
    """Codex keeps these in the server's entry."""
    scope: Scope = "project" if Path(move["policy"]).name == "ctx-gateway.toml" else "user"
    for tool, value in _of_kind(move["entry"].get("tools"), dict).items():
        if (mode := value_at(value, ("approval_mode",))) not in (None, "auto"):
            verdict: Verdict = "allow" if mode == "approve" else "ask"
            place = (*entry.place(client), "tools")
            name = tool_prefix(client, move["name"]) + tool
            yield Rule(verdict, name, gateway_file, scope, "entry", place, value)


def _of_kind(value: Any, kind: type) -> Any:
    return value if isinstance(value, kind) else kind()


def _verdict(value: Any) -> Verdict:
    words = list(value.values()) if isinstance(value, dict) else [value]
    if "deny" in words or value is False:
        return "deny"
    return "ask" if any(word in ("ask", "ask_user", "confirm") for word in words) else "allow"


def tool_prefix(client: Client, server: str) -> str:
    if "_" in client.rules.tool_name:
        server = re.sub(r"[^A-Za-z\d_-]", "_", server)
    return client.rules.tool_name.partition("{tool}")[0].format(server=server)


def _covers_gateway(client: Client, rule: Rule) -> bool:
    return "*" in _tails(client, rule.pattern, SERVER_NAME)


def _tools_named(client: Client, rule: Rule, server: str) -> list[str]:
    named = rule.pattern.startswith(tool_prefix(client, server).rstrip("_:"))
    if rule.verdict == "allow" and not named:
        return []
    tools = _tails(client, rule.pattern, server)
    conditions = rule.value.keys() & _CONDITIONS if rule.shape == "row" else None
    if tools and conditions and rule.verdict == "deny":
        raise Immovable(f'a rule in {rule.file.path} denies by "{min(conditions)}"')
    return tools


def _tails(client: Client, pattern: str, server: str) -> list[str]:
    """Globs over a server's own tool names that together match what `pattern` does."""
    prefix = tool_prefix(client, server)
    pattern = pattern.removesuffix(client.rules.tool_name.partition("{tool}")[2])
    if pattern == prefix.removesuffix("__"):
        return ["*"]
    rests = {re.sub(r"\*+", "*", pattern)}
    for character in prefix:
        rests |= {rest[1:] for rest in rests if rest.startswith("*")}
        stepped = {rest[1:] for rest in rests if rest[:1] in (character, "?")}
        rests = stepped | {rest for rest in rests if rest.startswith("*")}
    return ["*"] if "*" in rests else sorted(rests - {""})


def _repeat(client: Client, move: Move, rule: Rule, tool: str) -> None:
    """Says the same of the tool's new name, in the same file and form."""
    server = move["name"]
    listed = _listed_name(server, tool)
    if "*" in tool or "?" in tool:
        # A long name is listed shortened, which only a short fixed start survives.
        listed = _listed_name(server, "_")[:-1] + tool
        longest = _listed_name(server, tool.replace("*", "x" * 64) + "x" * tool.endswith("*"))
        if not (client.rules.globs and fnmatchcase(longest, listed)):
            if rule.verdict == "allow":
                return
            raise Immovable(f'"{rule.pattern}" asks first, and cannot be said of the new names')
    name = client.rules.tool_name.format(server=SERVER_NAME, tool=listed)
    if rule.shape == "list":
        _add(move, rule.file, rule.place, name, listed=True)
    elif rule.shape == "row":
        row = rule.value | {"mcpName": SERVER_NAME, "toolName": listed}
        _add(move, rule.file, rule.place, row, listed=True)
    else:
        _add(move, rule.file, (*rule.place, name if rule.shape == "map" else listed), rule.value)


def _listed_name(server: str, tool: str) -> str:
    entries, _ = name_tools(Policy(), {server: [{"name": tool}]}, ())
    return next(iter(entries))


def _add(
    move: Move,
    file: Settings,
    place: Keys,
    value: Any,
    listed: bool = False,
    in_policy: bool = False,
) -> None:
    before = file.text
    if listed:
        file.add(place, value)
    elif in_policy or file.get(place) is None:
        file.put(place, value)
    added = Addition(
        file=str(file.path), place=list(place), value=value, listed=listed, in_policy=in_policy
    )
    if file.text != before and added not in move["rules"]:
        move["rules"].append(added)
