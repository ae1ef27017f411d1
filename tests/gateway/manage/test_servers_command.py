"""`ctx-gateway servers`, with real servers and running gateways."""

import json
import sys
import tomllib

import pytest

from gateway.manage.snippets import from_snippet
from policies.base.errors import UserError
from tests.support.scratch import SCRIPTED_UPSTREAM, upstream
from upstreams.log import added_to

SERVER = (sys.executable, SCRIPTED_UPSTREAM)
CRASH = "import sys; sys.exit('KeyError: no API_URL\\n' + '    at frame\\n' * 40 + 'Runtime v1')"
ENTRY = '{"command": "npx", "args": ["-y", "pkg"]}'


@pytest.fixture
def servers(cli):
    def run(*arguments, fails=False, **options):
        done = cli("servers", *arguments, **options)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def states(servers):
    return {row["name"]: row for row in json.loads(servers("list", "--json"))}


def test_each_change_reaches_a_running_gateway(servers, serve, policy, scratch, eventually):
    policy(before := "# Mine.\n[results]\ndigest = 900  # small\n")
    wire = serve(None)

    def has_tool():
        return not wire.call("up__echo", text="x").get("isError")

    assert "6 tools" in servers("add", "up", "-e", "A=b=c", "--", *SERVER)
    eventually(has_tool)
    assert json.loads(wire.text("up__environment"))["A"] == "b=c"
    assert tomllib.loads(scratch.places.user_policy.read_text())["upstreams"]["up"]["lazy"]
    servers("disable", "up", "--scope", "project")
    eventually(lambda: not has_tool())
    assert states(servers)["up"]["state"] == "disabled"
    servers("enable", "up")
    eventually(has_tool)
    servers("remove", "up")
    eventually(lambda: not has_tool())
    assert scratch.places.user_policy.read_text() == before


def test_what_does_not_connect_is_not_saved(servers, scratch):
    said = servers("add", "up", "--", sys.executable, "-c", CRASH, fails=True)
    assert "KeyError: no API_URL" in said
    assert not scratch.places.user_policy.exists()
    assert '"a b"' in servers("add", "a b", "--", *SERVER, fails=True)


def test_sse_is_an_option_of_an_address_only(user):
    user.run("servers", "add", "old", "--url", "http://a.example/sse", "-t", "sse", "--no-check")
    user.run("servers", "add", "local", "-t", "sse", "--no-check", "--", "server", status=1)
    assert {name: up.transport for name, up in user.policy().upstreams.items()} == {"old": "sse"}


def test_a_projects_file_gets_no_secret(servers, scratch, cli):
    entry = {"command": SERVER[0], "args": SERVER[1:], "env": {"API_TOKEN": "hunter2-hunter2"}}
    snippet = f"```json\r\n{json.dumps({'mcpServers': {'up': entry}})}\r\n```"
    said = servers("add", "--scope", "project", stdin=snippet)
    assert "hunter2" not in said + scratch.places.project_policy.read_text()
    assert "hunter2-hunter2" in cli("call", "up__environment").stdout
    servers("remove", "up")
    assert not list(scratch.home.rglob("up.env"))


@pytest.mark.parametrize(
    "text",
    [
        f'{{"mcpServers": {{"x": {ENTRY}}}}}',
        f'{{"mcp": {{"servers": {{"x": {ENTRY}, "y": {{"url": "https://a.example"}}}}}}}}',
        f'"mcpServers": {{ // paste this\n"other": {ENTRY},}},',
        f'"x": {ENTRY}',
        ENTRY,
    ],
)
def test_the_forms_of_a_readmes_snippet(text):
    assert from_snippet(text, "x") == {"x": {"command": "npx", "args": ["-y", "pkg"]}}


@pytest.mark.parametrize(
    ("text", "message"),
    [("npx pkg", "line 1"), ("{}", "url"), ("[1]", "url"), (ENTRY, "servers add NAME")],
)
def test_a_snippet_that_cannot_be_used(text, message):
    with pytest.raises(UserError, match=message):
        from_snippet(text, None)


def test_a_server_that_is_down_is_named_with_its_cause(servers, serve, policy, cli, scratch):
    policy(upstream() + upstream("bad", (sys.executable, "-c", CRASH)) + upstream("gone", ["nope"]))
    assert cli("doctor", "up").returncode == 0
    assert "nope" in cli("doctor", "gone").stdout
    assert "DOWN: gone" in cli("statusline").stdout
    listed = states(servers)
    assert (listed["up"]["state"], listed["up"]["tools"], "problem" in listed["up"]) == (
        "up",
        6,
        False,
    )
    for said in (servers("list"), servers("logs", "bad"), serve(None).text("bad__anything")):
        assert "KeyError: no API_URL" in said
    assert '"gone"' in cli("doctor", "gon").stderr


def test_a_death_is_recorded_and_a_restart_mends_it(servers, serve, policy, store, eventually):
    policy(upstream())
    wire = serve(None)
    wire.call("up__crash")
    eventually(lambda: "up" in store.health.states() and store.health.states()["up"].problem)
    assert "status 3" in states(servers)["up"]["problem"]
    assert "6 tools" in servers("restart", "up")
    assert states(servers)["up"]["state"] == "up"


@pytest.mark.parametrize(
    ("before", "now", "added"),
    [
        ("a\n", "a\nb\n", "b\n"),
        ("a" + "b" * 2000, "b" * 2000 + "c", "c"),
        ("old\n", "new\n", "new\n"),
    ],
    ids=["grown", "shifted", "rewritten"],
)
def test_following_a_log(before, now, added):
    assert added_to(before, now) == added
