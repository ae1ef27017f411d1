"""Texts that a later version replaces: indexed files, labelled content and fetched pages.

The new version takes over the handle, so that a handle in the conversation neither dies nor goes
on showing what a file no longer says.
"""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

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


class IndexedFolder(NamedTuple):
    """A folder whose new files are indexed too."""

    label: str
    root: str
    selection: dict[str, Any]
    session: str
    by_user: bool
    watched: dict[str, str | None]
    """The stamps of its folders and ignore files. While they hold, it has no new file."""
    seen: list[str]
    """The `mark_of` each file that was indexed, so that one that is purged stays purged."""
    beyond: int
    """How many files the selection's maximum leaves out."""


class Indexed:
    def __init__(self, tables: Tables, sources: Sources) -> None:
        self._tables = tables
        self._sources = sources

    def key_of(self, tool: str, label: str) -> bytes:
        """The key for a label, taken before masking, which can make two addresses look alike."""
        return self._sources.checksum(utf8.encode(f"{tool}\0{label}"))

    def find(self, key: bytes) -> tuple[Source, str | None] | None:
        """What is saved under the key, and the stamp that tells whether it is current."""
        query = "SELECT source, stamp FROM indexed WHERE key = :key"
        for source_id, stamp in self._tables.rows(query, key=key):
            if found := self._sources.with_id(source_id):
                self._sources.renew(found)
                return found[0], stamp
        return None

    def folders(self) -> list[IndexedFolder]:
        """The indexed folders that are on this machine."""
        query = "SELECT label, state FROM indexed_folders WHERE owner = :owner AND host = :host"
        return [IndexedFolder(label, *json.loads(rest)) for label, rest in self._tables.rows(query)]

    def put_folder(self, folder: IndexedFolder) -> None:
        """Save a folder in place of the one with the same label and path."""
        with self._tables.transaction():
            self._tables.change(
                "INSERT INTO indexed_folders VALUES (:key, :owner, :host, :label, :state)"
                " ON CONFLICT (key) DO UPDATE SET host = :host, state = :state",
                key=self.key_of(folder.root, folder.label),
                label=utf8.well_formed(folder.label),
                state=json.dumps(folder[1:]),
            )

    def mark_of(self, path: Path) -> str:
        """Stands for a file without telling its name."""
        return self._sources.checksum(os.fsencode(path)).hex()[:16]

    def drop(self, files: list[IndexedFile]) -> None:
        """Delete the copies of files that are gone or unreadable. If they return, they are new."""
        marks = {self.mark_of(file.path) for file in files}
        with self._tables.transaction():
            self._sources.remove(file.source for file in files)
            for folder in self.folders():
                if not marks.isdisjoint(folder.seen):
                    seen = [mark for mark in folder.seen if mark not in marks]
                    self.put_folder(folder._replace(seen=seen, watched={folder.root: ""}))

    def forget_folders_without_files(self) -> None:
        """Those whose files were all purged or have expired."""
        with self._tables.transaction():
            self._tables.change(
                "DELETE FROM indexed_folders WHERE owner = :owner AND NOT EXISTS ("
                "SELECT 1 FROM indexed JOIN sources ON id = source WHERE sources.owner = :owner"
                " AND substr(sources.label, 1, length(indexed_folders.label) + 1)"
                " = indexed_folders.label || ':')"
            )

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
