"""What clients wrap around a command's output, and where they save what they cut from it."""

import json

import pytest

from gateway.clients.payloads import read_event
from gateway.clients.registry import profile
from gateway.hooks.oversized import WAS_CUT
from store.api import open_store

COMMAND = "./build\nOutput: a second line"
QWEN = (
    "Command: {}\nDirectory: (root)\nOutput: {}\nError: (none)\nExit Code: 2\nSignal: (none)\n"
    "Process Group PGID: (none)"
)
QWEN_NOTICE = (
    "Tool output was too large and has been truncated.\nThe full output has been saved to: {}\n"
)
COPILOT_NOTICE = "Output too large to read at once (306.3 KB). Saved to: {}\nPreview"


def payload(client, text):
    call = {"session_id": "s", "tool_name": "bash", "tool_input": {"command": COMMAND}}
    return call | {
        "qwen-code": {"error": text},
        "kimi-code": {"error": {"message": text}, "tool_call_id": "call_1"},
        "copilot-cli": {"toolResult": {"resultType": "success", "textResultForLlm": text}},
    }.get(client, {"tool_response": [{"type": "text", "text": text}]})


def call_of(client, text):
    return read_event(profile(client), "PostToolUse", payload(client, text)).call


def only_source(scratch):
    [(handle,)] = scratch.sql("SELECT handle FROM sources")
    with open_store(scratch.places) as store:
        return store.sources.load(store.sources.find(handle))


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("qwen-code", QWEN.format(COMMAND, "it broke")),
        ("copilot-cli", "it broke\n<shellId: 4 completed with exit code 2>"),
        ("pi", "it broke\n\nCommand exited with code 2"),
        ("omp", "it broke\n\nWall time: 0.01 seconds\n\nCommand exited with code 2"),
        ("openclaw", "it broke\n\n(Command exited with code 2)"),
        ("kimi-code", "it broke\nCommand failed with exit code: 2."),
    ],
)
def test_the_exit_code_is_read_and_the_clients_lines_are_dropped(client, text):
    call = call_of(client, text)
    assert (call.output, call.exit_code, call.failed) == ("it broke", 2, True)


@pytest.mark.parametrize(
    ("client", "name", "notice"),
    [
        ("qwen-code", "run_shell_command_654592aae5fb.output", QWEN_NOTICE),
        ("copilot-cli", "17-copilot-tool-output-13-ea6449a6-f41f.txt", COPILOT_NOTICE),
    ],
)
def test_the_file_that_a_notice_names_is_stored(
    hook, scratch, serving, big_output, client, name, notice
):
    saved = scratch.root / name
    text = QWEN.format(COMMAND, big_output) if client == "qwen-code" else big_output
    saved.write_bytes(text.encode())
    assert "r_" in hook(client, "PostToolUse", payload(client, notice.format(saved))).stdout
    assert only_source(scratch) == big_output
    assert not call_of(client, notice.format(scratch.home / "notes.txt")).saved_output


def test_kimis_log_is_found_by_the_id_of_the_call(hook, scratch, serving, big_output):
    tasks = scratch.home / ".kimi-code/sessions/wd_project/s/agents/main/tasks"
    for number, text in enumerate([big_output.upper(), big_output]):
        (tasks / f"bash-{number}").mkdir(parents=True)
        (tasks / f"bash-{number}/output.log").write_bytes(text.encode())
        task = json.dumps({"parentToolCallId": f"call_{number}"})
        (tasks / f"bash-{number}.json").write_text(task, "utf-8")
    answer = hook("kimi-code", "PostToolUse", payload("kimi-code", big_output[:2000]))
    assert answer.stdout == ""
    assert only_source(scratch) == big_output


def test_a_digest_keeps_the_reason_of_a_failure_that_has_no_exit_code(
    hook, scratch, serving, big_output
):
    (saved := scratch.root / "full.log").write_bytes(big_output.encode())
    given = payload("pi", f"{big_output[-900:]}\nCommand timed out after 5 seconds")
    answer = hook("pi", "tool_result", given | {"is_error": True, "saved_output": str(saved)})
    assert json.loads(answer.stdout)["output"].endswith("Command timed out after 5 seconds")


CUT_MARKS = {
    "claude-code": "... [20012 characters truncated] ...",
    "codex": "…8454 tokens truncated…",
    "hermes": "... [OUTPUT TRUNCATED - 57,806 chars omitted out of 107,732 total] ...",
    "omp": "[…4685ln elided…]",
}


@pytest.mark.parametrize("client", CUT_MARKS)
def test_only_the_clients_own_mark_means_a_cut(hook, serving, big_output, client):
    def is_said_to_be_cut(*lines):
        text = "\n".join([big_output[:9000], *lines, big_output[-9000:]])
        answer = hook(client, "PostToolUse", payload(client, text)).stdout
        assert "r_" in answer
        return json.dumps(WAS_CUT)[1:-1] in answer

    others = [mark for other, mark in CUT_MARKS.items() if other != client]
    assert is_said_to_be_cut(CUT_MARKS[client])
    assert not is_said_to_be_cut("mail body: 3 lines omitted", "output truncated", *others)


def test_vs_codes_hooks_stand_back_when_copilot_cli_runs_them(hook, monkeypatch):
    assert hook("vscode-copilot", "SessionStart", {"session_id": "one"}).stdout
    monkeypatch.setenv("COPILOT_HOOK_DIR", "hooks")
    assert not hook("vscode-copilot", "SessionStart", {"session_id": "two"}).stdout
