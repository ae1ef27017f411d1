"""An FTS5 index of one document's records.

It lives in memory and is rebuilt when needed, so it costs no disk, takes no lock on the store,
and never disagrees with a newer parser.
"""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from store.documents import Document, LazyRecords, Record, Value
from store.search.vocabulary import Vocabulary
from store.search.words import identifier_parts, indexable, stems, words_of

TITLE_WEIGHT = 5
# Above this, camel-case parts are left to substring matching, and lines are indexed unparsed.
_LARGE = 2_000_000
_PHRASES_A_QUERY = 200


class Index:
    """Rows number the records from 0, and then the loose text between them."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.size = len(document.records) + len(document.loose)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.executescript("""
            CREATE VIRTUAL TABLE rows USING fts5(title, body, tokenize = 'ascii', content = '');
            CREATE VIRTUAL TABLE words USING fts5vocab(rows, row);
            INSERT INTO rows (rows, rank) VALUES ('hashsize', 16000000);
        """)
        with self._db:
            self._db.executemany(
                "INSERT INTO rows (rowid, title, body) VALUES (?, ?, ?)", self._rows()
            )
        self.vocabulary = Vocabulary(
            self._one("SELECT group_concat(term, char(10)) FROM words") or ""
        )

    def record(self, row: int) -> Record:
        records = self.document.records
        return records[row] if row < len(records) else self.document.loose[row - len(records)]

    def body(self, record: Record) -> str:
        """What is searched. A key that every record has would match them all, so it is left out."""
        if record.text is not None:
            return record.text
        shared = self._shared_keys
        pairs = ((key, value) for key, value in record.fields.items() if value is not None)
        text = "\n".join(f"{value}" if key in shared else f"{key} {value}" for key, value in pairs)
        # Lists are JSON text, whose escapes would stick to the next word.
        return text.replace("\\n", "  ").replace("\\t", "  ") if "\\" in text else text

    def rows_with(self, phrases: Sequence[str]) -> set[int]:
        rows: set[int] = set()
        for at in range(0, len(phrases), _PHRASES_A_QUERY):
            query = "SELECT json_group_array(rowid) FROM rows WHERE rows MATCH ?"
            rows.update(json.loads(self._one(query, any_of(phrases[at : at + _PHRASES_A_QUERY]))))
        return rows

    def bm25(self, phrases: Sequence[str], rows: Iterable[int]) -> dict[int, float]:
        """The scores of those `rows` that have any of the phrases; higher is better."""
        chosen = sorted(rows)
        if not phrases or not chosen:
            return {}
        query = f"""
            SELECT rowid, -bm25(rows, {TITLE_WEIGHT}, 1) FROM rows
            WHERE rows MATCH ? AND rowid BETWEEN ? AND ?
            AND +rowid IN (SELECT value FROM json_each(?))
        """
        values = (any_of(phrases[:_PHRASES_A_QUERY]), chosen[0], chosen[-1], json.dumps(chosen))
        with self._lock:
            return dict(self._db.execute(query, values))

    @cached_property
    def own_words(self) -> set[str]:
        """Stems that describe the records rather than tell them apart: "commits", "author"."""
        names = " ".join([self.document.noun, *self._shared_keys])
        return set(stems(words_of(f"{names} {identifier_parts(names)}")).values())

    @cached_property
    def uniform_keys(self) -> set[str]:
        """Fields that seem to be the same in every record, and so say nothing of any one."""
        return {k for k in self._shared_keys if len({row[k] for row in self._sample}) == 1}

    @cached_property
    def _shared_keys(self) -> set[str]:
        keys = map(set, self._sample)
        return set.intersection(*keys) - {"text"} if len(self._sample) > 1 else set()

    @cached_property
    def _sample(self) -> list[dict[str, Value]]:
        records = self.document.records
        return [record.fields for record in records[:: len(records) // 100 + 1]]

    def _rows(self) -> Iterator[tuple[int, str, str]]:
        text, records = self.document.text, self.document.records
        is_large = len(text) > _LARGE
        done = 0
        if is_large and isinstance(records, LazyRecords) and records and records[0].text:
            for row, (start, end) in enumerate(pairwise(records.starts)):
                yield row, "", indexable(text[start:end])
            done = len(records) - 1
        for row in range(done, self.size):
            record = self.record(row)
            title, body = record.title, self.body(record)
            if not is_large:
                title, body = (f"{part}\n{identifier_parts(part)}" for part in (title, body))
            yield row, indexable(title), indexable(body)

    def _one(self, query: str, *values: object) -> Any:
        with self._lock:
            return self._db.execute(query, values).fetchone()[0]


def any_of(phrases: Sequence[str]) -> str:
    """Phrases hold only words and spaces, and may end in `*`; quoted, none is an operator."""
    return " OR ".join(f'"{p[:-1]}" *' if p.endswith("*") else f'"{p}"' for p in phrases)
