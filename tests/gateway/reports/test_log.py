"""`log`, `sources` and `sessions`, after real calls."""

import csv
import json
import subprocess

import pytest

from policies.base.places import Places
from policies.file.model import Retention
from store.api import open_store
from store.ledger.charges import Charge
from tests.support.scratch import PROGRAM, upstream
from tests.support.wire import handle_of, text_of

ROWS = json.dumps([{"id": n, "pad": "x" * 40} for n in range(400)])


@pytest.fixture
def ask(cli):
    return lambda *arguments: json.loads(cli(*arguments, "--json").stdout)


def test_a_call_shows_what_the_agent_got_and_did(store, serve, cli, ask):
    with serve(upstream() + "deny = ['crash']") as wire:
        digest = wire.call("up__echo", text=ROWS, password="hunter2-hunter2")
        answer = wire.text("ctx_query", source=handle_of(digest), sql="SELECT count(*) FROM t")
        wire.call("ctx_query", source=handle_of(digest), sql="nonsense")
        wire.call("up__crash")
        wire.call(
            "up__reply", result={"isError": True, "content": [{"type": "text", "text": "\x1b[2J"}]}
        )
    first, *rest = ask("log")
    assert (first["tool"], first["raw_bytes"], first["handle"]) == (
        "up__echo",
        len(ROWS),
        handle_of(digest),
    )
    assert [call["status"] for call in rest] == ["ok", "failed follow-up", "refused", "error"]
    whole = ask("log", first["id"])
    assert whole == ask("log", handle_of(digest))
    assert whole["reply"] == text_of(digest)
    assert [whole["follow_ups"][0]["reply"], len(whole["follow_ups"])] == [answer, 2]
    assert "hunter2" not in str(whole)
    assert text_of(digest) in cli("log", first["id"]).stdout
    assert "\x1b" not in cli("log", rest[-1]["id"]).stdout
    assert [call["tool"] for call in ask("log", "--tool", "*crash")] == ["up__crash"]
    assert len(cli("log", "--failed", "-n", "2").stdout.splitlines()) == 3
    total = ask("stats")["total"]
    assert [total[kind] for kind in ("tool_errors", "refusals", "failed_follow_ups")] == [1, 1, 1]
    assert [(s["handle"], s["size"]) for s in ask("sources")] == [(first["handle"], len(ROWS))]

    cli("purge", "--source", first["handle"], "--yes")
    whole = ask("log", first["id"])
    assert [whole["arguments"], whole["reply"], whole["follow_ups"][0]["reply"]] == [None] * 3


def test_texts_expire_and_can_be_turned_off(store, serve, ask, scratch):
    for policy in ("store.log_texts = false\n", ""):
        with serve(policy + upstream()) as wire:
            wire.call("up__echo", text="hi")
    assert [call["arguments"] for call in ask("log")] == [None, {"text": "hi"}]
    if scratch.store_url:
        scratch.sql("DELETE FROM leases")  # They outlast their gateway by half a minute.
    store.apply_retention(Retention(days=0))
    assert [call["arguments"] for call in ask("log")] == [None, None]


def test_following_prints_each_call_once(add, scratch):
    add("up__before")
    command = [PROGRAM, "log", "-f", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=scratch.env) as following:
        try:
            seen = []
            for tool in ("up__one", "up__two", "up__three"):
                seen.append(json.loads(following.stdout.readline())["tool"])
                add(tool)
        finally:
            following.kill()
    assert seen == ["up__before", "up__one", "up__two"]


def test_each_users_trail_and_its_export(store, cli, ask):
    for user in ("ada", "bob"):
        store.of(user).ledger.record_now(Charge("s", None, f"={user}()", raw_bytes=9))
    assert [call["user"] for call in ask("log", "--user", "bob")] == ["bob"]
    assert [row["user"] for row in ask("stats", "--by", "user")["users"]] == ["ada", "bob"]
    rows = csv.DictReader(cli("log", "--csv").stdout.splitlines())
    assert [(row["user"], row["tool"]) for row in rows] == [("ada", "'=ada()"), ("bob", "'=bob()")]


def test_hooks_calls_and_a_sessions_guide(claude, serving, policy, big_output, cli, ask):
    policy('permissions.deny = ["Bash(sudo *)"]')
    claude.say("Never touch the walrus.")
    digest = claude.shell("./build", big_output)["updatedToolOutput"]["stdout"]
    claude.send("PreToolUse", tool_name="Bash", tool_input={"command": "sudo ls"})
    stored, refused = ask("log", "--tool", "Bash")
    assert (ask("log", stored["id"])["reply"], refused["status"]) == (digest, "refused")
    assert [session["id"] for session in ask("sessions")] == ["first"]
    assert "- Never touch the walrus." in cli("sessions", "fi").stdout


def test_all_projects_are_totalled_and_a_damaged_one_is_named(scratch, cli):
    for name in ("a", "b", "c"):
        with open_store(places := Places(None, scratch.root / name)) as store:
            store.ledger.record_now(Charge("s", None, "up__x", raw_bytes=100))
    (places.store / "store.db").write_bytes(b"junk" * 2000)
    done = cli("stats", "--all-projects", "--json")
    assert [(row["calls"], row["raw_bytes"]) for row in json.loads(done.stdout)["tools"]] == [
        (2, 200)
    ]
    assert places.store.name in done.stderr
    assert len(json.loads(cli("stats", "--by", "project", "--json").stdout)["projects"]) == 2
