"""The word directory as an FTS5 table. Triggers queue new payloads, and forget deleted ones."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice

from store.backends.sqlite.database import Database
from store.directory import STRETCH_BITS

_STRETCHES_A_TRANSACTION = 50
# Asked this way round, both tests use the index `sources_of_users`, which is empty on a laptop.
_OF_USERS = "SELECT payload FROM sources WHERE owner != ''"


class FtsDirectory:
    def __init__(self, database: Database, owner: str) -> None:
        self._database = database
        self._owner = owner
        self._is_own = f"IN ({_OF_USERS} AND owner = :owner)" if owner else f"NOT IN ({_OF_USERS})"

    def waiting(self) -> list[int]:
        query = f"SELECT payload FROM directory_queue WHERE payload {self._is_own}"
        return [payload for (payload,) in self._database.read(query, {"owner": self._owner})]

    def enter(self, payload: int, stretches: Iterable[str]) -> None:
        rows = enumerate(stretches, start=payload << STRETCH_BITS)
        queued = "FROM directory_queue WHERE payload = ?"
        while True:
            batch = list(islice(rows, _STRETCHES_A_TRANSACTION))
            with self._database.transaction(), self._database.connected() as db:
                # Another process may have finished it, or purged it.
                if not db.execute(f"SELECT 1 {queued}", [payload]).fetchone():
                    return
                db.executemany(
                    "INSERT OR REPLACE INTO directory (rowid, words) VALUES (?, ?)", batch
                )
                if len(batch) < _STRETCHES_A_TRANSACTION:
                    db.execute(f"DELETE {queued}", [payload])
                    return

    def having(self, words: Sequence[str], as_prefixes: bool = False) -> list[int]:
        rows = self._database.read(
            "SELECT json_group_array(rowid) FROM directory"
            f" WHERE directory MATCH :words AND rowid >> {STRETCH_BITS} {self._is_own}",
            {
                "words": " OR ".join(f'"{word}"' + " *" * as_prefixes for word in words),
                "owner": self._owner,
            },
        )
        stretches: list[int] = json.loads(rows[0][0]) if rows else []
        return stretches

    def vocabulary(self) -> str:
        rows = self._database.read("SELECT group_concat(term, char(10)) FROM directory_words", {})
        return (rows and rows[0][0]) or ""

    def merge(self, pages: int) -> None:
        """FTS5 only marks words as deleted, until the segments that hold them are merged."""
        count = -pages  # A negative count starts a merge of all; a positive one goes on.
        while True:
            with self._database.transaction(), self._database.connected() as db:
                changes = db.total_changes
                db.execute("INSERT INTO directory (directory, rank) VALUES ('merge', ?)", [count])
                if db.total_changes - changes < 2:
                    return
            count = pages
