"""The EXIT trap in a real shell, run as Claude Code runs a command."""

import re
import shlex
import shutil
import subprocess

import pytest

from tests.gateway.hooks.test_routing import stored

FLOOD = "seq -f 'step %05g copied another small file' 1 900"

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")


@pytest.fixture
def shell(claude, scratch, serving, monkeypatch):
    preamble, output = scratch.root / "preamble.sh", scratch.root / "tasks/1.output"
    output.parent.mkdir()
    monkeypatch.setenv("CLAUDE_ENV_FILE", str(preamble))
    claude.start()

    def run(command, first=":"):
        line = f"{first}\n{preamble.read_text('utf-8')}eval {shlex.quote(command)}"
        with output.open("wb") as file:
            done = subprocess.run(["bash", "-c", line], stdout=file, stderr=file, env=scratch.env)
        return done.returncode, output.read_text("utf-8")

    return run


@pytest.mark.parametrize("end", ["exit 7", "cd /; HOME=/none PATH=; exit 7", "set -eu; (exit 7)"])
def test_a_large_failure_becomes_its_digest_and_keeps_its_status(shell, scratch, end):
    status, output = shell(f"{FLOOD}; echo broke >&2; {end}")
    assert (status, len(output) <= 4001) == (7, True)
    assert stored(scratch, output).endswith("step 00900 copied another small file\nbroke\n")


@pytest.mark.parametrize(
    ("command", "status"),
    [(FLOOD, 0), (f"CTX_RAW=1 {FLOOD}; exit 2", 2), (f"{FLOOD}; grep x /dev/null", 1)],
)
def test_other_output_is_untouched(shell, command, status):
    assert shell(command)[0] == status
    assert shell(command)[1].count("copied") == 900


def test_the_users_own_trap_and_files_are_untouched(shell, scratch):
    assert shell(f"{FLOOD}; exit 2", first="trap 'echo mine' EXIT")[1].endswith("file\nmine\n")
    assert shell(f"exec >build.log; {FLOOD}; exit 2") == (2, "")
    assert (scratch.project / "build.log").read_text("utf-8").count("copied") == 900


def test_the_guide_names_the_error_of_the_whole_output(shell, claude):
    command = f"{FLOOD}; echo 'FAILED tests/test_cart.py::test_total'; exit 1"
    assert claude.fail(command, shell(command)[1]) == {}
    assert "tests/test_cart.py::test_total" in claude.guide()


def test_a_reworded_digest_is_still_known_for_one(shell, claude):
    command = f"{FLOOD}; echo 'FAILED test_total'; exit 1"
    handle = re.search(r"r_\w{10}", shell(command)[1])[0]
    claude.fail(command, f"Quite other words about {handle}.")
    assert [error.rpartition(": ")[2] for error in claude.notes("error")] == ["FAILED test_total"]
    assert [note.split()[0] for note in claude.notes("handle")] == [handle]


def test_without_capture_the_trap_keeps_no_text_and_still_advises(shell, claude, policy, scratch):
    policy("hooks.capture = false")
    _, digest = shell(f"{FLOOD}; exit 1")
    assert scratch.sql("SELECT commands FROM command_records") == [("[]",)]
    call = {"tool_name": "Bash", "tool_input": {"command": FLOOD}, "error": digest}
    answer = claude.send("PostToolUseFailure", agent_id="a", **call)
    assert re.search(r"show r_\w{10}", answer["additionalContext"])
