"""An older SQLite store becomes the present format with every row."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from store.backends.migration import FORMAT_VERSION
from store.backends.sqlite.database import SqliteDatabase
from tests.release.sample_store import NOTES, SAMPLES

TABLES = ("payloads", "sources", "indexed", "calls", "hook_sessions", "events", "directory_queue")

pytestmark = pytest.mark.sqlite


@pytest.fixture
def old(scratch):
    """A connection to a store of format 1."""
    scratch.places.store.mkdir(parents=True)
    shutil.copyfile(SAMPLES / "0001/store.db", scratch.database)
    with closing(sqlite3.connect(scratch.database, isolation_level=None)) as db:
        db.execute("INSERT INTO listings VALUES ('s', 'up', 5, 'codex', 900, 300, NULL)")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        yield db


def test_every_row_is_kept(old, store, scratch):
    before = {table: old.execute(f"SELECT * FROM {table}").fetchall() for table in TABLES}
    assert all(before[table] for table in TABLES[:-1])
    store.check()
    assert scratch.sql("PRAGMA user_version") == [(FORMAT_VERSION,)]
    for table, rows in before.items():
        after = scratch.sql(f"SELECT * FROM {table}")
        for row, new in zip(rows, after, strict=True):
            # A sentence that cue words had labelled is now a quote, with its label in its key.
            is_quote = table == "events" and row[2] == "constraint"
            expected = (*row[:2], "quote", f"{row[2]} {row[3]}", *row[4:]) if is_quote else row
            assert new[: len(row)] == expected
    assert ("s", "up", 900) in scratch.sql(
        "SELECT session, upstream, original_bytes FROM tool_lists"
    )
    assert scratch.sql("PRAGMA foreign_key_check") == []


def test_what_format_1_listed_in_a_store_of_format_2_is_kept(store, scratch):
    scratch.places.store.mkdir(parents=True)
    shutil.copyfile(SAMPLES / "0002/store.db", scratch.database)
    scratch.sql("INSERT INTO listings VALUES ('late', 'up', 5, 'codex', 900, 300, NULL)")
    store.check()
    assert ("late", 900) in scratch.sql("SELECT session, original_bytes FROM tool_lists")
    assert not scratch.sql("SELECT 1 FROM sqlite_master WHERE name = 'listings'")


def test_a_store_that_cannot_be_written_is_read_without_migrating(old, store, scratch, monkeypatch):
    def refuse(database):
        sqlite3.connect(f"{scratch.database.as_uri()}?mode=ro", uri=True).execute("VACUUM")

    monkeypatch.setattr(SqliteDatabase, "_open", refuse)
    assert store.sources.load(store.sources.find("notes")) == NOTES
    assert old.execute("PRAGMA user_version").fetchone() == (1,)
