"""Texts that a later version replaces: indexed files, labelled content and fetched pages.

The new version takes over the handle, so that a handle in the conversation neither dies nor goes
on showing what a file no longer says.
"""

import os
from pathlib import Path
from typing import NamedTuple

from policies.base import utf8
from store.sources import Origin, Source, Sources
from store.tables import Tables


class IndexedFile(NamedTuple):
    key: bytes
    source: int
    label: str
    path: Path
    stamp: str
    """The file's size and times when it was read."""


class Indexed:
    def __init__(self, tables: Tables, sources: Sources) -> None:
        self._tables = tables
        self._sources = sources

    def key_of(self, tool: str, label: str) -> bytes:
        """The key for a label, taken before masking, which can make two addresses look alike."""
        return self._sources.checksum(utf8.encode(f"{tool}\0{label}"))

    def find(self, key: bytes, stamp: str | None = None) -> Source | None:
        """What is saved under the key; given a file's stamp, only if it was saved with that."""
        query = "SELECT source FROM indexed WHERE key = :key AND coalesce(stamp, '') = :stamp"
        found = self._sources.with_id(self._tables.value(query, key=key, stamp=stamp or ""))
        self._sources.renew(found)
        return found[0] if found else None

    def files(self, only: Source | None = None) -> list[IndexedFile]:
        """The indexed files that are on this machine."""
        rows = self._tables.rows(
            "SELECT key, source, label, path, stamp FROM indexed CROSS JOIN sources"
            " WHERE id = source AND owner = :owner AND host = :host AND path IS NOT NULL"
            + (" AND source = :only" if only else ""),
            only=only and only.id,
        )
        return [
            IndexedFile(key, source, label, Path(os.fsdecode(path)), stamp)
            for key, source, label, path, stamp in rows
        ]

    def put(
        self,
        key: bytes,
        text: str,
        origin: Origin,
        path: Path | None = None,
        stamp: str | None = None,
    ) -> Source:
        """Save a text in place of the key's earlier one, whose handle it takes over."""
        source, tables = self._sources.save(text, origin), self._tables
        with tables.transaction():
            query = (
                "SELECT id, handle FROM indexed JOIN sources ON id = source"
                " WHERE key = :key AND owner = :owner"
            )
            for earlier, handle in tables.rows(query, key=key):
                self._sources.remove([earlier])
                update = "UPDATE sources SET handle = :handle WHERE id = :id"
                tables.change(update, handle=handle, id=source.id)
                source = source._replace(handle=handle)
            tables.change(
                "INSERT INTO indexed VALUES (:key, :source, :path, :stamp)",
                key=key,
                source=source.id,
                path=path and os.fsencode(path),
                stamp=stamp,
            )
        return source
