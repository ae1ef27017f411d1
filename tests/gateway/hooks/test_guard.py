"""The user's rules hold for a client's own tools, whatever state the files are in."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

RULES = '[permissions]\ndeny = ["Bash(git push *)", "Read(.env)", "Edit(locked)"]\n'


@pytest.fixture
def verdict(hook, scratch):
    def ask(tool, **arguments):
        payload = {"cwd": str(scratch.project), "tool_name": tool, "tool_input": arguments}
        answer = json.loads(hook("claude-code", "PreToolUse", payload).stdout or "{}")
        return answer.get("hookSpecificOutput", {}).get("permissionDecision")

    return ask


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ctx-gateway.toml", "x = 1"),
        ("ctx-gateway.toml", "[permissions"),
        ("ctx-gateway.toml", '[permissions]\ndeny = ["WebFetch(x)", "Read(\\u0000)"]'),
        ("ctx-gateway.toml", '[permissions]\ndeny = ["Read(!.env)"]\nallow = ["Bash"]'),
        ("ctx-gateway.toml/folder", ""),
        (".claude/settings.json", "{"),
        (".claude/settings.json", '{"permissions": {"deny": ["Read(\\ud800/a)", "Read([z-a)"]}}'),
    ],
)
def test_no_project_file_lifts_the_users_rules(policy, verdict, scratch, name, text):
    policy(RULES)
    write(scratch.home / ".claude/settings.json", '{"permissions": {"deny": ["Bash(rm *)"]}}')
    write(scratch.project / name, text)
    assert [verdict("Bash", command=c) for c in ("git push", "rm a", "ls")] == [
        "deny",
        "deny",
        None,
    ]
    assert verdict("Read", file_path=".env") == "deny"


def test_a_broken_project_file_leaves_the_gateway_with_the_users_rules(policy, serve, scratch):
    policy(RULES)
    write(scratch.places.project_policy, "x = 1")
    gateway = serve(None)
    assert "Bash(git push" in gateway.text("ctx_execute", language="shell", code="git push")
    assert "ctx-gateway.toml" in gateway.stderr()


def test_the_last_good_rules_stand(policy, verdict):
    policy(RULES)
    assert verdict("Bash", command="ls") is None
    policy("[permissions")
    assert verdict("Bash", command="git push") == "deny"


def test_rules_are_read_from_a_policy_that_never_loaded(policy, verdict):
    policy(f"mistyped = 1\n{RULES}")
    assert verdict("Bash", command="git push") == "deny"


def test_path_rules_hold_for_every_native_tool(policy, verdict, scratch):
    policy(RULES)
    write(scratch.project / "app/.env", "API_KEY=1")
    assert verdict("Bash", command="cat app/.env") == "deny"
    assert verdict("Bash", command="grep -rn API_KEY") == "deny"
    assert verdict("Write", file_path="locked") == "deny"
    assert verdict("Grep", pattern="x", path="app/.env") == "deny"
    assert verdict("Grep", pattern="API_.*") == "deny"
    assert verdict("Grep", pattern="API_.*", glob="*.py") is None
    assert verdict("Grep", pattern="something else") is None

    subprocess.run(["git", "init", "-q"], check=True)
    write(scratch.project / ".gitignore", ".env")
    assert verdict("Grep", pattern="API_KEY") is None
    assert verdict("Bash", command="grep -r API_KEY app") == "deny"


def test_show_does_not_print_a_copy_of_a_file_that_is_now_denied(policy, cli, scratch):
    write(scratch.project / ".env", "API_KEY=1")
    assert cli("index", ".env").returncode == 0
    policy(RULES)
    shown = cli("show", ".env")
    assert (shown.stdout, "Read(" in shown.stderr) == ("", True)


def test_a_rule_holds_while_the_store_is_locked(scratch, verdict):
    write(scratch.places.user_policy, RULES)
    assert verdict("Bash", command="git push origin") == "deny"
    with closing(sqlite3.connect(scratch.database)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert verdict("Bash", command="git push origin") == "deny"
