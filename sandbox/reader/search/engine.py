"""Whether this Python's SQLite can search."""

import sqlite3

from policies.base.errors import UserError
from sandbox.reader.search.fts import FtsTable


def engine() -> str:
    """Its name and version, once it has built an index."""
    name = f"SQLite {sqlite3.sqlite_version}"
    try:
        FtsTable([("", "trial")])
    except sqlite3.OperationalError as error:
        raise UserError(f"{name}: {error}") from error
    return f"{name} with FTS5"
