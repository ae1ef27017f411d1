import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.clients.payloads import moment_of
from gateway.clients.registry import profiles
from tests.support.scratch import PROGRAM

HEAVY = {"mcp", "pydantic", "click", "anyio", "asyncio", "dataclasses", "logging", "zstandard"}
SHELL = {
    "tool_name": "Bash",
    "tool_input": {"command": "pytest"},
    "tool_response": {"stdout": "ok"},
}


@pytest.mark.parametrize(
    ("event", "fields"),
    [
        ("SessionStart", {"source": "compact"}),
        ("UserPromptSubmit", {"prompt": "Never use tabs."}),
        ("PreToolUse", SHELL),
        ("PostToolUse", SHELL),
    ],
)
def test_an_ordinary_event_imports_nothing_heavy(scratch, policy, serving, event, fields):
    policy('[upstreams.a]\ncommand = "a"\n[permissions]\nallow = ["Bash(ls)"]')
    _, imported = answer_and_imports(scratch, event, fields)
    assert not imported & {*HEAVY, "tree_sitter"}


def test_a_rule_about_commands_loads_the_shell_parser_without_its_extras(scratch, policy):
    policy('permissions.deny = ["Bash(pytest)"]')
    answer, imported = answer_and_imports(scratch, "PreToolUse", SHELL)
    assert '"deny"' in answer
    assert not imported & {*HEAVY, "tree_sitter_bash"}


def answer_and_imports(scratch, event, fields):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", PROGRAM, "hook", "claude-code", event],
        input=json.dumps({"session_id": "s", **fields}),
        capture_output=True,
        encoding="utf-8",
        env=scratch.env,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "gateway.hooks.decisions" in imported
    assert "ctx-gateway hook:" not in done.stderr
    return done.stdout, imported


def test_every_wired_event_is_understood():
    hooked = [client.hooks for client in profiles() if client.hooks.shape]
    assert all(bool(hooks.events) != bool(hooks.plugin) for hooks in hooked)
    assert [hook for hooks in hooked for hook in hooks.events if not moment_of(hook.event)] == []


@pytest.mark.parametrize(
    ("client", "event", "payload", "cause"),
    [
        ("claude-code", "PreToolUse", b"", "not JSON"),
        ("claude-code", "PreToolUse", b"[1]", "not a JSON object"),
        ("claude-code", "PreToolUse", b"[" * 100_000, "RecursionError"),
        ("claude-code", "Weather", b"{}", "nothing to do at Weather"),
        ("claude_code", "Stop", b"{}", 'Did you mean "claude-code"?'),
    ],
    ids=["empty", "list", "deep", "event", "client"],
)
def test_bad_input_is_explained_and_blocks_nothing(hook, client, event, payload, cause):
    answer = hook(client, event, payload)
    assert (answer.stdout, answer.status) == ("", 0)
    assert cause in answer.stderr


def test_a_broken_policy_is_named_and_blocks_nothing(hook, policy):
    policy("[permissions")
    answer = hook("copilot-cli", "preToolUse", {"toolName": "bash"})
    assert (answer.stdout, answer.status, "policy.toml" in answer.stderr) == ("", 0, True)


def test_a_corrupt_store_loses_no_output_and_lifts_no_denial(
    hook, scratch, serving, policy, big_output
):
    (scratch.database).write_bytes(b"not a database" * 100)
    policy('permissions.deny = ["Bash(pytest)"]')
    after = hook("claude-code", "PostToolUse", {**SHELL, "tool_response": {"stdout": big_output}})
    assert (after.stdout, after.status, "store.db" in after.stderr) == ("", 0, True)
    assert '"deny"' in hook("claude-code", "PreToolUse", SHELL).stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_payload_piped_by_powershell_is_read(hook, claude, encoding):
    payload = json.dumps({"session_id": "first", "prompt": "Never say café."}, ensure_ascii=False)
    hook("claude-code", "UserPromptSubmit", f"{payload}\r\n".encode(encoding))
    assert claude.notes("quote") == ["Never say café."]


def test_the_project_is_where_claude_started(claude, scratch, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(scratch.project))
    claude.send("UserPromptSubmit", prompt="Look elsewhere", cwd=str(scratch.home))
    assert claude.notes("user-prompt") == ["Look elsewhere"]


def test_another_client_running_claude_codes_hooks_is_ignored(hook):
    payload = {"conversation_id": "c", "cursor_version": "3"}
    assert hook("claude-code", "SessionStart", payload) == ("", "", 0)


def test_hooks_that_run_at_once_lose_nothing(cli, other_claude):
    def edit(number):
        payload = {"session_id": "second", "tool_name": "Edit", "tool_input": {"path": f"{number}"}}
        return cli("hook", "claude-code", "PostToolUse", stdin=json.dumps(payload))

    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(edit, range(8)))
    assert [run.stderr for run in runs] == [""] * 8
    assert sum(bool(run.stdout) for run in runs) == 1
    assert sorted(other_claude.notes("file-change")) == list("01234567")


KEYS = st.sampled_from(
    ["command", "path", "todos", "plan", "status", "content", "stdout", "error", "queries", "urls"]
)
TEXTS = st.text("ab '\"\n|<>-&\0\ud800é", max_size=12)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
TOOLS = ["Bash", "Read", "Edit", "TodoWrite", "Agent", "ExitPlanMode", "AskUser", "x_ctx_search"]


@settings(max_examples=150)
@given(
    wired=st.sampled_from([(c.id, hook.event) for c in profiles() for hook in c.hooks.events]),
    payload=st.fixed_dictionaries(
        {"tool_name": st.sampled_from(TOOLS), "tool_input": st.dictionaries(KEYS, VALUES)},
        optional=dict.fromkeys(["session_id", "cwd", "prompt", "tool_response", "error"], VALUES),
    ),
)
def test_fields_of_any_shape_are_taken_in_stride(hook, wired, payload):
    assert hook(*wired, payload)[1:] == ("", 0)
