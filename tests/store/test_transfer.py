"""A store that release 1 made for a subfolder moves into the repository's, once."""

import shutil
import subprocess

import pytest

from policies.base.places import locate
from store.api import open_store
from store.backends.sqlite.backend import SqliteBackend
from store.sources import Origin
from tests.release.sample_store import NOTES, PROMPT, SAMPLES


@pytest.fixture
def places(scratch):
    subprocess.run(["git", "init", "-q", scratch.project], check=True)
    (scratch.project / "pkg").mkdir()
    return locate(start=scratch.project / "pkg")


@pytest.fixture
def old(places):
    with open_store(places) as store:
        store.sources.save("was here first", Origin("tool", "first"))
    (folder := places.data_of(places.start)).mkdir()
    return shutil.copyfile(SAMPLES / "0001/store.db", folder / "store.db")


def labels(places):
    with open_store(places) as store:
        return {source.label for source in store.sources.newest()}


def test_it_is_merged_whole_and_deleted(places, old, scratch):
    open_store(places).close()
    assert not list(old.parent.glob("store.db*"))
    with open_store(scratch.places) as store:
        assert store.sources.load(store.sources.find("notes")) == NOTES
        assert store.sources.load(store.sources.find("first")) == "was here first"
        assert PROMPT in [note.text for note in store.sessions.get("kept").notes()]
        assert store.accounts.period(0)


def test_it_waits_for_a_gateway_that_is_using_it(places, old, capsys):
    with SqliteBackend(old, 0).lease("older"):
        assert labels(places) == {"first"}
    assert str(old) in capsys.readouterr().err
    assert {"first", "notes"} <= labels(places)


def test_a_damaged_one_is_named_and_left(places, old, capsys):
    old.write_bytes(b"not a database" * 500)
    assert labels(places) == {"first"}
    assert str(old) in capsys.readouterr().err
    assert old.exists()
