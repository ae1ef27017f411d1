"""Finds words in rows through an FTS5 table in memory."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from policies.base.errors import UserError
from sandbox.reader.search.words import Vocabulary

_TITLE_WEIGHT = 5
_PHRASES_A_QUERY = 200


class FtsTable:
    def __init__(self, rows: Iterable[tuple[str, str]]) -> None:
        """Each row is a title and a body, both `indexable`."""
        self._db = db = sqlite3.connect(":memory:", check_same_thread=False)
        db.executescript("""
            CREATE VIRTUAL TABLE rows USING fts5(title, body, tokenize = 'ascii', content = '');
            CREATE VIRTUAL TABLE words USING fts5vocab(rows, row);
            INSERT INTO rows (rows, rank) VALUES ('hashsize', 16000000), ('automerge', 0);
        """)
        with db:
            numbered = ((number, *row) for number, row in enumerate(rows))
            db.executemany("INSERT INTO rows (rowid, title, body) VALUES (?, ?, ?)", numbered)
        (words,) = db.execute("SELECT group_concat(term, char(10)) FROM words").fetchone()
        self.vocabulary = Vocabulary.of(words or "")

    def rows_with(self, phrases: Sequence[str]) -> Iterator[int]:
        query = "SELECT json_group_array(rowid) FROM rows WHERE rows MATCH ?"
        for at in range(0, len(phrases), _PHRASES_A_QUERY):
            expression = _any_of(phrases[at : at + _PHRASES_A_QUERY])
            yield from json.loads(self._db.execute(query, [expression]).fetchone()[0])

    def bm25(self, phrases: Sequence[str], rows: Sequence[int]) -> dict[int, float]:
        query = f"""
            SELECT rowid, ifnull(-bm25(rows, {_TITLE_WEIGHT}, 1), 0) FROM rows
            WHERE rows MATCH ? AND rowid BETWEEN ? AND ?
            AND +rowid IN (SELECT value FROM json_each(?))
        """
        values = (_any_of(phrases[:_PHRASES_A_QUERY]), min(rows), max(rows), json.dumps(rows))
        return dict(self._db.execute(query, values))


def _any_of(phrases: Sequence[str]) -> str:
    """Phrases hold only words and spaces, and may end in `*`; quoted, none is an operator."""
    return " OR ".join(f'"{p[:-1]}" *' if p.endswith("*") else f'"{p}"' for p in phrases)


def engine() -> str:
    """SQLite's name and version. Raises if it cannot build a search index."""
    name = f"SQLite {sqlite3.sqlite_version}"
    try:
        FtsTable([("", "trial")])
    except sqlite3.OperationalError as error:
        raise UserError(f"{name}: {error}") from error
    return f"{name} with FTS5"
