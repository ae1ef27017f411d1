"""A pool of connections: migrating, transactions, and a server that may be unreachable."""

import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import IntLoader
from psycopg_pool import ConnectionPool, PoolTimeout

from store.backends import migration
from store.backends.interface import Values
from store.errors import StoreError

Connection = psycopg.Connection[Any]

_MIGRATIONS = Path(__file__).with_name("migrations")
_MOST_CONNECTIONS = 10
_CONNECT_SECONDS = 3
# After a failure to connect, callers are refused at once for this long.
_BACKOFF_SECONDS = 2
_DEFAULTS = {
    "application_name": "ctx-gateway",
    "client_encoding": "utf8",
    "connect_timeout": _CONNECT_SECONDS,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
LOCK_KEY = "hashtextextended(current_schema() || %s, 0)"
"""Advisory locks are the database's, and two stores may be schemas of one."""

# Each failure is reported once, as a StoreError.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


class _PerThread(threading.local):
    connection: Connection | None = None
    in_transaction = False


class PostgresDatabase:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            self._settings: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # Its message would quote the password.
            raise StoreError("store.url is not a URL like postgresql://USER@HOST/NAME.") from None
        self.name = f"{self._settings.get('host', 'localhost')}/{self._settings.get('dbname', '')}"
        # Values are quoted by the driver, so that a NULL needs no type.
        self._settings |= {"autocommit": True, "cursor_factory": psycopg.ClientCursor}
        self._timeout = timeout
        self._local = _PerThread()
        self._opening = threading.Lock()
        self._pool: ConnectionPool[Connection] | None = None
        self._failure: tuple[float, Exception] | None = None

    def read(self, statement: str, values: Values) -> list[Any]:
        with self.connected() as db:
            return db.execute(*_in_psycopg(statement, values)).fetchall()

    def write(self, statement: str, values: Values) -> int:
        with self.connected() as db:
            return db.execute(*_in_psycopg(statement, values)).rowcount

    def insert(self, statement: str, values: Values) -> int:
        return int(self.read(f"{statement} RETURNING id", values)[0][0])

    @contextmanager
    def transaction(self, owner: str = "") -> Iterator[None]:
        if self._local.in_transaction:
            yield
            return
        with self.connected() as db, db.transaction():
            db.execute(f"SELECT pg_advisory_xact_lock({LOCK_KEY})", [f" owner {owner}"])
            self._local.in_transaction = True
            try:
                yield
            finally:
                self._local.in_transaction = False

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        """Lend this thread a connection, the same one for as long as it is inside this."""
        try:
            if self._local.connection:
                yield self._local.connection
                return
            pool, db = self._borrow()
            self._local.connection = db
            try:
                yield db
            finally:
                self._local.connection = None
                pool.putconn(db)
        except psycopg.Error as error:
            # The rest of a server's message may quote a row, which may be another user's.
            cause = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
            raise StoreError(
                f"The store at {self.name} cannot be used: {cause}. "
                "Check the PostgreSQL server and store.url."
            ) from error

    def close(self) -> None:
        with self._opening:
            pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def _borrow(self) -> tuple[ConnectionPool[Connection], Connection]:
        deadline = time.monotonic() + self._timeout
        while True:
            pool = self._open_pool()
            try:
                db = pool.getconn(_CONNECT_SECONDS)
            except PoolTimeout:
                if time.monotonic() > deadline:
                    raise
                self._connect().close()  # It raises unless the pool is only busy.
                continue
            try:
                ConnectionPool.check_connection(db)
            except psycopg.OperationalError:
                # The server has restarted or gone, so the pool's others are dead too.
                pool.putconn(db)
                self.close()
                continue
            return pool, db

    def _open_pool(self) -> ConnectionPool[Connection]:
        with self._opening:
            if self._pool is None:
                with self._connect() as db:
                    self._migrate(db)
                self._pool = ConnectionPool(
                    kwargs=self._settings,
                    min_size=1,
                    max_size=_MOST_CONNECTIONS,
                    open=True,
                    configure=self._configure,
                    reconnect_timeout=_CONNECT_SECONDS,
                )
            return self._pool

    def _connect(self) -> Connection:
        if self._failure and time.monotonic() < self._failure[0]:
            raise self._failure[1].with_traceback(None)
        try:
            return psycopg.connect(**self._settings)
        except psycopg.OperationalError as error:
            self._failure = time.monotonic() + _BACKOFF_SECONDS, error
            raise

    def _configure(self, db: Connection) -> None:
        db.adapters.register_loader("numeric", IntLoader)  # Sums of whole numbers.
        db.execute("SET lock_timeout = %s", [max(1, int(self._timeout * 1000))])

    def _migrate(self, db: Connection) -> None:
        """Bring the schema up to date. Of replicas that start together, the first does it."""
        with db.transaction():
            db.execute(f"SELECT pg_advisory_xact_lock({LOCK_KEY})", [" migration"])
            db.execute("CREATE TABLE IF NOT EXISTS formats (version INTEGER PRIMARY KEY)")
            (found,) = db.execute("SELECT coalesce(max(version), 0) FROM formats").fetchall()[0]
            migration.check_readable(f"at {self.name}", found)
            for version, scripts in migration.pending(_MIGRATIONS, found):
                for script in scripts:
                    db.execute(script.encode())
                db.execute("INSERT INTO formats VALUES (%s)", [version])


def _in_psycopg(statement: str, values: Values) -> tuple[str, dict[str, object]]:
    return _with_placeholders(statement), {name: _storable(v) for name, v in values.items()}


@lru_cache(maxsize=500)
def _with_placeholders(statement: str) -> str:
    return re.sub(r"(?<!:):([a-z]\w*)", r"%(\1)s", statement.replace("%", "%%"))


def _storable(value: object) -> object:
    if isinstance(value, list):
        return list(map(_storable, value))
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")  # A text column cannot hold one. Payloads are bytes.
    return int(value) if isinstance(value, bool) else value
