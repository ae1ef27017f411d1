import subprocess
import sys
import threading
import time

import pytest

from store.ledger.charges import Charge
from store.ledger.texts import Texts
from tests.support.wire import DEADLINE

CALL = Charge("s", None, "up__read", "up", raw_bytes=900, delivered_bytes=100)


def test_a_call_reaches_the_disk_without_a_flush(store, report):
    with store:
        store.ledger.record(CALL)
        deadline = time.monotonic() + DEADLINE
        while not report().total.calls and time.monotonic() < deadline:
            time.sleep(0.01)
        assert report().total.net_bytes == 800


def test_no_call_is_lost_between_threads(store, report):
    with store:
        threads = [
            threading.Thread(target=lambda: [store.ledger.record(CALL) for _ in range(500)])
            for _ in range(4)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    store.ledger.record(CALL)
    assert report().total.calls == 2001


def test_recording_does_not_wait_for_a_locked_store(store, report):
    with store, store.sessions.updating("s"):
        store.ledger.record(CALL)
        assert report().total.calls == 0
    assert report().total.calls == 1


@pytest.mark.sqlite
def test_calls_wait_for_an_unwritable_store_and_the_user_is_told_once(
    scratch, store, report, capsys
):
    scratch.places.store.parent.mkdir(parents=True)
    scratch.places.store.write_bytes(b"in the way")
    with store:
        for _ in range(3):
            store.ledger.record(CALL)
            store.ledger.flush()
        [warning] = capsys.readouterr().err.splitlines()
        assert str(scratch.database) in warning
        scratch.places.store.unlink()
    assert report().total.calls == 3


@pytest.mark.sqlite
def test_any_name_is_recorded_and_no_text_is(scratch, store, report):
    with store:
        store.ledger.record(
            CALL._replace(tool="'); DROP TABLE calls;--\ud800", raw_text="private \udc00")
        )
    assert [row.name for row in report().rows("tool")] == ["'); DROP TABLE calls;--\ufffd"]
    assert not any(b"private" in file.read_bytes() for file in scratch.places.store.iterdir())


def test_a_session_keeps_only_its_latest_listing(store, report):
    with store:
        store.ledger.record_listing("s", None, {"": (0, 50), "gone": (900, 300)})
        store.ledger.record_listing(
            "s", None, {"": (0, 60), "up": (800, 200)}, {"late": "no answer"}
        )
    schemas = report().schemas()
    assert schemas.upstreams == [("up", 800, 200, None, 1), ("late", 0, 0, "no answer", 1)]
    assert schemas.net_bytes == 800 - 200 - 60


def test_the_ledger_imports_nothing_heavy():
    code = "import store.ledger.writer, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-I", "-c", code], encoding="utf-8").split()
    assert "store.ledger" in loaded
    assert not {"tiktoken", "mcp", "anyio", "dataclasses", "zstandard"} & set(loaded)


@pytest.mark.parametrize("method", ["record", "record_now"])
def test_arguments_are_masked_before_the_store_is_locked(store, report, method):
    masking = threading.Event()

    class Watched(dict):
        def items(self):
            masking.set()
            return super().items()

    charge = CALL._replace(texts=Texts(Watched(path="a"), "reply"))
    with store:
        recording = threading.Thread(target=getattr(store.ledger, method), args=[charge])
        with store.sessions.updating("s"):
            recording.start()
            assert masking.wait(10)
        recording.join()
    assert report().total.calls == 1
