"""Failing commands, subagents and outlines in the real Claude Code."""

import json
import re

import pytest

from tests.e2e.test_client_hooks import AWAIT_GATEWAY, FLOOD, HANDLE, installed, read_the_end
from tests.support.real_clients import ClaudeCode
from tests.support.scripted_model import Native, Say, Shell

pytestmark = pytest.mark.clients


class ClaudeCodeWithGrep(ClaudeCode):
    def arguments(self, prompt, resume):
        return [*super().arguments(prompt, resume), "--tools", "Agent,Bash,Edit,Grep,Read"]


@pytest.fixture
def client(tmp_path):
    with installed(ClaudeCodeWithGrep, tmp_path) as client:
        yield client


def test_a_failing_command_is_stored_whole_and_keeps_its_status(client):
    script = [AWAIT_GATEWAY, Shell(f"{FLOOD}; sh -c 'exit 3'"), read_the_end]
    _, output, rows = client.run("go", script).results
    assert output.startswith("Exit code 3\nStored as source r_")
    assert "5,600 lines" in output
    assert len(output.encode()) < 4500
    assert "step 05600" in rows


def test_the_shell_and_the_approvals_are_as_without_the_gateway(tmp_path):
    script = [
        Shell("mkdir sub"),
        Shell("cd sub"),
        Shell(f"cd .. && {FLOOD} && false"),
        Shell("pwd"),
        Shell("echo short; ls missing"),
        Shell("seq 9 | grep x"),
        Shell(f"touch refused; {FLOOD}; false"),
        Shell("ls -A . .."),
    ]
    seen = []
    for name in ("with", "bare"):
        (tmp_path / name).mkdir()
        with ClaudeCode(tmp_path / name) as client:
            allow = ["Bash(seq *)", "Bash(mkdir *)", "Bash(false)", "Bash(sleep *)"]
            settings = {"permissions": {"defaultMode": "default", "allow": allow}}
            (client.home / ".claude/settings.json").write_text(json.dumps(settings), "utf-8")
            if name == "with":
                client.gateway("install", client.id)
            results = client.run("go", [Shell("sleep 4"), *script]).results[1:]
            assert not list(client.project.rglob("refused"))
        seen.append([text.replace(str(client.folder), "") for text in results])
    ours, theirs = seen
    assert ours.pop(2).startswith("Exit code 1\nStored as source r_")
    assert theirs.pop(2).startswith("Exit code 1\nstep 00001")
    assert ours == theirs


def test_a_subagent_gets_the_text_with_the_one_tool_that_it_has(client):
    lines = [f"needle {n} {'hay ' * 40}" for n in range(90)]
    (client.project / "stack.txt").write_text("\n".join(lines), encoding="utf-8")

    def show(request):
        return Shell(re.search("for a part: (.*)", request.results[-1])[1] + " --lines 5300-5600")

    def read(request):
        return Native("Read", {"file_path": re.search("or search (.*)", request.results[-1])[1]})

    task = {"description": "Look", "prompt": "Look around", "run_in_background": False}
    grep = Native("Grep", {"pattern": "needle", "output_mode": "content"})
    script = [AWAIT_GATEWAY, Native("Agent", task), Shell(FLOOD), show, grep, read, Say("Seen")]
    _, shown, _, copy = client.run("Delegate this", script).turns[-2].results
    assert shown.count("copied another") == 301
    assert all(line.strip() in copy for line in lines)


def test_an_edit_works_after_an_outline_and_asking_again_gives_the_whole(client):
    (client.project / "ctx-gateway.toml").write_text('hooks.reads = "outline"', encoding="utf-8")
    client.gateway("trust", "--yes")
    body = "".join(f"    total += price * {n}  # {'padding ' * 6}\n" for n in range(10))
    code = "".join(f"def step_{n}(total, price):\n{body}    return {n}\n\n\n" for n in range(60))
    file = client.project / "steps.py"
    file.write_text(code, encoding="utf-8")
    whole = Native("Read", {"file_path": str(file)})
    edit = {"file_path": str(file), "old_string": "return 59", "new_string": "return total"}
    part = Native("Read", {"file_path": str(file), "offset": 827, "limit": 3})
    script = [AWAIT_GATEWAY, whole, whole, part, Native("Edit", edit)]
    _, outline, again, ranged, _ = client.run("go", script).results
    assert re.search(f"(?s)outline of the file.*{HANDLE}.*step_0", outline)
    assert len(outline.encode()) < len(code) / 8
    assert "def step_59(total, price):" in ranged
    assert again.count("total += price") == 600
    assert file.read_text(encoding="utf-8").endswith("return total\n\n\n")
