"""Session history through `ctx_search`, on a real gateway."""

import pytest

from tests.support.scratch import upstream


@pytest.fixture
def search(serve):
    gateway = serve("", "--client", "claude-code")
    return lambda **arguments: gateway.text("ctx_search", **arguments)


def test_the_timeline_finds_what_the_guide_left_out(claude, search):
    claude.say(f"{'Some background. ' * 500} The staging host is called pelican.")
    claude.use("Read", file_path="deploy/pelican.yml")
    claude.say("No, use rsync instead.")
    claude.fail("./deploy", "error: 'pelican' is unreachable")
    assert "staging host" not in claude.guide().partition("First request")[0]

    lines = search(queries=['pelican" OR (x'], sort="timeline").splitlines()
    assert [line.split()[2] for line in lines[1:4]] == ["user-prompt:", "file-read:", "error:"]
    assert "The staging host is called pelican." in lines[1]
    assert search(source="decision").splitlines()[1].endswith("decision: No, use rsync instead.")
    assert "Unresolved errors:" in search(source="compaction")


def test_a_search_sees_only_the_session_that_made_it(claude, other_claude, search):
    claude.say("Paint it red.")
    asked = {"queries": ["paint"], "sort": "timeline"}
    claude.send("PreToolUse", tool_name="mcp__ctx-gateway__ctx_search", tool_input=asked)
    other_claude.say("Paint it blue.")
    reply = search(**asked)
    assert "red" in reply
    assert "blue" not in reply


def test_a_long_history_is_cut_to_its_latest_and_says_so(claude, search):
    for number in range(100):
        claude.shell(f"echo {number} {'x' * 300}")
    reply = search(source="session-events")
    assert len(reply.encode()) <= 10_000
    assert "echo 99 " in reply
    assert f"{100 - reply.count('echo')} more" in reply


def test_a_client_without_hooks_gets_what_the_gateway_saw(claude, serve, big_output):
    claude.say("This belongs to another client.")
    gateway = serve(upstream(), "--client", "zed")
    handle = gateway.call("up__echo", text=big_output)["_meta"]["ctx-gateway/handle"]
    reply = gateway.text("ctx_search", sort="timeline")
    assert f"{handle} up__echo" in reply
    assert "another client" not in reply


def test_purging_a_session_deletes_its_events_and_no_others(claude, other_claude, serve):
    gateway = serve("", "--client", "claude-code")
    claude.say("Paint it red.")
    claude.send("PreToolUse", tool_name="mcp__ctx-gateway__ctx_purge")
    other_claude.say("Paint it blue.")
    gateway.call("ctx_purge", confirm=True, sessionId="current")
    assert (claude.notes(None), other_claude.notes(None)) == ([], ["Paint it blue."])
