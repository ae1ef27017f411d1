"""The word directory as a GIN index. A trigger queues new payloads."""

from collections.abc import Iterable, Sequence

from store.backends.postgres.database import Database
from store.directory import STRETCH_BITS

# A word may have 2,046 bytes.
_LONGEST_WORD = 500


class GinDirectory:
    def __init__(self, database: Database, owner: str) -> None:
        self._database = database
        self._owner = owner

    def waiting(self) -> list[int]:
        return self._column(
            "SELECT DISTINCT payload FROM directory_queue JOIN sources USING (payload)"
            " WHERE owner = :owner"
        )

    def enter(self, payload: int, stretches: Iterable[str]) -> None:
        database, values = self._database, {"payload": payload, "owner": self._owner}
        # In no owner's turn, so that their results are saved meanwhile.
        with database.transaction(f"\n{payload}"):
            # Another replica may have finished it, or purged it.
            if not database.write("DELETE FROM directory_queue WHERE payload = :payload", values):
                return
            for stretch, text in enumerate(stretches, start=payload << STRETCH_BITS):
                words = " ".join(word[:_LONGEST_WORD] for word in text.split())
                database.write(
                    "INSERT INTO directory VALUES (:stretch, :payload, :owner,"
                    " array_to_tsvector(string_to_array(:words, ' ')))",
                    {**values, "stretch": stretch, "words": words},
                )

    def having(self, words: Sequence[str], as_prefixes: bool = False) -> list[int]:
        query = " | ".join(f"'{word[:_LONGEST_WORD]}'" + ":*" * as_prefixes for word in words)
        return self._column(
            "SELECT stretch FROM directory"
            " WHERE owner = :owner AND words @@ CAST(:query AS TSQUERY)",
            query=query,
        )

    def vocabulary(self) -> str:
        query = """SELECT string_agg(word, chr(10) ORDER BY word COLLATE "C") FROM (
            SELECT DISTINCT unnest(tsvector_to_array(words)) AS word FROM directory
            WHERE owner = :owner) AS words"""
        return self._database.read(query, {"owner": self._owner})[0][0] or ""

    def _column(self, statement: str, **values: object) -> list[int]:
        return [row[0] for row in self._database.read(statement, values | {"owner": self._owner})]
