import os
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from store import api
from store.api import open_store
from store.backends import migration
from store.backends.sqlite import database
from store.errors import StoreError
from store.sources import Origin

pytestmark = pytest.mark.sqlite


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
def test_the_store_is_for_its_owner_and_in_wal_mode(store, scratch):
    store.sources.save("text", Origin("tool"))
    assert scratch.sql("PRAGMA journal_mode")[0] == ("wal",)
    assert {path.stat().st_mode & 0o077 for path in (scratch.data, *scratch.data.rglob("*"))} == {0}


def test_many_may_create_the_store_at_once(scratch, store):
    with ThreadPoolExecutor(8) as threads:
        saved = threads.map(
            lambda n: open_store(scratch.places).sources.save(f"{n}", Origin("t")), range(8)
        )
    assert [store.sources.load(source) for source in saved] == list("01234567")


def test_a_newer_store_is_refused_and_left_alone(scratch, store):
    store.check()
    store.close()
    scratch.sql("PRAGMA user_version = 99")
    before = scratch.database.read_bytes()
    with pytest.raises(StoreError, match=r"format 99.*upgrade"):
        store.sources.save("text", Origin("tool"))
    assert scratch.database.read_bytes() == before


def test_a_migration_is_applied_whole_or_not_at_all(scratch, store, tmp_path, monkeypatch):
    source = store.sources.save("kept", Origin("tool"))
    store.close()
    version = migration.FORMAT_VERSION
    script = shutil.copytree(database._MIGRATIONS, tmp_path / "m") / f"{version + 1:04}" / "a.sql"
    script.parent.mkdir()
    monkeypatch.setattr(database, "_MIGRATIONS", tmp_path / "m")
    monkeypatch.setattr(migration, "FORMAT_VERSION", version + 1)

    script.write_text("CREATE TABLE added (a);\nNONSENSE;\n", encoding="utf-8")
    with pytest.raises(StoreError):
        store.sources.load(source)
    assert sqlite3.connect(scratch.database).execute("PRAGMA user_version").fetchone() == (version,)

    script.write_text("CREATE TABLE added (a);\n", encoding="utf-8")
    assert store.sources.load(source) == "kept"
    assert scratch.sql("PRAGMA user_version")[0] == (version + 1,)


def test_a_sqlite_that_is_too_old_is_refused_with_both_versions(store, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.22.0")
    for use in (store.check, lambda: store.sources.save("text", Origin("tool"))):
        with pytest.raises(StoreError, match=r"3\.26.*3\.22\.0"):
            use()


def test_no_statement_uses_what_the_oldest_sqlite_lacks():
    later = re.compile(r"FILTER \(|NULLS (FIRST|LAST)|MATERIALIZED|DROP COLUMN|\biif\(|->>")
    files = (f for f in Path(api.__file__).parent.rglob("*") if f.suffix in (".py", ".sql"))
    assert [f.name for f in files if later.search(f.read_text("utf-8"))] == []
