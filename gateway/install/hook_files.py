"""Puts the hooks that a client's profile asks for into its shape of file."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gateway.clients.model import SERVER_NAME, Client, Hook, Keys, Scope, choose, locate
from gateway.editing.changes import Changes
from gateway.editing.settings import Settings
from gateway.install.launcher import launcher
from gateway.invocation import shell_line
from policies.base.json_values import Json

_HEADERS: dict[str | None, Json] = {
    "copilot": {"version": 1},
    "cursor": {"version": 1},
    "agent": {"name": SERVER_NAME, "tools": ["*"], "includeMcpJson": True},
}


def location(changes: Changes, client: Client, scope: Scope) -> Path | None:
    name = client.files(scope).hooks
    return locate(name, changes.places.project) if name else None


def are_wired(changes: Changes, client: Client, scope: Scope) -> bool:
    if not (path := location(changes, client, scope)):
        return False
    if client.hooks.shape == "plugin":
        return any(changes.file(path / name).text for name in _shims(changes, client, scope))
    return _is_ours(client, changes.file(path).get(_root(client)))


def write(changes: Changes, client: Client, scope: Scope) -> None:
    if not (path := location(changes, client, scope)):
        return
    if client.hooks.shape == "plugin":
        for name, text in _shims(changes, client, scope).items():
            changes.file(path / name).text = text
        _switch_plugin(changes, client, on=True)
        return
    file = changes.file(path)
    for key, value in header(client).items():
        if file.get((key,)) is None:
            file.put((key,), value)
    wanted = list(_items(changes, client, scope))
    for place, item in wanted:
        present = file.get(place)
        if _without_timeout(item) not in map(
            _without_timeout, present if isinstance(present, list) else []
        ):
            file.add(place, item)
    _remove_items(client, file, keep=[(place, _without_timeout(item)) for place, item in wanted])


def remove(changes: Changes, client: Client, scope: Scope) -> None:
    if not (path := location(changes, client, scope)) or not are_wired(changes, client, scope):
        return
    if client.hooks.shape == "plugin":
        for name in _shims(changes, client, scope):
            changes.file(path / name).text = None
        _switch_plugin(changes, client, on=False)
        return
    file = changes.file(path)
    _remove_items(client, file, keep=[])
    if file.get() == header(client) and SERVER_NAME in path.name:
        file.text = None


def header(client: Client) -> Json:
    """The keys that a file of hooks needs besides them."""
    return _HEADERS.get(client.hooks.shape, {})


def _shims(changes: Changes, client: Client, scope: Scope) -> dict[str, str]:
    command, options, _ = launcher(changes, client, scope)
    return client.plugin_files(command, options)


def _switch_plugin(changes: Changes, client: Client, on: bool) -> None:
    for place in client.hooks.enable_plugin:
        file = changes.file(choose(client.user.servers, changes.places.project))
        if SERVER_NAME not in place:
            (file.add if on else file.discard)(place, SERVER_NAME)
        elif on:
            file.put(place, True)
        else:
            file.drop(place, prune=True)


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


def _remove_items(client: Client, file: Settings, keep: list[tuple[Keys, Json]]) -> None:
    root = _root(client)
    events = file.get(root)
    for place in [(*root, event) for event in events] if isinstance(events, dict) else [root]:
        items = file.get(place)
        for index, item in reversed(list(enumerate(items if isinstance(items, list) else []))):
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
    """The user may have tuned it."""
    if isinstance(item, list):
        return list(map(_without_timeout, item))
    if isinstance(item, dict):
        return {key: _without_timeout(value) for key, value in item.items() if "timeout" not in key}
    return item


def _is_ours(client: Client, value: Any) -> bool:
    """Whichever copy of the program it runs."""
    return bool(re.search(rf"gateway(\.exe)?\W* hook {client.id} ", str(value)))
