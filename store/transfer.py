"""Copies a SQLite store into another store."""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from store.backends.interface import Backend
from store.backends.sqlite.backend import SqliteBackend
from store.errors import StoreError

# Parents come before their children, which name them in these columns.
_NUMBERED = {
    "payloads": ("sha256",),
    "sources": ("handle",),
    "calls": ("time", "owner", "session", "tool"),
    "events": ("owner", "session", "kind", "key"),
}
_REFERENCES = {"payload": "payloads", "source": "sources", "call": "calls"}
# The word directory and vectors are made anew, and records of commands last only for minutes.
_OTHERS = """
    SELECT name FROM sqlite_master WHERE type = 'table'
    AND name NOT IN ('command_records', 'vectors')
    AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'directory%' ORDER BY rowid
"""


def merge_store(origin: SqliteBackend, target: Backend, page: Path) -> None:
    """Move the store of a worktree or subfolder into its repository's, and delete it with its page.

    Release 1 made such stores. One that is in use or cannot be copied is left for a later try.
    """
    if origin.leases():
        _report_unmerged(origin, "An older gateway is using it; restart that one.")
        return
    try:
        with closing(origin):
            copy_rows(origin, target)
        for file in (origin.path, f"{origin.path}-wal", f"{origin.path}-shm", page):
            Path(file).unlink(missing_ok=True)
    except (StoreError, OSError) as error:
        _report_unmerged(origin, str(error))


def _report_unmerged(origin: SqliteBackend, cause: str) -> None:
    print(f"ctx-gateway: {origin.path} is not in the project's store yet. {cause}", file=sys.stderr)


def copy_rows(origin: Backend, target: Backend) -> dict[str, int]:
    """Add the rows that `target` lacks, in one transaction, and count them by table."""
    ids: dict[str, dict[object, int]] = {table: {} for table in _NUMBERED}
    added = dict.fromkeys([*_NUMBERED, *(name for (name,) in origin.read(_OTHERS, {}))], 0)
    # The origin's transaction keeps its gateways from changing it meanwhile.
    with origin.transaction(), target.transaction():
        for table in added:
            for row in _rows(origin, table):
                row |= {name: ids[of][row[name]] for name, of in _REFERENCES.items() if name in row}
                if table not in _NUMBERED:
                    added[table] += target.write(
                        f"{_insert(table, row)} ON CONFLICT DO NOTHING", row
                    )
                    continue
                old = row.pop("id")
                same = " AND ".join(f"{name} = :{name}" for name in _NUMBERED[table])
                if known := target.read(f"SELECT id FROM {table} WHERE {same}", row):
                    ids[table][old] = known[0][0]
                else:
                    ids[table][old] = target.insert(_insert(table, row), row)
                    added[table] += 1
    return added


def _rows(origin: Backend, table: str) -> Iterator[dict[str, object]]:
    names = [column[1] for column in origin.read(f"PRAGMA table_info({table})", {})]
    if table not in _NUMBERED:
        rows = iter(origin.read(f"SELECT * FROM {table}", {}))
    else:  # One at a time, since a payload may be large.
        ids = origin.read(f"SELECT id FROM {table} ORDER BY id", {})
        query = f"SELECT * FROM {table} WHERE id = :id"
        rows = (origin.read(query, {"id": number})[0] for (number,) in ids)
    return (dict(zip(names, row, strict=True)) for row in rows)


def _insert(table: str, row: dict[str, object]) -> str:
    return f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})"
