"""Takes the gateway out of a client at one scope, and puts the moved servers back."""

from collections.abc import Callable
from pathlib import Path

from gateway.clients.model import Client, Files, Scope, choose, locate
from gateway.clients.registry import profile
from gateway.editing.changes import Changes, shown
from gateway.editing.secrets import found_in
from gateway.editing.settings import Settings, Stage, same
from gateway.install import entry, hook_files, records, routing_block
from gateway.install.movable import alike
from gateway.install.records import Move, Receipt


def uninstall(changes: Changes, client: Client, scope: Scope) -> None:
    """What was added is found by its name, so only moved servers depend on the receipt."""
    record = records.receipt_file(changes, client, scope)
    receipt = records.read(record)
    record.text, changes.undoing = None, True
    with changes.attempt() as earlier:
        for move in receipt["moves"] if receipt else ():
            _put_back(changes, _in_current_file(changes, client.files(scope), move))
        _remove_entry(changes, client, scope)
        hook_files.remove(changes, client, scope)
        _remove_routing(changes, client, scope)
    if receipt:
        _restore_layout(changes, client, receipt, earlier)
    for file in changes.pending:
        if not file.hidden and file.text != earlier.get(file, file.original):
            fate = "deleted" if file.text is None else "edited"
            changes.report.append(f"  {shown(file.path, changes.places.project)} is {fate}")


def _in_current_file(changes: Changes, files: Files, move: Move) -> Move:
    project = changes.places.project
    if Path(move["file"]) in (locate(name, project) for name in files.former):
        return {**move, "file": str(choose(files.servers, project))}
    return move


def _remove_entry(changes: Changes, client: Client, scope: Scope) -> None:
    """Two clients may read one file, and then the entry stays for the other."""
    project = changes.places.project
    still_read = _read_by_others(changes, lambda files: files.servers)
    former = [changes.file(locate(name, project)) for name in client.files(scope).former]
    for file in entry.server_files(changes, client, scope) + former:
        if file.path not in still_read and file.get(entry.place(client)) is not None:
            file.drop(entry.place(client), prune=True)
            file.stage = Stage.GATEWAY_ENTRY


def _remove_routing(changes: Changes, client: Client, scope: Scope) -> None:
    project = changes.places.project
    still_read = _read_by_others(changes, lambda files: files.instructions)
    for name in client.files(scope).instructions:
        if (path := locate(name, project)) not in still_read:
            file = changes.file(path)
            file.text = routing_block.removed_from(file.text)


def _read_by_others(changes: Changes, kind: Callable[[Files], tuple[str, ...]]) -> set[Path]:
    return {
        choose(names, Path(other["project"]))
        for other in records.all_receipts(changes)
        if (names := kind(profile(other["client"]).files(other["scope"])))
    }


def _put_back(changes: Changes, move: Move) -> None:
    name, place = move["name"], tuple(move["place"])
    changes.secrets.update(found_in(move["entry"]))
    file = changes.file(move["file"], Stage.MOVED_SERVERS)
    policy = changes.file(move["policy"], Stage.POLICY)
    if file.get(place) is not None:
        changes.report.append(f"  {name} is in {file.path} again already, and stays as it is")
    elif file.path.parent.is_dir():
        file.put(place, move["entry"])
        changes.report.append(f"  {name} goes back to {shown(file.path, changes.places.project)}")
    upstream = policy.get(("upstreams", name))
    shared = bool(records.recorded_moves(changes, move))
    stays = upstream is not None and (shared or not alike(upstream, move["upstream"]))
    if not stays:
        policy.drop(("upstreams", name), prune=True)
        if move["secrets_file"]:
            _remove_secrets(changes, changes.file(move["secrets_file"], Stage.SECRETS), move)
    elif not shared and move["upstream"]:
        changes.report.append(f"  {name} also stays in {policy.path}, since you changed it there")
    for rule in move["rules"]:
        file, place = changes.file(rule["file"]), tuple(rule["place"])
        if rule["listed"]:
            file.discard(place, rule["value"])
        elif file.get(place) == rule["value"] and not (stays and rule["in_policy"]):
            file.drop(place, prune=True)
    if policy.changed and not (policy.text or "").strip():
        policy.text = None


def _remove_secrets(changes: Changes, file: Settings, move: Move) -> None:
    if set((file.text or "").splitlines()) <= set(move["secrets"]):
        file.text, file.hidden = None, True
    else:
        changes.next_steps.append(f"{move['name']} has its old secrets; newer are in {file.path}.")


def _restore_layout(
    changes: Changes, client: Client, receipt: Receipt, earlier: dict[Settings, str | None]
) -> None:
    """Reversing the text edits brings back order and comments, if it gives the same data."""
    for name, hunks in receipt["edits"].items():
        file = changes.file(name)
        if file.text is None:
            continue
        text = records.unedit(earlier.get(file, file.original) or "", hunks)
        if _says_the_same(client, file, text):
            file.text = text
        if name in receipt["created"] and file.text.strip() in ("", "{}"):
            file.text = None
    changes.spare_folders += filter(Path.is_dir, map(Path, receipt["created"]))


def _says_the_same(client: Client, file: Settings, text: str) -> bool:
    if file.path.suffix not in (".json", ".jsonc", ".toml", ".yaml"):
        return text.split() == (file.text or "").split()
    try:
        one, other = (hook_files.header(client) | data for data in (file.parse(text), file.get()))
    except (ValueError, TypeError):
        return False
    return same(_filled(one), _filled(other))


def _filled(data: object) -> object:
    """Without empty tables and lists, which come and go with our entries."""
    if not isinstance(data, dict):
        return data
    members = {key: _filled(value) for key, value in data.items()}
    return {key: value for key, value in members.items() if value not in ({}, [], None)}
