"""Carries a client's rules about a server's tools over to the tools' new names.

A denial goes into the policy, which closes every route to the tool. A rule that asks is repeated
in the client under the new name, and the policy makes the tool `direct`, so that `ctx_call` and
scripts cannot go round the question. An approval is repeated only for the tools that it named.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gateway.catalog.entries import name_tools
from gateway.clients.model import (
    SERVER_NAME,
    Client,
    Keys,
    Scope,
    Verdict,
)
from gateway.editing.changes import Changes
from gateway.editing.settings import SettingsFile, of_kind, value_at
from gateway.install import entry
from gateway.install.movable import CannotMove, settings_files
from gateway.install.records import AddedRule, Move
from policies.file.model import Policy

_LONGER_THAN_ANY_NAME = 65
# Keys that make a rule conditional, which a policy cannot express.
_CONDITIONS = {"argsPattern", "interactive", "modes", "subagent", "toolAnnotations"}


class _ClientRule(NamedTuple):
    """One of a client's rules about tools, and where it is written."""

    verdict: Verdict
    pattern: str
    file: SettingsFile
    scope: Scope
    shape: Literal["list", "map", "row", "entry"]
    place: Keys
    value: Any = None


def carry(changes: Changes, client: Client, move: Move, gateway_file: SettingsFile) -> None:
    """Restates each rule about a moved server, and notes the additions in `move`."""
    server = move["name"]
    denied_broadly = False
    for rule in [*_rules(changes, client), *_approval_modes(client, move, gateway_file)]:
        for tool in _tools_named(client, rule, server):
            if rule.shape != "list" and rule.verdict != "deny" and denied_broadly:
                raise CannotMove(f'"{rule.pattern}" is an exception to a denial; a policy has none')
            if rule.verdict != "deny" and _covers_gateway(client, rule):
                continue
            if rule.verdict != "deny":
                _restate(client, move, rule, tool)
            elif "*" in tool:
                denied_broadly = True
            if rule.verdict != "allow":
                glob = re.sub(r"[^A-Za-z\d_-]", "?", server) + "__" + tool.replace("[", "[[]")
                place = ("tools", glob, "deny" if rule.verdict == "deny" else "direct")
                policy = changes.file(changes.policy_path(rule.scope))
                _add(move, policy, place, True, in_policy=True)


def blocking(changes: Changes, client: Client) -> Iterator[str]:
    """Describes each of the client's settings that keeps it from using the gateway at all."""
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


def _rules(changes: Changes, client: Client) -> Iterator[_ClientRule]:
    """Yields a client's rules. Outside lists, where a denial always wins, later ones prevail."""
    rows = []
    for scope, file in settings_files(changes, client):
        for verdict, place in client.rules.lists.items():
            for name in of_kind(file.get(place), list):
                yield _ClientRule(verdict, str(name), file, scope, "list", place)
        for place in client.rules.maps:
            for name, value in of_kind(file.get(place), dict).items():
                yield _ClientRule(_verdict(value), name, file, scope, "map", place, value)
        for row in of_kind(file.get(client.rules.rows), list):
            verdict = _verdict(value_at(row, ("decision",)))
            rows += [
                _ClientRule(verdict, name, file, scope, "row", client.rules.rows, row)
                for name in _names_in_row(client, of_kind(row, dict))
            ]
    yield from sorted(rows, key=lambda rule: of_kind(rule.value.get("priority"), int))


def _names_in_row(client: Client, row: dict[str, Any]) -> list[str]:
    tools = row.get("toolName", "*" if "mcpName" in row else [])
    template = client.rules.tool_name if "mcpName" in row else "{tool}"
    names = tools if isinstance(tools, list) else [tools]
    return [template.format(server=row.get("mcpName"), tool=name) for name in names]


def _approval_modes(
    client: Client, move: Move, gateway_file: SettingsFile
) -> Iterator[_ClientRule]:
    """Yields the approval modes of single tools, which Codex keeps in the server's entry."""
    scope: Scope = "project" if Path(move["policy"]).name == "ctx-gateway.toml" else "user"
    for tool, value in of_kind(move["entry"].get("tools"), dict).items():
        if (mode := value_at(value, ("approval_mode",))) not in (None, "auto"):
            verdict: Verdict = "allow" if mode == "approve" else "ask"
            place = (*entry.place(client), "tools")
            name = tool_prefix(client, move["name"]) + tool
            yield _ClientRule(verdict, name, gateway_file, scope, "entry", place, value)


def _verdict(value: Any) -> Verdict:
    words = list(value.values()) if isinstance(value, dict) else [value]
    if "deny" in words or value is False:
        return "deny"
    return "ask" if any(word in ("ask", "ask_user", "confirm") for word in words) else "allow"


def tool_prefix(client: Client, server: str) -> str:
    """What the client puts before the names of a server's tools."""
    if "_" in client.rules.tool_name:
        server = re.sub(r"[^A-Za-z\d_-]", "_", server)
    return client.rules.tool_name.partition("{tool}")[0].format(server=server)


def _covers_gateway(client: Client, rule: _ClientRule) -> bool:
    return "*" in _tool_globs(client, rule.pattern, SERVER_NAME)


def _tools_named(client: Client, rule: _ClientRule, server: str) -> list[str]:
    named = rule.pattern.startswith(tool_prefix(client, server).rstrip("_:"))
    if rule.verdict == "allow" and not named:
        return []
    tools = _tool_globs(client, rule.pattern, server)
    conditions = rule.value.keys() & _CONDITIONS if rule.shape == "row" else None
    if tools and conditions and rule.verdict == "deny":
        raise CannotMove(f'a rule in {rule.file.path} denies by "{min(conditions)}"')
    return tools


def _tool_globs(client: Client, pattern: str, server: str) -> list[str]:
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


def _restate(client: Client, move: Move, rule: _ClientRule, tool: str) -> None:
    """Repeats a rule for the tool's new name, in the same file and form."""
    server = move["name"]
    listed = _listed_name(server, tool)
    if "*" in tool or "?" in tool:
        # A long name is listed shortened, which only a short fixed start survives.
        listed = _listed_name(server, "_")[:-1] + tool
        longest = _listed_name(server, tool.replace("*", "x" * _LONGER_THAN_ANY_NAME))
        if not (client.rules.globs and fnmatchcase(longest, listed)):
            if rule.verdict == "allow":
                return
            raise CannotMove(f'"{rule.pattern}" asks first, and cannot be said of the new names')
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
    file: SettingsFile,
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
    added = AddedRule(
        file=str(file.path), place=list(place), value=value, listed=listed, in_policy=in_policy
    )
    if file.text != before and added not in move["rules"]:
        move["rules"].append(added)
