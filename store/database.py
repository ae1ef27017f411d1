"""A project's SQLite database: opening, migrating, and transactions that wait their turn."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policies.errors import UserError
from policies.places import private_folder

FORMAT_VERSION = 1
"""The folder `migrations/NNNN` takes a store from the version before to version NNNN."""

_MIGRATIONS = Path(__file__).with_name("migrations")
_LOCK_WAIT_SECONDS = 20
_WAL_BYTES = 4_000_000
_NEXT_STEP = {
    "SQLITE_FULL": "Free some disk space, or run `ctx-gateway purge`.",
    "SQLITE_CORRUPT": "Move the file aside; a new store will be made.",
    "SQLITE_NOTADB": "Move the file aside; a new store will be made.",
    "SQLITE_BUSY": "Another process is holding it; try again.",
}


class StoreError(UserError):
    """The store cannot be read or written."""


class Store:
    """Opens nothing until it is used, and gives each thread a connection of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "store.db"
        self._local = threading.local()

    @property
    def db(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            with self._explaining():
                connection = self._local.connection = self._open()
        return connection

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._explaining():
            yield self.db

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Takes the write lock at once, since a reader that upgrades later cannot wait for it."""
        with self._explaining(), self.db as db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def close(self) -> None:
        """Close this thread's connection; the others close as their threads end."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def _open(self) -> sqlite3.Connection:
        private_folder(self.folder)
        if not self.path.exists():
            _create_private(self.path)
        db = sqlite3.connect(self.path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
        try:
            if self._version(db) < FORMAT_VERSION:
                self._migrate(db)
            db.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL;"
                f"PRAGMA journal_size_limit = {_WAL_BYTES};"
            )
        except BaseException:
            db.close()
            raise
        return db

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise StoreError(
                f"The store {self.path} has format {version}, and this ctx-gateway reads up to "
                f"{FORMAT_VERSION}. It was left untouched; run `ctx-gateway upgrade`."
            )
        return version

    def _migrate(self, db: sqlite3.Connection) -> None:
        _enter_wal_mode(db)
        with db:
            db.execute("BEGIN IMMEDIATE")
            # Another process may have migrated while this one waited for the lock.
            for version in range(self._version(db) + 1, FORMAT_VERSION + 1):
                for script in sorted((_MIGRATIONS / f"{version:04}").glob("*.sql")):
                    for statement in _statements(script.read_text(encoding="utf-8")):
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {version}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            step = _NEXT_STEP.get(
                getattr(error, "sqlite_errorname", ""),
                "Check its folder's permissions and free space, or set CTX_GATEWAY_HOME.",
            )
            raise StoreError(f"The store {self.path} cannot be used: {error}. {step}") from error


def _create_private(path: Path) -> None:
    """SQLite gives its side files the mode of this one.

    Closing any descriptor of a database drops the process's locks on it, so the file is made
    under another name and linked into place.
    """
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    draft.touch(mode=0o600)
    try:
        os.link(draft, path)
    except OSError:
        pass  # Another process was first, or links are unsupported and SQLite will make it.
    finally:
        draft.unlink()


def _enter_wal_mode(db: sqlite3.Connection) -> None:
    """Changing the journal mode ignores the busy timeout, so this waits by itself."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _statements(script: str) -> Iterator[str]:
    """One at a time, because `executescript` would commit the enclosing transaction."""
    pending = ""
    for line in script.splitlines(keepends=True):
        pending += line
        if sqlite3.complete_statement(pending):
            yield pending
            pending = ""
