import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.clients.routing_text import ROUTING_TEXT
from gateway.memory.guide import MAX_BYTES, write_guide
from store.api import open_store
from store.sessions import KINDS, Note
from tests.release.sample_store import SAMPLES

ESSENTIAL = ("quote", "decision", "task", "file-change", "error")


@pytest.mark.parametrize("source", ["compact", "resume"])
def test_the_guide_holds_the_working_state_after_200_other_events(claude, source):
    claude.say("Fix the cart. Never change the public API.")
    claude.use("Edit", file_path="shop/cart.py")
    claude.fail("pytest", "FAILED tests/test_cart.py::test_total")
    for n in range(100):
        claude.use("Read", file_path=f"docs/page{n}.md")
        claude.shell(f"echo {n}", str(n))
    claude.say("Now round the totals.")
    claude.say("yes, go on")
    guide = claude.start(source)
    assert re.search("Now round the totals.*yes, go on", guide)
    assert "\n- Never change the public API." in guide
    assert "shop/cart.py" in guide
    assert "- `pytest`: FAILED tests/test_cart.py::test_total" in guide


@settings(max_examples=15)
@given(
    filler=st.text(st.characters(codec="utf-8"), min_size=1, max_size=8),
    length=st.integers(0, 300),
    count=st.integers(1, 60),
)
def test_a_crowded_guide_fits_keeps_every_essential_and_counts_the_rest(filler, length, count):
    notes = [
        Note(kind, str(n), f"<{kind}/{n}> {filler * length}")
        for n in range(count)
        for kind in KINDS
    ]
    guide = write_guide(notes)
    assert len(guide.encode()) <= MAX_BYTES
    assert f"Last request: <user-prompt/{count - 1}>" in guide
    for kind in ESSENTIAL:
        left_out = re.search(rf"^Left out.* (\d+) {kind}[,.]", guide, re.MULTILINE)
        assert guide.count(f"<{kind}/") == count - int(left_out[1] if left_out else 0) > 0


def test_sentences_are_quoted_in_order_and_only_known_things_are_labelled(claude):
    said = ["I tried the queue and love it.", "It must have been DNS.", "Use tabs.", "No, spaces."]
    for sentence in [*said, "Add a test."]:
        claude.say(sentence)
    claude.use("AskUserQuestion", {"answers": {"Which store?": "SQLite"}})
    refused = {"tool_name": "ExitPlanMode", "tool_input": {"plan": "Rewrite it all"}}
    claude.send("PostToolUseFailure", **refused, error="The user rejected the plan")
    sections = re.findall(r"^(.+):\n((?:- .*\n)+)", claude.guide(), re.MULTILINE)
    assert {title: re.findall("- (.*)", body) for title, body in sections} == {
        "The user said, oldest first": said,
        "Decisions, newest first": ["Which store? → SQLite"],
        "Plans not approved": ["Rewrite it all"],
    }


def test_an_early_rule_and_the_latest_words_outlast_what_lies_between():
    said = [f"Use the blue variant for widget number {n} instead." for n in range(200)]
    said.insert(50, "Never touch the ledger.")
    guide = write_guide([Note("quote", text, text) for text in said])
    assert guide.index("Never touch the ledger.") < guide.index(said[-1])


def test_labels_of_an_older_store_become_quotes(scratch):
    said = ["I tried it and love it.", "Use a → b instead.", "It must be DNS.", "Stuck on CI."]
    events = [
        ("user-prompt", " ".join(said), "user-prompt"),
        ("rejected-approach", said[0], "quote"),
        ("decision", said[1], "quote"),
        ("constraint", said[1], "quote"),
        ("constraint", said[2], "quote"),
        ("blocker", said[3], "quote"),
        ("decision", "(agent) I chose a heap.", "remark"),
        ("decision", "Which store? → SQLite", "decision"),
        ("rejected-approach", "Rewrite it all", "rejected-approach"),
    ]
    scratch.places.store.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(SAMPLES / "0002/store.db", scratch.places.store / "store.db")
    with closing(sqlite3.connect(scratch.places.store / "store.db")) as db, db:
        db.executemany(
            "INSERT INTO events (owner, session, kind, key, text, settled, time, repeats)"
            " VALUES ('', 'old', ?, ?, ?, 0, 0, 1)",
            [(kind, text, text) for kind, text, _ in events],
        )
    with open_store(scratch.places) as store:
        notes = store.sessions.get("old").notes()
    assert [(note.kind, note.text) for note in notes] == [
        (kind, text.removeprefix("(agent) ")) for _, text, kind in events
    ]


def test_a_long_request_keeps_its_end():
    request = f"Here is the log: {'é' * 5000} Why does it hang?"
    assert re.search("Here is the log: é+…é+ Why", write_guide([Note("user-prompt", "", request)]))


def test_only_handles_that_still_work_are_offered(claude, serving, big_output):
    live = claude.shell("./build", big_output)["updatedToolOutput"]["stdout"].split()[3][:-1]
    claude.use("mcp__ctx-gateway__list", "Stored as source r_abcdefgh23: ...")
    assert re.findall(r"r_\w{10}", claude.guide()) == [live]


def test_routing_text_comes_once_and_reaches_subagents(other_claude):
    assert other_claude.start() == ROUTING_TEXT
    assert len(ROUTING_TEXT.encode()) <= 1000
    assert other_claude.start() == ""
    assert other_claude.say("Hello there") == {}
    assert other_claude.send("SubagentStart", agent_id="a")["additionalContext"] == ROUTING_TEXT


def test_injected_text_is_charged_in_the_ledger(claude, scratch):
    claude.say("Fix the cart.")
    guide = claude.guide()
    rows = scratch.sql("SELECT tool, delivered_bytes FROM calls")
    assert rows == [("(routing text)", len(ROUTING_TEXT)), ("(session guide)", len(guide))]


def test_sessions_inherit_nothing_and_do_not_mix(claude, other_claude):
    claude.say("Never use tabs.")
    assert other_claude.start() == ROUTING_TEXT
    other_claude.say("Never use spaces.")
    assert "spaces" not in claude.guide()
    assert "tabs" not in other_claude.guide()


@pytest.mark.parametrize(
    ("setting", "ended", "kept"),
    [("true", True, False), ("true", False, True), ("false", True, True)],
)
def test_a_fresh_start_can_delete_the_sessions_that_are_over(
    claude, other_claude, policy, setting, ended, kept
):
    policy(f"hooks.forget_earlier = {setting}")
    claude.say("Never use tabs.")
    if ended:
        claude.send("SessionEnd")
    other_claude.start()
    assert bool(claude.notes(None)) == kept


def test_sessions_are_forgotten_by_name_or_age(claude, other_claude, scratch):
    claude.say("First request")
    other_claude.say("Second request")
    sessions = open_store(scratch.places).sessions
    assert not sessions.expire(before=0)
    sessions.forget("first")
    assert (sessions.count_notes(), sessions.latest(None)) == (1, "second")
    assert sessions.expire(before=float("inf"))
    assert sessions.count_notes() == 0


def test_without_an_event_after_compaction_the_guide_waits_for_a_prompt(hook):
    def send(event, **fields):
        return hook("kimi-code", event, {"session_id": "k", **fields}).stdout

    assert send("SessionStart", source="startup") == ""
    assert send("UserPromptSubmit", prompt="Never use tabs.") == ROUTING_TEXT
    assert send("PostCompact") == ""
    assert "- Never use tabs." in send("UserPromptSubmit", prompt="Add a test.")
    assert send("UserPromptSubmit", prompt="And another.") == ""


def test_gemini_compaction_is_seen_in_its_transcript(hook, scratch):
    transcript = scratch.root / "chat.jsonl"
    reply = "Got it. Thanks for the additional context!"
    messages = [{"role": "user", "content": "Summary"}, {"role": "model", "content": reply}]
    payload = {
        "session_id": "g",
        "transcript_path": str(transcript),
        "prompt": "<hook_context>Never mention this.</hook_context>\n\nNever use tabs.",
        "llm_request": {"messages": messages},
    }

    def send(event, *parts):
        with transcript.open("a", encoding="utf-8") as file:
            print(json.dumps({"content": parts}), file=file)
        return json.loads(hook("gemini-cli", event, payload).stdout or "{}").get(
            "hookSpecificOutput"
        )

    assert send("BeforeAgent")["additionalContext"] == ROUTING_TEXT
    assert send("BeforeModel", {"functionResponse": {"output": reply}}) is None
    first, second = send("BeforeModel", {"text": reply})["llm_request"]["messages"]
    assert re.match("(?s)Summary.*Never use tabs.", first["content"])
    assert second == messages[1]
    assert "Never use tabs." in send("BeforeAgent")["additionalContext"]
    assert send("BeforeModel") is None
