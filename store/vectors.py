"""Keeps the vectors that search by meaning compares. Those of a payload are deleted with it."""

import time
from collections.abc import Sequence

from store.tables import Tables

# Nothing says when a server's tools are gone for good, and their vectors are quickly made again.
_TOOLS_LAST_SECONDS = 30 * 86_400


class Vectors:
    """One owner's vectors, in collections. `version` names the model and release that made them."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        chosen = tables.dialect.in_list("key", "keys")
        self._chosen = f"FROM vectors WHERE owner = :owner AND version = :version AND {chosen}"

    def keys(self, version: str, keys: Sequence[str]) -> set[str]:
        """Those of the keys that have vectors."""
        rows = self._tables.rows(f"SELECT key {self._chosen}", version=version, keys=list(keys))
        return {key for (key,) in rows}

    def load(self, version: str, keys: Sequence[str]) -> dict[str, bytes]:
        query = f"SELECT key, data {self._chosen}"
        return dict(self._tables.rows(query, version=version, keys=list(keys)))

    def payloads(self) -> set[int]:
        """The payloads that have vectors."""
        query = "SELECT payload FROM vectors WHERE owner = :owner AND length(data) > 0"
        return {payload for (payload,) in self._tables.rows(query) if payload is not None}

    def save(self, version: str, key: str, payload: int | None, data: bytes) -> None:
        """Keep a collection in place of its older version, unless its payload is gone."""
        tables, now = self._tables, time.time()
        with tables.transaction():
            if payload is None:
                tables.change(
                    "DELETE FROM vectors WHERE owner = :owner AND payload IS NULL AND made < :old",
                    old=now - _TOOLS_LAST_SECONDS,
                )
            elif not tables.rows("SELECT 1 FROM payloads WHERE id = :id", id=payload):
                return
            tables.change(
                "INSERT INTO vectors (owner, key, version, payload, made, data)"
                " VALUES (:owner, :key, :version, :payload, :now, :data) ON CONFLICT (owner, key)"
                " DO UPDATE SET version = :version, made = :now, data = excluded.data",
                key=key,
                version=version,
                payload=payload,
                now=now,
                data=data,
            )
