"""With a store that cannot be used, results still arrive, the user is told, and no file is hurt."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from store.api import open_store
from store.backends.migration import FORMAT_VERSION
from store.sources import Origin
from tests.faults.harness import (
    after_shell,
    assert_sound,
    mark_of,
    rows,
    run_under,
    serve_under,
)
from tests.support.scratch import upstream
from tests.support.wire import handle_of, text_of

OLD, NEW = rows("old"), rows("new")
PAGE_BYTES = 4096
HEADER_BYTES = 100  # The doctor's trial write moves a counter there.


class Fault(NamedTuple):
    advice: str
    launcher: tuple[str, ...] = ()
    root: Path = Path("/")
    """Where the test sees the files that the product sees at /."""
    readable: bool = False

    def view(self, path):
        return self.root / path.relative_to("/")


def save_old(scratch):
    with open_store(scratch.places) as store:
        store.sources.save(OLD, Origin("tool", "old"))
    return scratch.database


@contextlib.contextmanager
def small_disk(scratch):
    """Moves the data to a file system of 2 MB, which only processes under the launcher see."""
    scratch.data.mkdir(exist_ok=True)
    script = 'cd "$0" && mount -t tmpfs -o size=2m disk "$0" && cp -a . "$0" && echo && exec cat'
    command = ["sh", "-c", 'exec unshare -Urm sh -c "$0" "$1"', script, scratch.data]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("A small disk needs Linux's user namespaces.")
        enter = ("nsenter", f"-t{holder.pid}", "-U", "-m", "--preserve-credentials")
        launcher = (*enter, "env", "-C", str(scratch.project))
        yield Fault("disk space", launcher, Path(f"/proc/{holder.pid}/root"), readable=True)


def fill(disk, scratch):
    filler = disk.view(scratch.data / "filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(3_000_000))
    return filler


@contextlib.contextmanager
def full(scratch, _):
    with small_disk(scratch) as disk:
        fill(disk, scratch)
        yield disk


@contextlib.contextmanager
def read_only(scratch, _):
    launcher = ("setpriv", "--bounding-set=-dac_override") if os.getuid() == 0 else ()
    subprocess.run(["chmod", "-R", "a-w", scratch.data], check=True)
    yield Fault("permissions", launcher, readable=True)
    subprocess.run(["chmod", "-R", "u+w", scratch.data], check=True)


@contextlib.contextmanager
def overwritten(_, path):
    path.write_bytes(b"not a database" * 500)
    yield Fault("Move the file aside")


@contextlib.contextmanager
def damaged(_, path):
    """The schema is whole, so the store opens and fails only when it is used."""
    with contextlib.closing(sqlite3.connect(path)) as db:
        pages = db.execute("SELECT rootpage FROM sqlite_master WHERE rootpage").fetchall()
    with path.open("r+b") as file:
        for (page,) in pages:
            file.seek((page - 1) * PAGE_BYTES)
            file.write(b"\xff" * PAGE_BYTES)
    yield Fault("Move the file aside")


@contextlib.contextmanager
def newer(_, path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    yield Fault("ctx-gateway upgrade")


@pytest.fixture(params=[full, read_only, overwritten, damaged, newer])
def fault(request, scratch):
    path = save_old(scratch)
    (scratch.project / "new.json").write_text(NEW, encoding="utf-8")
    with request.param(scratch, path) as fault:
        before = fault.view(path).read_bytes()
        yield fault
        assert fault.view(path).read_bytes()[HEADER_BYTES:] == before[HEADER_BYTES:]


def test_an_agent_gets_its_results_and_hears_why_they_are_whole(scratch, fault):
    with serve_under(fault.launcher, scratch, upstream()) as wire:
        assert "up__echo" in wire.tools()
        assert wire.text("up__echo", text="small") == "small"
        for tool, arguments in [
            ("up__echo", {"text": NEW}),
            ("ctx_call", {"name": "up__echo", "arguments": {"text": NEW}, "intent": "note"}),
            ("ctx_execute", {"language": "shell", "code": "cat new.json"}),
            ("ctx_batch_execute", {"commands": ["cat new.json"], "queries": ["note"]}),
        ]:
            result = wire.call(tool, **arguments)
            assert (result.get("isError", False), handle_of(result)) == (False, None), result
            assert NEW in text_of(result), tool
            assert fault.advice in text_of(result).replace(NEW, ""), tool

        for tool, arguments in [
            ("ctx_index", {"path": "new.json"}),
            ("ctx_search", {"queries": ["note"]}),
            ("ctx_purge", {"confirm": True}),
            ("ctx_doctor", {}),
        ]:
            assert fault.advice in wire.text(tool, **arguments), tool

        for tool, arguments, answer in [
            ("ctx_read", {"source": "old"}, OLD[:1000]),
            ("ctx_search", {"source": "old", "queries": [mark_of("old")]}, mark_of("old")),
            ("ctx_query", {"source": "old", "sql": "SELECT max(n) FROM t"}, "199"),
            ("ctx_stats", {}, ""),
        ]:
            reply = wire.text(tool, **arguments)
            assert (answer if fault.readable else fault.advice) in reply, tool

        hook = ("hook", "claude-code", "PostToolUse")
        done = run_under(fault.launcher, scratch, *hook, stdin=after_shell(scratch, NEW))
        assert (done.returncode, done.stdout) == (0, "")
        assert fault.advice in done.stderr
    assert wire.process.returncode == 0
    assert "Traceback" not in wire.stderr()


@pytest.mark.stress
def test_commands_work_or_say_what_to_do(scratch, fault):
    scratch.policy.write_text(upstream(), encoding="utf-8")
    for command, answer in [
        (["call", "up__read", '{"path": "new.json"}'], NEW),
        (["tools"], "up__echo"),
        (["show", "old"], OLD[:1000] if fault.readable else fault.advice),
        (["search", "note", "--source", "old"], "note" if fault.readable else fault.advice),
        (["stats"], "" if fault.readable else fault.advice),
        (["insight", "--no-open"], ""),
        (["statusline"], ""),
        (["index", "new.json"], fault.advice),
        (["purge", "--yes"], fault.advice),
        (["doctor"], fault.advice),
    ]:
        done = run_under(fault.launcher, scratch, *command, "--policy", str(scratch.policy))
        assert answer in done.stdout + done.stderr, command
        assert "Traceback" not in done.stderr, done.stderr
        assert "Usage:" not in done.stderr, done.stderr


def test_a_disk_that_fills_and_is_freed_needs_no_restart(scratch):
    with small_disk(scratch) as disk, serve_under(disk.launcher, scratch, upstream()) as wire:
        first = handle_of(wire.call("up__echo", text=OLD))
        filler = fill(disk, scratch)
        assert wire.call("up__echo", text=NEW)["content"][0]["text"] == NEW
        assert wire.read_whole(first) == OLD
        filler.unlink()
        assert wire.read_whole(handle_of(wire.call("up__echo", text=NEW))) == NEW


def test_moving_a_damaged_store_aside_needs_no_restart(scratch, serve):
    path = save_old(scratch)
    with damaged(scratch, path) as fault:
        wire = serve(upstream())
        assert fault.advice in wire.text("up__echo", text=NEW)
    path.rename(path.with_name("aside.db"))
    assert wire.read_whole(handle_of(wire.call("up__echo", text=NEW))) == NEW
    wire.close()
    assert_sound(path)


def test_gateways_go_on_in_a_new_store_when_theirs_is_deleted(scratch, serve):
    one, other = serve(upstream()), serve(upstream())
    path = scratch.database

    def delete_folder():
        # Moved away first, since a ledger that writes meanwhile would put files back into it.
        shutil.rmtree(scratch.data.rename(scratch.root / "bin"))

    for seed, delete in enumerate([lambda: None, path.unlink, delete_folder]):
        delete()
        for saver, reader in ((one, other), (other, one)):
            handle = handle_of(saver.call("up__echo", text=rows(seed)))
            assert "record 101" in reader.text("ctx_search", source=handle, query=mark_of(seed))
        # Both ledgers are written before the next deletion.
        for wire in (one, other):
            wire.call("ctx_stats")
    assert_sound(path)


def test_one_damaged_payload_costs_only_itself(scratch, serve):
    with contextlib.closing(sqlite3.connect(save_old(scratch))) as db, db:
        db.execute("UPDATE payloads SET data = substr(data, 1, 500)")
    wire = serve(upstream())
    other = handle_of(wire.call("up__echo", text=NEW))
    damaged = wire.call("ctx_read", source="old")
    assert damaged["isError"]
    assert "damaged" in text_of(damaged)
    assert other in wire.text("ctx_search", queries=[mark_of("new")])
    assert wire.read_whole(handle_of(wire.call("up__echo", text=OLD))) == OLD
