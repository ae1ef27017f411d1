"""A run of rows in an FTS5 table of its own, in memory, so that several can be built at once."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Sequence
from typing import Any

TITLE_WEIGHT = 5
_INSERT = """
    INSERT INTO rows (rowid, title, body)
    SELECT ? + key, iif(type = 'array', json_extract(value, '$[0]'), ''),
        iif(type = 'array', json_extract(value, '$[1]'), value)
    FROM json_each(?)
"""

Row = str | tuple[str, str]
"""A body, or a title and a body."""


class Shard:
    def __init__(self, batches: Iterable[tuple[int, Sequence[Row]]], sized: bool) -> None:
        """A batch is its first row's number and its rows; SQLite takes it without Python's lock.

        Unless `sized`, BM25 ignores the lengths of rows, which spares a third of the time here.
        """
        self._lock = threading.Lock()
        self._db = db = sqlite3.connect(":memory:", check_same_thread=False)
        db.executescript(f"""
            CREATE VIRTUAL TABLE rows USING fts5(
                title, body, tokenize = 'ascii', content = '', columnsize = {sized:d}
            );
            CREATE VIRTUAL TABLE words USING fts5vocab(rows, row);
            INSERT INTO rows (rows, rank) VALUES ('hashsize', 16000000), ('automerge', 0);
        """)
        with db:
            for first, rows in batches:
                db.execute(_INSERT, (first, json.dumps(rows)))
        self.words: str = self._one("SELECT group_concat(term, char(10)) FROM words") or ""
        """Sorted, one a line."""

    def matching(self, expression: str) -> list[int]:
        query = "SELECT json_group_array(rowid) FROM rows WHERE rows MATCH ?"
        numbers: list[int] = json.loads(self._one(query, expression))
        return numbers

    def bm25(self, expression: str, numbers: Sequence[int]) -> dict[int, float]:
        """The scores of those of the sorted `numbers` that match; higher is better."""
        query = f"""
            SELECT rowid, ifnull(-bm25(rows, {TITLE_WEIGHT}, 1), 0) FROM rows
            WHERE rows MATCH ? AND rowid BETWEEN ? AND ?
            AND +rowid IN (SELECT value FROM json_each(?))
        """
        values = (expression, numbers[0], numbers[-1], json.dumps(numbers))
        with self._lock:
            return dict(self._db.execute(query, values))

    def _one(self, query: str, *values: object) -> Any:
        with self._lock:
            return self._db.execute(query, values).fetchone()[0]


def any_of(phrases: Sequence[str]) -> str:
    """Phrases hold only words and spaces, and may end in `*`; quoted, none is an operator."""
    return " OR ".join(f'"{p[:-1]}" *' if p.endswith("*") else f'"{p}"' for p in phrases)
