"""What each released version stored opens whole in this one."""

import json
import shutil

import pytest

from policies.base.places import Places
from policies.file.load import load_policy
from policies.rules.tools import rule_for
from store.api import open_store
from store.backends.migration import FORMAT_VERSION
from tests.release.sample_store import NOTES, PROMPT, RESULTS, SAMPLES, accounts, send_hook

NO_EXPIRY = "[store]\ndays = 36500\n"
# The present format gets its sample when it is released, since until then it may gain scripts.
FOLDERS = {SAMPLES / f"{n:04}" for n in range(1, FORMAT_VERSION)} | {*SAMPLES.glob("0*")}
each_version = pytest.mark.parametrize("folder", sorted(FOLDERS), ids=lambda f: f.name)


@pytest.fixture
def expected(scratch, folder):
    """Puts the old store in place."""
    scratch.places.store.mkdir(parents=True)
    shutil.copyfile(folder / "store.db", scratch.database)
    scratch.places.user_policy.parent.mkdir(parents=True, exist_ok=True)
    scratch.places.user_policy.write_text(NO_EXPIRY, "utf-8")
    return json.loads((folder / "expected.json").read_bytes())


@each_version
def test_results_read_back_exactly_and_are_found(scratch, expected):
    orders = expected["handles"][0]
    with scratch.serve(None) as wire:
        assert [wire.read_whole(handle) for handle in expected["handles"]] == RESULTS
        assert wire.read_whole("notes") == NOTES
        assert str(2**62 + 77) in wire.text("ctx_search", queries=["walrus"])
        assert "equinox" in wire.text("ctx_search", queries=["harbour"])
        assert "400" in wire.text("ctx_query", source=orders, sql="SELECT count(*) FROM t")
    with open_store(scratch.places):
        assert scratch.sql("PRAGMA integrity_check") == [("ok",)]


@each_version
def test_the_ledger_keeps_its_figures(scratch, expected):
    for then, now in zip(expected["accounts"], accounts(scratch), strict=True):
        assert then.items() <= now.items()


@each_version
@pytest.mark.usefixtures("expected")
def test_a_session_is_restored(scratch):
    assert PROMPT in send_hook(scratch, "SessionStart", source="compact")


@each_version
def test_the_policy_means_the_same(scratch, folder, monkeypatch):
    monkeypatch.setenv("FILES_KEY", "made-up")
    policy = load_policy(Places(folder / "policy.toml", scratch.project))
    files, tracker = policy.upstreams["files"], policy.upstreams["tracker"]
    assert (files.command, *files.args) == ("npx", "-y", "files-server")
    assert files.env == {"KEY": "made-up"}
    assert tracker.url == "https://mcp.example.com/mcp"
    assert rule_for(policy, "files__delete").deny
