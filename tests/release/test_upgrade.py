"""Earlier releases, taken from git history, and this version take turns in one home."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from store.api import open_store
from store.backends.migration import FORMAT_VERSION
from store.command_records import CommandRecord
from store.ledger.totals import Caps
from tests.release.sample_store import NOTES, PROMPT, RESULTS, accounts, send_hook
from tests.support import scratch as scratches
from tests.support.installs import pip_install
from tests.support.wire import handle_of, text_of

RELEASE_1, RELEASE_2 = "c0de1d5", "19cf26a"
REPOSITORY = Path(__file__).parents[2]
# Fills a store, waits for a line on stdin, and goes on as a gateway that was left running would.
WRITER = """
import sys
from policies.base.places import locate
from store.api import open_store
from store.errors import StoreError
from store.ledger.charges import Charge
from store.sessions import Note
from store.sources import Origin

def write(store, name):
    with store.sessions.updating("s") as session:
        session.touch("codex")
        session.add(Note("task", name, name))
    store.sources.save(f"text {name}", Origin("tool", name))
    store.ledger.record_now(Charge("s", "codex", "up__read", raw_bytes=9))

store = open_store(locate(), "ada", url=sys.argv[1])
token = store.users.add("ada", ["dev"])
write(store, "early")
print(token, flush=True)
input()
write(store, "late")
store.close()
try:
    write(store, "reconnected")
except StoreError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def old_program():
    def git(*arguments):
        return subprocess.run(["git", "-C", REPOSITORY, *arguments], capture_output=True, text=True)

    found = git("rev-parse", "--verify", f"{RELEASE_1}^{{commit}}")
    if found.returncode:
        pytest.skip("release 1 is not in this clone's history: git fetch --unshallow")
    source = f"git+{REPOSITORY.as_uri()}@{found.stdout.strip()}"
    pins = ("-c", REPOSITORY / "constraints.txt")
    return str(pip_install(source, *pins, name="release-1") / "ctx-gateway")


@pytest.fixture
def upgrade(old_program, monkeypatch):
    """Commands run release 1 until this is called."""
    new_program = scratches.PROGRAM
    monkeypatch.setattr(scratches, "PROGRAM", old_program)
    return lambda: monkeypatch.setattr(scratches, "PROGRAM", new_program)


def test_a_set_up_goes_on_working_and_can_be_undone(scratch, upgrade):
    command, script = sys.executable, scratches.SCRIPTED_UPSTREAM
    before = {
        scratch.home / ".claude.json": {
            "mcpServers": {"files": {"command": command, "args": [script]}}
        },
        scratch.home / ".claude/settings.json": {"permissions": {"deny": ["mcp__files__crash"]}},
    }
    (scratch.home / ".claude").mkdir()
    for path, settings in before.items():
        path.write_text(json.dumps(settings), "utf-8")
    scratch.run("init", "--yes").check_returncode()
    with scratch.serve(None) as wire:
        handles = [handle_of(wire.call("files__echo", text=text)) for text in RESULTS]
        wire.call("ctx_index", content=NOTES, source="notes")
    send_hook(scratch, "UserPromptSubmit", prompt=PROMPT)
    figures = accounts(scratch)
    assert scratch.sql("PRAGMA user_version") == [(1,)]

    upgrade()

    for then, now in zip(figures, accounts(scratch), strict=True):
        assert then.items() <= now.items()
    assert PROMPT in send_hook(scratch, "SessionStart", source="compact")
    with scratch.serve(None) as wire:
        assert [wire.read_whole(handle) for handle in handles] == RESULTS
        assert "equinox" in wire.text("ctx_search", queries=["harbour"])
        assert wire.text("files__echo", text="still here") == "still here"
        assert "files__crash" not in wire.tools()
    scratch.run("uninstall", "claude-code").check_returncode()
    assert {path: json.loads(path.read_bytes()) for path in before} == before


def test_a_gateway_left_running_damages_nothing(scratch, upgrade):
    early, late = RESULTS
    with scratch.serve(scratches.upstream()) as old:
        stored = {handle_of(old.call("up__echo", text=early)): early}
        upgrade()
        with scratch.serve(scratches.upstream()) as new:
            stored[handle_of(new.call("up__echo", text=f"{early} "))] = f"{early} "
            assert scratch.sql("PRAGMA user_version") == [(FORMAT_VERSION,)]
            result = old.call("up__echo", text=late)
            if late not in text_of(result):
                stored[handle_of(result)] = late
            old.call("ctx_search", queries=["walrus"])
            old.call("ctx_index", content=NOTES, source="notes")
            old.close()
            assert {handle: new.read_whole(handle) for handle in stored} == stored
            assert str(2**62 + 77) in new.text("ctx_search", queries=["walrus"])
    assert scratch.sql("PRAGMA integrity_check") == [("ok",)]
    assert scratch.sql("PRAGMA foreign_key_check") == []


@pytest.fixture(scope="module")
def release_2(tmp_path_factory):
    """A folder with its `store` package, and all that this imports."""
    command = ["git", "-C", REPOSITORY, "archive", RELEASE_2, "store", "policies"]
    archived = subprocess.run(command, capture_output=True)
    if archived.returncode:
        pytest.skip("release 2 is not in this clone's history: git fetch --unshallow")
    folder = tmp_path_factory.mktemp("release-2")
    with tarfile.open(fileobj=io.BytesIO(archived.stdout)) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("store_url", ["sqlite", "postgres"], indirect=True)
def test_release_2_writes_on_through_a_migration_until_it_reconnects(scratch, release_2, store_url):
    with (
        subprocess.Popen(
            [sys.executable, "-c", WRITER, store_url or ""],
            env=scratch.env | {"PYTHONPATH": str(release_2)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as old,
        open_store(scratch.places, "ada", url=store_url) as store,
    ):
        token = old.stdout.readline().strip()
        store.command_records.leave("call", [CommandRecord("make", "", 0)])
        refusal, _ = old.communicate("\n")

        assert f"format {FORMAT_VERSION}" in refusal
        assert list(map(store.sources.load, store.sources.newest())) == ["text late", "text early"]
        assert [note.text for note in store.sessions.get("s").notes()] == ["early", "late"]
        assert [row.raw_bytes for row in store.accounts.totals("tool", Caps({}, 100))] == [18]
        assert store.users.with_token(token).roles == ("dev",)


def test_released_migrations_are_unchanged(release_2):
    def scripts(root):
        return {script.read_bytes() for script in root.glob("store/backends/**/*.sql")}

    assert set() < scripts(release_2) <= scripts(REPOSITORY)
