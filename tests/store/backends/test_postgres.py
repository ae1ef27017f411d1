"""What only a shared database has. The rest of tests/store runs on both back ends."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from policies.file.model import Retention
from store.api import open_store
from store.errors import StoreError
from store.ledger.charges import Charge
from store.ledger.totals import Caps
from store.sessions import Note
from store.sources import Origin
from tests.support.scratch import upstream
from tests.support.wire import handle_of

COLUMNS = {
    "sqlite": "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c",
    "postgres": "SELECT table_name, column_name FROM information_schema.columns"
    " WHERE table_schema = current_schema()",
}
OWN_TABLES = ("directory", "sqlite_", "leases", "formats")


@pytest.fixture
def url(postgres):
    return postgres.new_url()


@pytest.fixture
def replicas(scratch, url):
    with open_store(scratch.places, url=url) as one, open_store(scratch.places, url=url) as other:
        yield one, other


def test_both_back_ends_have_the_same_tables(scratch, url):
    found = {}
    for kind, query in COLUMNS.items():
        with open_store(scratch.places, url=url if kind == "postgres" else None) as store:
            store.check()
            found[kind] = {r for r in store._tables.rows(query) if not r[0].startswith(OWN_TABLES)}
    assert found["postgres"] == found["sqlite"] != set()


def test_replicas_that_start_together_migrate_once_and_lose_nothing(scratch, url, replicas):
    def start_and_save(number):
        with open_store(scratch.places, url=url) as store:
            passing = store.sources.save("the same text", Origin("t"))
            store.sources.remove([passing.id])
            return store.sources.save("the same text", Origin("t", str(number)))

    with ThreadPoolExecutor(8) as threads:
        saved = list(threads.map(start_and_save, range(8)))
    assert [replicas[0].sources.load(source) for source in saved] == ["the same text"] * 8


def test_a_newer_format_is_refused(scratch, url, replicas):
    replicas[0]._tables.change("INSERT INTO formats VALUES (99)")
    with pytest.raises(StoreError, match="format 99"):
        replicas[1].sources.newest()


def test_one_replica_at_a_time_applies_retention(replicas):
    one, other = replicas
    one.sources.save("text", Origin("t"))
    with one._tables.backend.upkeep():
        other.apply_retention(Retention(max_bytes=0))
        assert other.sources.newest()
    other.apply_retention(Retention(max_bytes=0))
    assert not one.sources.newest()


def test_a_session_on_one_replica_is_spared_by_another(replicas, eventually):
    one, other = replicas
    one.sources.save("text", Origin("t", session="s"))
    with one.sessions.serving("s"):
        eventually(other.sessions.is_any_served)
        other.apply_retention(Retention(max_bytes=0))
        assert other.sources.newest()
    eventually(lambda: not other.sessions.is_any_served())


def test_odd_names_stay_text(replicas):
    store, label = replicas[0], "100% ':x' \\ \0" + "".join(map(chr, range(0x4E00, 0x6000)))
    saved = store.sources.save("a\0b", Origin("t", label))
    assert store.sources.find(label) == saved
    assert store.sources.load(saved) == "a\0b"


def test_calls_get_their_results_while_the_server_is_away(serve, postgres, url, eventually):
    wire, text = serve(upstream() + f'[store]\nurl = "{url}"\n'), "A line of a log.\n" * 2000
    before = handle_of(wire.call("up__echo", text=text))
    postgres.stop()
    try:
        whole, notice = wire.call("up__echo", text=text)["content"]
        assert wire.text("up__echo", text="small") == "small"
    finally:
        postgres.start()
    assert whole["text"] == text
    assert "store.url" in notice["text"]
    eventually(lambda: handle_of(wire.call("up__echo", text=text)))
    assert wire.read_whole(before) == text


@pytest.mark.parametrize("address", ["postgresql://u:hunter2@127.0.0.1:1/x", "hunter2 x"])
def test_a_bad_address_is_named_without_its_password(scratch, cli, address):
    scratch.use_store(address)
    failed = cli("show", "x")
    assert "store.url" in failed.stderr
    assert "hunter2" not in failed.stderr


def test_a_sqlite_store_is_copied_whole_and_once(scratch, url, replicas, cli):
    def contents(store):
        sources = [(s.handle, s.label, store.sources.load(s)) for s in store.sources.newest(1)]
        totals = store.accounts.totals("tool", Caps({}, 100))
        return sources, totals, store.sessions.get("s").notes(), store.accounts.latest_listing(0)

    target = replicas[0]
    target.sources.save("was here first", Origin("t"))
    with open_store(scratch.places) as origin:
        origin.indexed.put(b"key", "walrus", Origin("ctx_index", "a"), Path("/a"), "stamp")
        with origin.sessions.updating("s") as session:
            session.touch("codex")
            session.add(Note("decision", "k", "text"))
        origin.ledger.record(Charge("s", "codex", "up__read", raw_bytes=9))
        origin.ledger.record_listing("s", "codex", {"up": (9, 5)})
        origin.ledger.flush()
        expected = contents(origin)
    scratch.use_store(url)
    assert "Copied 1 results and 1 calls" in cli("copy-store").stdout
    assert "Copied 0 results and 0 calls" in cli("copy-store").stdout
    assert contents(target) == expected
    assert target.indexed.find(b"key")[0].label == "a"
    assert expected[0][0][0] in cli("search", "walrus").stdout
