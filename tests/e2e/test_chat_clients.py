"""One session in each of eight real clients after `init`, judged by what their model is sent."""

import re
import sys
from typing import NamedTuple

import pytest

from gateway.clients.routing_text import ROUTING_TEXT
from tests.support.chat_clients import CHAT_CLIENTS
from tests.support.real_clients import RealClient, Run
from tests.support.scratch import SCRIPTED_UPSTREAM
from tests.support.scripted_model import Mcp, Shell

pytestmark = pytest.mark.clients

# Lines of 56 B. These two clients drop output before any plugin sees it.
LINES, FEWER_LINES = 5600, {"hermes": 850, "openclaw": 1700}
# A hook cannot replace a result in these. In the last it cannot add to one either.
NO_DIGEST = ("qwen-code", "kimi-code")
# Nor does Kimi Code wait for the hook.
FIND_THE_HANDLE = {
    "wait": Shell("sleep 5"),
    "found": Mcp("ctx_search", {"queries": ["step 05600"]}),
}


class Session(NamedTuple):
    client: RealClient
    run: Run
    lines: int
    results: dict[str, str]


def flood(lines):
    # Some clients drop what they have not yet read when a command ends.
    return f"seq -f 'step %05g copied another small file into its own place' 1 {lines}; sleep 1"


def count_lines(request):
    source = re.findall(r"r_[a-z2-9]{10}", request.results[-1])[0]
    sql = "SELECT count(*) || ' of ' || max(n) FROM lines WHERE text LIKE 'step % own place'"
    return Mcp("ctx_query", {"source": source, "sql": sql})


@pytest.fixture(scope="module", params=CHAT_CLIENTS)
def session(request, tmp_path_factory):
    with CHAT_CLIENTS[request.param](tmp_path_factory.mktemp("client")) as client:
        client.env["UP_API_TOKEN"] = "from-the-shell"
        client.add_server("up", [sys.executable, SCRIPTED_UPSTREAM], "UP_API_TOKEN")
        client.gateway("init", "--yes")
        if client.id == "copilot-cli":
            client.gateway("install", "vscode-copilot")  # whose hooks it runs as well
        policy = client.home / ".config/ctx-gateway/policy.toml"
        rule = 'permissions.deny = ["Bash(touch *)"]\n'
        policy.write_text(rule + policy.read_text("utf-8"), "utf-8")
        lines = FEWER_LINES.get(client.id, LINES)
        script = {
            "denied": Shell("touch made.txt"),
            "failure": Shell("echo 'error: the cart is empty'; exit 2"),
            "proxied": Mcp("up__environment", {}),
            "folder": Mcp("ctx_execute", {"language": "shell", "code": "pwd"}),
            "output": Shell(f"{flood(lines)}; exit 3"),
            **(FIND_THE_HANDLE if client.id == "kimi-code" else {}),
            "count": count_lines,
            "too much": Shell(flood(LINES + 1)),
            "guide": Mcp("ctx_search", {"source": "compaction"}),
        }
        run = client.run("go", script.values(), timeout=600)
        yield Session(client, run, lines, dict(zip(script, run.results, strict=True)))


def test_the_first_request_has_the_routing_text_once(session):
    assert session.run.turns[0].text.count(ROUTING_TEXT[:60]) == 1


def test_a_moved_server_answers_and_has_its_variable(session):
    assert "from-the-shell" in session.results["proxied"]


def test_scripts_run_where_the_client_works(session):
    assert str(session.client.workspace) in session.results["folder"]


def test_a_denied_command_does_not_run(session):
    assert "is denied by Bash(touch *)" in session.results["denied"]
    assert not (session.client.workspace / "made.txt").exists()


def test_a_large_shell_output_is_stored_whole(session):
    assert f"{session.lines} of {session.lines}" in session.results["count"]
    output = session.results["output"]
    assert re.search(r"(?i)exit code:? 3", output)
    assert "already cut" not in output
    if session.client.id not in NO_DIGEST:
        assert len(output.encode()) < 4500


def test_output_that_the_client_dropped_is_said_to_be_cut(session):
    assert ("already cut" in session.results["too much"]) == (session.client.id in FEWER_LINES)


def test_the_guide_has_the_error_and_no_file_that_was_not_changed(session):
    guide = session.results["guide"]
    assert "`: error: the cart is empty" in guide
    assert "(none)" not in guide
    assert "Changed files" not in guide


def test_the_first_request_names_the_gateways_tools(session):
    if session.client.id == "openclaw":
        pytest.skip("It names no MCP tool until the model searches for one")
    assert "ctx_batch_execute" in session.run.turns[0].text
