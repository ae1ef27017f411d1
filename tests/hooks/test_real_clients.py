"""What reaches the model in real clients, once `install` has wired their hooks."""

import re
import subprocess

import pytest

from gateway.hooks.routing_text import ROUTING_TEXT
from tests.support.real_clients import CHECKOUT, REAL_CLIENTS, ClaudeCode
from tests.support.scripted_model import Full, Mcp, Native, Say, Shell

pytestmark = pytest.mark.clients

FLOOD = "seq -f 'step %05g copied another small file into its own place' 1 5600"
TEST_RUNNER = (
    "#!/bin/sh\necho 'FAILED tests/test_cart.py::test_rounding - assert 9 == 10'\nexit 1\n"
)
HANDLE = r"r_[a-z2-9]{10}"


def installed(kind, folder):
    client = kind(folder)
    client.gateway("install", client.id)
    return client


@pytest.fixture(params=REAL_CLIENTS)
def name(request):
    return request.param


@pytest.fixture
def client(name, tmp_path):
    with installed(REAL_CLIENTS[name], tmp_path) as client:
        yield client


@pytest.fixture
def claude_code(tmp_path):
    with installed(ClaudeCode, tmp_path) as client:
        yield client


def write(client, name):
    """A call of the client's own editing tool."""
    path = str(client.project / name)
    patch = f"*** Begin Patch\n*** Add File: {name}\n+total = 1\n*** End Patch"
    return {
        "claude-code": Native("Write", {"file_path": path, "content": "total = 1\n"}),
        "codex": Native("apply_patch", patch),
        "gemini-cli": Native("write_file", {"file_path": path, "content": "total = 1\n"}),
        "opencode": Native("write", {"filePath": path, "content": "total = 1\n"}),
    }[client.id]


def test_the_working_state_survives_compaction(client):
    (client.project / "run-tests").write_text(TEST_RUNNER, encoding="utf-8")
    unrelated = [[Shell(f"echo note {row}.{n}") for n in range(10)] for row in range(20)]
    opening = [write(client, "cart.py"), Shell("sh run-tests"), *unrelated]
    first = client.run("Fix the cart. Never change the public API.", opening, timeout=900)
    assert first.turns[-1].text.count(ROUTING_TEXT[:60]) == 1

    script = [Full(Shell("echo full")), Shell("echo after"), Say("ok")]
    run = client.run("Now round the totals.", script, resume=True)
    # Gemini CLI runs no hook between its summary and the next request, so it is one step later.
    request = run.turns[-1] if client.id == "gemini-cli" else run.after_compaction
    assert run.after_compaction
    # The guide that came with resuming had the earlier request.
    guide = request.text.rpartition("Last request: ")[2].partition("Whole history")[0]
    assert guide.strip('"').startswith("Now round the totals.")
    assert "Never change the public API." in guide
    assert "Changed files: cart.py" in guide
    assert "tests/test_cart.py::test_rounding" in guide


def test_a_large_shell_output_becomes_a_handle_that_the_gateway_reads(name, client):
    def read_the_end(request):
        handle = re.findall(HANDLE, request.text)[-1]
        return Mcp("ctx_query", {"source": handle, "sql": "SELECT text FROM lines ORDER BY n DESC"})

    # Two of the clients start without waiting for the gateway.
    run = client.run("go", [Shell("sleep 3"), Shell(FLOOD), read_the_end])
    _, output, rows = run.results
    assert "step 05600" in rows
    # In code mode the output goes to a script, and a hook can only add the handle.
    if name != "codex":
        assert re.search(HANDLE, output)
        assert len(output.encode()) < 2500
    # Codex cuts the middle before its hooks see anything.
    if client.id != "codex":
        assert "5,600 lines" in output


def test_an_exit_code_is_not_lost_with_the_output(name, client):
    if name in ("claude", "codex"):
        pytest.skip("it does not let a hook replace this output")
    run = client.run("go", [Shell("sleep 3"), Shell(f"{FLOOD}; exit 3")])
    assert re.search(f"(?s){HANDLE}.*Exit code 3", run.results[-1])


def test_history_is_searchable_from_within_the_session(client):
    search = Mcp("ctx_search", {"queries": ["staging"], "sort": "timeline"})
    run = client.run("The staging host is pelican.", [Shell("sleep 3"), search])
    assert "The staging host is pelican." in run.results[-1]


def test_a_denied_command_does_not_run(client):
    policy = 'permissions.deny = ["Bash(touch *)"]'
    (client.project / "ctx-gateway.toml").write_text(policy, encoding="utf-8")
    run = client.run("go", [Shell("touch made.txt")])
    assert "is denied by Bash(touch *)" in run.results[0]
    assert not (client.project / "made.txt").exists()


def test_a_failing_command_in_claude_code_gets_a_handle(claude_code):
    run = claude_code.run("go", [Shell("sleep 3"), Shell(f"{FLOOD}; exit 3")])
    assert re.search(f"stored this output .* as source {HANDLE}", run.turns[-1].text)


def test_routing_text_reaches_a_subagent(claude_code):
    task = {"description": "Look", "prompt": "Look around", "run_in_background": False}
    run = claude_code.run("go", [Native("Agent", task), Say("Nothing here")])
    assert "Look around" in run.turns[1].text
    assert ROUTING_TEXT in run.turns[1].text


def test_claude_code_installs_the_plugin_and_runs_its_commands(claude_code):
    for arguments in (["marketplace", "add", CHECKOUT], ["install", "ctx-gateway@ctx-gateway"]):
        command = [claude_code.program, "plugin", *arguments]
        subprocess.run(command, env=claude_code.env, cwd=claude_code.project, check=True)
    for command in ("stats", "doctor", "search", "purge"):
        run = claude_code.run(f"/ctx-gateway:{command} session")
        assert f"`ctx_{command}` tool" in run.turns[0].text
