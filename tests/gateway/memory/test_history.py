"""Session history through `ctx_search`, on a real gateway."""

import pytest

from tests.support.scratch import upstream

PURGE = {"confirm": True, "sessionId": "current"}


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
    for source in ("quote", "constraint", "decision", "blocker", "rejected-approach"):
        assert search(source=source).splitlines()[1].endswith("quote: No, use rsync instead.")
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


@pytest.mark.parametrize("options", [(), ("--client", "claude-code")])
def test_a_session_that_cannot_be_told_from_others_gets_none_of_theirs(
    claude, other_claude, serve, options
):
    gateway = serve("", *options)
    gateway.tools()
    for session in (claude, other_claude):
        session.say("Paint it red.")
    assert "red" not in gateway.text("ctx_search", sort="timeline")
    assert "red" not in gateway.text("ctx_search", source="compaction")


def test_a_shared_label_means_the_sessions_own_result_first(serve):
    gateways = {name: serve() for name in ("first", "second")}
    for name, gateway in gateways.items():
        gateway.call("ctx_execute", language="shell", code=f"yes {name} | head -5000")
    for name, gateway in gateways.items():
        assert gateway.text("ctx_read", source="execute:shell", lines="1").strip() == name


@pytest.fixture
def purge(claude, other_claude, serve):
    """Makes the call, and gives its reply and the sessions that still have their prompt."""
    gateway = serve("", "--client", "claude-code")
    claude.say("Paint it red.")
    other_claude.say("Paint it blue.")

    def run():
        reply = gateway.text("ctx_purge", **PURGE)
        return reply, [each.session for each in (claude, other_claude) if each.notes("user-prompt")]

    return run


def announce(session, tool, event="PreToolUse", **arguments):
    session.send(event, tool_name=f"mcp__ctx-gateway__{tool}", tool_input=arguments)


def test_a_purge_finds_its_caller_among_other_calls(claude, other_claude, purge):
    announce(claude, "ctx_purge", confirm="true", sessionId="current")
    announce(claude, "ctx_stats")
    announce(claude, "ctx_stats", "PostToolUse")
    announce(other_claude, "ctx_purge", confirm=False, source="x")
    assert purge()[1] == ["second"]


def test_a_purge_that_two_sessions_await_is_refused_until_one_moves_on(claude, other_claude, purge):
    announce(claude, "ctx_purge", **PURGE)
    announce(other_claude, "ctx_purge", **PURGE)
    reply, left = purge()
    assert "stats --by session" in reply
    assert left == ["first", "second"]
    other_claude.say("No, keep it.")
    assert purge()[1] == ["second"]


def test_a_purge_that_no_hook_announced_is_refused(purge):
    reply, left = purge()
    assert "stats --by session" in reply
    assert left == ["first", "second"]
