"""What the agent worked out, and must still know after compaction."""

import pytest

from gateway.memory.capture import upstream_edits

OFFER = (
    "There are two ways.\n\nA) Keep the totals as floats and round on display.\n"
    "B) Store whole cents, and migrate the orders table.\n\n" + "Both pass the tests. " * 30
) + "Which do you want?"


@pytest.mark.parametrize("answer", ["B", "option b, please", "the second"])
def test_a_short_answer_comes_with_what_it_chose(claude, answer):
    claude.say("Fix the rounding.")
    claude.send("Stop", last_assistant_message=OFFER)
    claude.say(answer)
    [chosen] = claude.notes("answer")
    assert chosen[:30] in claude.guide()
    assert "Store whole cents" in chosen
    assert "as floats" not in chosen


def test_the_last_conclusion_outlasts_a_mere_done(claude):
    claude.send(
        "Stop", last_assistant_message="The leak is in the pool, which never closes a link."
    )
    claude.send("Stop", last_assistant_message="Done.")
    assert "The leak is in the pool" in claude.guide()


def test_notes_and_upstream_edits_enter_the_guide(claude):
    claude.use("mcp__ctx-gateway__ctx_note", "Noted.", text="The flaky test needs TZ=UTC.")
    claude.use("mcp__ctx-gateway__fs__edit_file", "ok", path="shop/cart.py", edits=[])
    guide = claude.guide()
    assert "The flaky test needs TZ=UTC." in guide
    assert "shop/cart.py" in guide
    assert claude.notes("file-change") == ["shop/cart.py"]


def test_a_note_is_found_again_without_hooks_and_only_by_its_session(serve):
    wire, other = serve(), serve()
    assert not wire.call("ctx_note", text="Staging is pelican.").get("isError")
    assert "Staging is pelican." in wire.text("ctx_search", source="note")
    assert "Staging is pelican." in wire.text("ctx_search", source="compaction")
    assert "pelican" not in other.text("ctx_search", source="note")
    assert "1 to 1,000 B" in wire.text("ctx_note", text="x" * 1001)


@pytest.mark.parametrize(
    ("tool", "arguments", "changed"),
    [
        ("fs__move_file", {"source": "a", "destination": "b"}, ["a", "b"]),
        ("gh__push_files", {"owner": "o", "repo": "r", "files": [{"path": "a"}]}, ["o/r:a"]),
        ("ctx_call", {"name": "ide__replaceText", "arguments": {"pathInProject": "a"}}, ["a"]),
        ("fs__edit_file", {"path": "a", "dryRun": True}, []),
        ("fs__read_file", {"path": "a"}, []),
        ("gh__create_review_comment", {"path": "a"}, []),
    ],
)
def test_which_calls_change_files(tool, arguments, changed):
    assert upstream_edits(tool, arguments) == changed
