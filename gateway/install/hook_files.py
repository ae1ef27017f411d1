"""Writes the gateway's hooks into a client's settings, in that client's format."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gateway.clients.model import SERVER_NAME, Client, Hook, Keys, Scope, choose, locate
from gateway.editing.changes import Changes
from gateway.editing.settings import SettingsFile, of_kind
from gateway.install.entry import launcher
from gateway.invocation import shell_line
from policies.base.json_values import Json

_HEADERS: dict[str | None, Json] = {
    "copilot": {"version": 1},
    "cursor": {"version": 1},
    "agent": {"name": SERVER_NAME, "tools": ["*"], "includeMcpJson": True},
}


def location(changes: Changes, client: Client, scope: Scope) -> Path | None:
    """The file, or the plugin's folder, that holds a client's hooks at a scope."""
    name = client.files(scope).hooks
    return locate(name, changes.places.project) if name else None


def are_installed(changes: Changes, client: Client, scope: Scope) -> bool:
    if not (path := location(changes, client, scope)):
        return False
    if client.hooks.shape == "plugin":
        return any(changes.file(path / name).text for name in _plugin_files(changes, client, scope))
    return _is_ours(client, changes.file(path).get(_root(client)))


def write(changes: Changes, client: Client, scope: Scope) -> None:
    """Adds the hooks that the client's profile asks for, and removes our outdated ones."""
    if not (path := location(changes, client, scope)):
        return
    if client.hooks.shape == "plugin":
        for name, text in _plugin_files(changes, client, scope).items():
            changes.file(path / name).text = text
        _switch_plugin(changes, client, on=True)
        return
    file = changes.file(path)
    for key, value in header(client).items():
        if file.get((key,)) is None:
            file.put((key,), value)
    wanted = list(_items(changes, client, scope))
    for place, item in wanted:
        if _without_timeout(item) not in _without_timeout(of_kind(file.get(place), list)):
            file.add(place, item)
    _remove_items(client, file, keep=[(place, _without_timeout(item)) for place, item in wanted])


def remove(changes: Changes, client: Client, scope: Scope) -> None:
    """Removes our hooks, and leaves the user's."""
    if not (path := location(changes, client, scope)) or not are_installed(changes, client, scope):
        return
    if client.hooks.shape == "plugin":
        for name in _plugin_files(changes, client, scope):
            changes.file(path / name).text = None
        _switch_plugin(changes, client, on=False)
        return
    file = changes.file(path)
    _remove_items(client, file, keep=[])
    if file.get() == header(client) and SERVER_NAME in path.name:
        file.text = None


def header(client: Client) -> Json:
    """The keys that a client's file of hooks needs besides the hooks."""
    return _HEADERS.get(client.hooks.shape, {})


def _plugin_files(changes: Changes, client: Client, scope: Scope) -> dict[str, str]:
    command, options, _ = launcher(changes, client, scope)
    return client.plugin_files(command, options)


def _switch_plugin(changes: Changes, client: Client, on: bool) -> None:
    for place in client.hooks.enable_plugin:
        file = changes.file(choose(client.user.servers, changes.places.project))
        # A place that names us is a switch; any other is a list of enabled plugins.
        if SERVER_NAME in place and on:
            file.put(place, True)
        elif SERVER_NAME in place:
            file.drop(place, prune=True)
        elif on:
            file.add(place, SERVER_NAME)
        else:
            file.discard(place, SERVER_NAME)


def _root(client: Client) -> Keys:
    return (SERVER_NAME,) if client.hooks.shape == "grouped" else ("hooks",)


def _items(changes: Changes, client: Client, scope: Scope) -> Iterator[tuple[Keys, Json]]:
    """Each hook, and the list that it belongs in."""
    command, options, _ = launcher(changes, client, scope)
    for hook in client.hooks.events:
        item = _item(client, hook, [*command, "hook", client.id, hook.event, *options])
        yield _root(client) if client.hooks.shape == "kimi" else (*_root(client), hook.event), item


def _item(client: Client, hook: Hook, argv: list[str]) -> Json:
    line, timeout = shell_line(argv), hook.timeout or client.hooks.timeout
    matcher = {"matcher": hook.matcher} if hook.matcher else {}
    handler = {"type": "command", "command": line, "timeout": timeout}
    match client.hooks.shape:
        case "nested":
            return {**matcher, "hooks": [handler]}
        case "grouped" if "Tool" in hook.event:
            return {"matcher": hook.matcher or "*", "hooks": [handler]}
        case "copilot":
            quoted = " ".join("'" + word.replace("'", "''") + "'" for word in argv)
            shells = {"bash": shlex.join(argv), "powershell": f"& {quoted}"}
            return {"type": "command", **shells, **matcher, "timeoutSec": timeout}
        case "cursor":
            return {"command": line, **matcher, "timeout": timeout}
        case "kimi":
            return {"event": hook.event, **matcher, "command": line, "timeout": timeout}
        case "agent":
            return {**matcher, "command": line, "timeout_ms": timeout}
    return handler


def _remove_items(client: Client, file: SettingsFile, keep: list[tuple[Keys, Json]]) -> None:
    root = _root(client)
    events = file.get(root)
    for place in [(*root, event) for event in events] if isinstance(events, dict) else [root]:
        for index, item in reversed(list(enumerate(of_kind(file.get(place), list)))):
            if (place, _without_timeout(item)) in keep or not _is_ours(client, item):
                continue
            handlers = item.get("hooks", []) if isinstance(item, dict) else []
            ours = [handler for handler in handlers if _is_ours(client, handler)]
            if len(ours) == len(handlers):
                file.drop((*place, index), prune=True)
                continue
            # The user has put a hook of their own into our group.
            for handler in ours:
                file.discard((*place, index, "hooks"), handler)


def _without_timeout(item: Any) -> Any:
    """A hook as it is compared: without its timeout, which the user may have tuned."""
    if isinstance(item, list):
        return list(map(_without_timeout, item))
    if isinstance(item, dict):
        return {key: _without_timeout(value) for key, value in item.items() if "timeout" not in key}
    return item


def _is_ours(client: Client, value: Any) -> bool:
    """Whether a value runs our `hook` command, from any copy of the program."""
    return bool(re.search(rf"gateway(\.exe)?\W* hook {client.id} ", str(value)))
