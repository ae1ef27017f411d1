"""Records which project policies the user trusts.

A project's policy arrives with a clone, so until it is trusted it can only restrict.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from policies.base.files import read_text, write_atomically
from policies.base.json_values import Json
from policies.base.places import Places, all_trees, private_folder
from policies.file.model import RULED_TOOLS
from policies.file.validation import KeyPath, dotted

_RECORD, _UPCOMING = "trusted.toml", "trusted-next.toml"
_ANY = object()
# By table and key: the value that narrows what an agent can do.
_RESTRICTIONS: dict[tuple[str, str], Any] = {
    ("upstreams", "enabled"): False,
    ("upstreams", "read_only"): True,
    ("upstreams", "deny"): _ANY,
    ("tools", "deny"): True,
    ("tools", "direct"): True,
    ("tools", "scripts"): False,
    ("sandbox", "confinement"): "required",
    ("sandbox", "network"): False,
    ("fetch", "strict"): True,
    ("permissions", "ask"): _ANY,
    ("permissions", "deny"): _ANY,
}


def is_trusted(places: Places, text: str) -> bool:
    """Whether the same settings were accepted for any working tree of the repository."""
    return any(_records_trusting(places, text))


def accept(places: Places, text: str) -> None:
    """Trust this text as the project's policy."""
    _write_record(places, _RECORD, text)
    (places.data_of(places.project) / _UPCOMING).unlink(missing_ok=True)


def accept_upcoming(places: Places, text: str) -> None:
    """Also trust a text that is about to be written, so that a crash leaves either one trusted."""
    _write_record(places, _UPCOMING, text)


def accepted_text(places: Places) -> str:
    """The text that was last trusted for this project. Raises OSError if none was."""
    heading, _, text = read_text(places.data_of(places.project) / _RECORD).partition("\n")
    return text if heading == _heading(places.project) else ""


def revoke(places: Places) -> None:
    """Withdraw trust from the project's policy, in every working tree that shares it."""
    file = places.policy_in_force
    shared = list(_records_trusting(places, read_text(file))) if file.is_file() else []
    for record in (*shared, *(places.data_of(places.project) / n for n in (_RECORD, _UPCOMING))):
        record.unlink(missing_ok=True)


def restrictions(table: Json, path: KeyPath = ()) -> tuple[Json, list[str]]:
    """The part of a valid policy that only restricts, and the keys of the rest."""
    kept: Json = {}
    ignored: list[str] = []
    depth = 2 if path[:1] in (("upstreams",), ("tools",)) else 1
    for key, value in table.items():
        if len(path) < depth:
            inner, dropped = restrictions(value, (*path, key))
            if inner:
                kept[key] = inner
            ignored += dropped
        elif path == ("permissions",) and (*path, key) in _RESTRICTIONS:
            # A rule that cannot apply would stop every script.
            kept[key] = [rule for rule in value if _can_apply(rule)]
            ignored += map(ascii, sorted(set(value) - set(kept[key])))
        elif _RESTRICTIONS.get((path[0], key)) in (_ANY, value):
            kept[key] = value
        else:
            ignored.append(dotted((*path, key)))
    return kept, ignored


def _can_apply(rule: str) -> bool:
    return rule.partition("(")[0].strip() in RULED_TOOLS and "\0" not in rule


def _records_trusting(places: Places, text: str) -> Iterator[Path]:
    """The records that trust this text. Each tree has its own, as branches may differ."""
    for folder in dict.fromkeys([places.project, *all_trees(places.tree)]):
        for record in (places.data_of(folder) / name for name in (_RECORD, _UPCOMING)):
            with suppress(OSError, ValueError, RecursionError):
                heading, _, accepted = read_text(record).partition("\n")
                is_same = accepted == text or _normalised(accepted) == _normalised(text)
                if is_same and heading == _heading(folder):
                    yield record


def _normalised(text: str) -> str:
    """The settings without comments and layout, but in order, which matters among tool rules."""
    import tomllib

    return repr(tomllib.loads(text))


def _write_record(places: Places, name: str, text: str) -> None:
    record = private_folder(places.data_of(places.project)) / name
    write_atomically(record, f"{_heading(places.project)}\n{text}", private=True)


def _heading(folder: Path) -> str:
    return f"# Accepted for {str(folder)!a}"
