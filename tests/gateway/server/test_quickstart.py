"""A second start answers from the snapshot of the first."""

import contextlib
import json

import pytest

from tests.support.protocol import ERAS, Client, puppet_command, puppet_table, wait_until
from upstreams.wire import eras

# Holds every import of the SDK until a file appears, so the test needs no clock.
SLOW_SDK = """
import os, sys, time
class Gate:
    def find_spec(name, *_):
        while name in ("mcp", "pydantic", "anyio", "click") and not os.path.exists({gate!r}):
            time.sleep(0.02)
sys.meta_path.insert(0, Gate)
"""


def cached(scratch, holding):
    files = scratch.places.store.glob("upstream-cache/[!.]*")
    return [path for path in files if holding in path.read_bytes()]


def snapshots(scratch):
    return cached(scratch, b"ctx_read")


def first_run(scratch, era):
    with Client(scratch, era) as client:
        seen = client.greet().hello, client.request("tools/list")
        wait_until(lambda: snapshots(scratch))
    return seen


@contextlib.contextmanager
def without_the_sdk(scratch, era, *arguments):
    gate = scratch.root / "gate"
    (scratch.home / "sitecustomize.py").write_text(SLOW_SDK.format(gate=str(gate)), "utf-8")
    with Client(scratch, era, *arguments, env={"PYTHONPATH": str(scratch.home)}) as client:
        try:
            yield client, gate.touch
        finally:
            gate.touch()


@pytest.mark.parametrize("era", ERAS)
def test_same_answers_without_the_sdk_and_word_of_a_stale_list(scratch, era):
    more = scratch.root / "more"
    more.write_text("early", encoding="utf-8")
    scratch.policy.write_text(puppet_table(more=more), encoding="utf-8")
    before = first_run(scratch, era)
    more.write_text("late", encoding="utf-8")
    with without_the_sdk(scratch, era) as (client, let_it_load):
        assert (client.greet().hello, client.request("tools/list")) == before
        waiting = client.send("tools/call", {"name": "up__sleep", "arguments": {"seconds": 0}})
        assert client.request("tools/list") == before[1]
        let_it_load()
        assert "isError" not in client.receive(waiting)
        client.listen(toolsListChanged=True)
        client.wait_for(eras.TOOLS_CHANGED)
        assert {"up__early", "up__late"} & client.tools().keys() == {"up__late"}


def test_true_snapshot_causes_no_announcement_though_the_upstream_is_slow(scratch):
    ready = scratch.root / "ready"
    ready.touch()
    scratch.policy.write_text(puppet_table(wait_for=ready), encoding="utf-8")
    _, listing = first_run(scratch, "handshake")
    ready.unlink()
    with Client(scratch, "handshake") as client:
        client.greet().tools()
        waiting = client.send("tools/call", {"name": "up__pid"})
        client.request("ping")
        assert client.request("tools/list") == listing
        ready.touch()
        assert json.loads(client.receive(waiting)["content"][0]["text"])
        client.request("ping")
        assert client.heard == []


def test_changed_policy_or_damaged_snapshot_is_never_served(scratch):
    scratch.policy.write_text(puppet_table(), encoding="utf-8")
    before = first_run(scratch, "handshake")
    [snapshot] = snapshots(scratch)
    assert snapshot.stat().st_mode & 0o077 == 0
    snapshot.write_bytes(snapshot.read_bytes().replace(b"up__pid", b"up__pod"))
    assert first_run(scratch, "handshake") == before
    scratch.policy.write_text(puppet_table() + 'deny = ["pid"]\n', encoding="utf-8")
    with Client(scratch, "handshake") as client:
        assert "up__pid" not in client.greet().tools()


def test_a_snapshot_goes_with_the_record_that_it_was_made_from(scratch):
    more = scratch.root / "more"
    more.write_text("early", encoding="utf-8")
    policy = puppet_table(more=more)
    scratch.policy.write_text(policy, encoding="utf-8")
    first_run(scratch, "handshake")
    more.write_text("late", encoding="utf-8")
    scratch.policy.write_text(f"results.digest = 900\n{policy}", encoding="utf-8")
    first_run(scratch, "handshake")
    scratch.policy.write_text(policy, encoding="utf-8")
    with Client(scratch, "handshake") as client:
        assert {"up__early", "up__late"} & client.greet().tools().keys() == {"up__late"}


def test_a_wrapped_server_is_cached_whatever_the_environment(scratch):
    scratch.policy.write_text("", encoding="utf-8")
    with Client(scratch, "handshake", "--", *puppet_command()) as client:
        before = client.greet().tools()
        wait_until(lambda: snapshots(scratch))
    with without_the_sdk(scratch, "handshake", "--", *puppet_command()) as (client, _):
        assert client.greet().tools() == before


def test_a_client_that_probes_before_its_handshake_is_answered_early(scratch):
    def probe_then_list(client):
        client.greet()
        wait_until(lambda: snapshots(scratch))
        client.stateless = False
        return client.greet().tools()

    scratch.policy.write_text(puppet_table(), encoding="utf-8")
    with Client(scratch, "stateless") as client:
        before = probe_then_list(client)
        wait_until(lambda: len(snapshots(scratch)) == 2)
    with without_the_sdk(scratch, "stateless") as (client, _):
        assert probe_then_list(client) == before
