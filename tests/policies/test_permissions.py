import json
import re
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.base.errors import UserError
from policies.base.places import Places
from policies.file.model import Permissions, Policy
from policies.rules.claude_settings import SettingsFile, may_grant
from policies.rules.paths import with_drive
from policies.rules.permissions import (
    decide_command,
    decide_read,
    load_rules,
    readable_path,
    restricted_paths,
)
from tests.support.scratch import write


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


@pytest.fixture
def rules(project):
    return lambda **lists: load_rules(
        Policy(permissions=Permissions(**lists)), Places(None, project)
    )


def settings(path, **lists):
    write(path, json.dumps({"permissions": lists}))


DENIALS = ("Bash(sudo *)", "Bash(git push:*)", "Bash(curl * | tee *)")


@pytest.mark.parametrize(
    "command",
    [
        "sudo",
        "ls && sudo ls",
        "su\0do ls",
        "ls || sudo ls; ls",
        "ls | sudo tee x &",
        "ls\nsudo ls",
        "echo $(sudo ls)",
        'echo "`sudo ls`"',
        "diff <(sudo ls) x",
        "for x in a; do sudo ls; done",
        "f() { sudo ls; }",
        "export A=$(sudo ls)",
        "A=1 /usr/bin/sudo ls",
        "'su'\"do\" ls",
        "\\sudo ls",
        "su\\\ndo ls",
        "git  \\\n  push",
        "git >log push",
        "ls | git 2>&1 push",
        "env -u A B=1 sudo ls",
        "time nice -n 5 timeout -s KILL 5 git push",
        "time { sudo ls; }",
        "bash -euo pipefail -c 'ls; sh -c \"sudo ls\"'",
        "eval 'sudo ls'",
        "trap 'sudo ls' EXIT",
        "ls | xargs -n 1 sudo rm",
        "find . -exec sudo rm {} \\;",
        "cat <<END\n$(sudo ls)\nEND",
        "curl x | tee y",
    ],
)
def test_every_part_of_a_command_is_checked(rules, command):
    assert decide_command(rules(deny=DENIALS, allow=("Bash",)), command).verdict == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "$TOOL ls",
        "git $ACTION",
        "git {push,pull}",
        "su?o ls",
        'bash -c "$SCRIPT"',
        'eval "$(cat x)"',
        "cat x | bash",
        "env -S 'sudo ls'",
        "ls | xargs git",
        "cat <<END\n`sudo ls`\nEND",
        "echo ${a:-`sudo ls`}",
        "echo `echo \\`sudo ls\\``",
        "echo 'unclosed",
        "env " * 40 + "ls",
    ],
)
def test_what_cannot_be_decided_is_not_let_through(rules, command):
    decision = decide_command(rules(deny=DENIALS), command)
    assert decision.verdict == "ask"
    assert any(rule in decision.reason for rule in DENIALS)


@pytest.mark.parametrize(
    "command",
    [
        "echo 'sudo ls; git push' # sudo",
        "sudoku",
        "git pushed",
        'git log "$BRANCH" | head',
        'for f in *.py; do [ -f "$f" ] && wc -l "$f"; done',
        '"$HOME/bin/tool" x',
        "command -v sudo",
        "bash build.sh",
        "find . -exec wc -l {} +",
        "cat <<'END'\n`sudo ls`\nEND",
        "",
    ],
)
def test_lookalikes_pass(rules, command):
    assert decide_command(rules(deny=DENIALS), command).verdict is None


PIECES = [
    "echo",
    "env",
    "bash -c",
    "xargs",
    "a",
    "é",
    "<<E",
    "$(",
    "${",
    "-I",
    *" ;|&()<>{}#'\"`\\\n",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_after_a_denied_command_lets_it_through(rules, noise):
    assert decide_command(rules(deny=DENIALS), f"sudo ls\n{noise}").verdict in ("deny", "ask")


@pytest.mark.parametrize("rule", ["bash(sudo *)", "sudo *", "Write(.env)"])
def test_a_mistyped_rule_in_the_policy_is_not_silently_ignored(rules, rule):
    with pytest.raises(UserError, match=re.escape(rule.partition("(")[0])):
        rules(deny=(rule,))


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "os.system('ls; sudo ls')"),
        ("python", 'subprocess.run(["git", "push"], check=True)'),
        ("javascript", "require('child_process').execSync(`sudo ls`)"),
        ("typescript", "spawnSync('sh', ['-c', 'git push'])"),
        ("ruby", "puts `sudo ls`"),
        ("go", 'exec.Command("git", "push").Run()'),
        ("rust", 'Command::new("git").arg("push").status();'),
        ("php", "shell_exec('sudo ls');"),
        ("perl", 'system "sudo ls";'),
        ("r", 'system2("git", c("push"))'),
        ("elixir", 'System.cmd("git", ["push"])'),
        ("csharp", 'Process.Start("git", "push");'),
    ],
)
def test_literal_commands_in_other_languages_are_checked(rules, language, code):
    assert decide_command(rules(deny=DENIALS), code, language).verdict == "deny"
    assert decide_command(rules(deny=DENIALS), 'print("sudo ls")', language).verdict is None


def test_deny_comes_first_and_then_ask_across_all_files(rules, project, tmp_path):
    settings(project / ".claude/settings.json", allow=["Bash(make:*)", "Bash(rm:*)"])
    user = tmp_path / "user/.claude/settings.json"
    settings(user, ask=["Bash(make:*)", "Bash(npm:*)"], deny=["Bash(rm:*)", "WebFetch"])
    verdicts = [decide_command(rules(), text).verdict for text in ("make", "npm i", "rm x")]
    assert verdicts == ["ask", "ask", "deny"]
    assert str(user) in decide_command(rules(), "rm x").reason


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_are_read_as_people_save_them(rules, project, encoding):
    text = '{\r\n// mine\r\n"permissions": {"deny": ["Bash(rm:*)",]}}'
    write(project / ".claude/settings.local.json", text, encoding)
    assert decide_command(rules(), "rm x").verdict == "deny"


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"permissions": {"deny": "Bash(rm:*)"}}',
        r'{"permissions": {"deny": ["Read(//a\u0000/b)"]}}',
    ],
)
def test_broken_settings_refuse(rules, project, text):
    write(project / ".claude/settings.json", text)
    with pytest.raises(UserError, match=r"\.claude/settings\.json"):
        rules()


@pytest.mark.parametrize(
    ("pattern", "path", "denied"),
    [
        (".env", "a/b/.env", True),
        ("./.env", "a/.env", False),
        ("**/.env*", ".env.local", True),
        ("**/.env*", "../elsewhere/.env", True),
        ("keys/*.pem", "keys/a.pem", True),
        ("keys/*.pem", "keys/old/a.pem", False),
        ("keys/**", "x/../keys/old/a.pem", True),
        ("keys/**", "svc/keys/a", True),
        (r"./app/\[id\]/**", "app/[id]/a", True),
        ("[^a]*.pem", "a.pem", False),
        ("../shared/**", "../shared/a", True),
        ("/keys", "keys/a", True),
        ("/srv/keys/**", "/srv/keys/a", True),
        ("//srv/keys", "/srv/keys-public", False),
        ("~/.ssh/**", "~/.ssh/id", True),
    ],
)
def test_read_patterns(rules, pattern, path, denied):
    assert (decide_read(rules(deny=(f"Read({pattern})",)), path).verdict == "deny") is denied


def test_file_arguments_stay_in_the_project_unless_allowed(rules, project, tmp_path):
    outside = write(tmp_path / "outside/notes.txt")
    (project / "link").symlink_to(outside)
    for path in ("link", "../outside/notes.txt", outside):
        with pytest.raises(UserError, match=re.escape(f"Read(/{outside})")):
            readable_path(rules(allow=("Read(**)",)), path)
        assert readable_path(rules(allow=(f"Read(/{outside.parent}/**)",)), path) == outside


def test_a_link_to_a_denied_file_is_denied(rules, project):
    (project / "link").symlink_to(write(project / ".env"))
    with pytest.raises(UserError, match=r"Read\(\.env\)"):
        readable_path(rules(deny=("Read(.env)",)), "link")


def test_denied_paths_are_the_topmost_that_exist(rules, project):
    files = [write(project / name) for name in (".env", "a/.env.local", "keys/a", "a/b.txt")]
    denying = rules(deny=("Read(**/.env*)", "Read(keys/**)", "Read(./absent)"))
    assert restricted_paths(denying, "Read") == [*files[:2], project / "keys"]


def test_the_parser_loads_only_when_there_are_bash_rules():
    code = (
        "import sys, pathlib, policies.rules.permissions as p;"
        "p.decide_command("
        "p.PermissionRules(None, pathlib.Path()), 'ls'); print('tree_sitter' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_later_scan_sees_what_has_changed(rules, project):
    denying = rules(deny=("Read(.env*)", "Read(!.env.example)", "Read(link/key)"))
    old = write(project / "a/b/.env")
    write(project / "a/.env.example")
    time.sleep(0.1)  # Only a folder that has been still for a moment is remembered.
    assert restricted_paths(denying, "Read") == [old]
    new = old.rename(old.with_name(".env.local"))
    key = write(project / "real/key")
    (project / "link").symlink_to("real")
    (project / "real/circle").symlink_to(project)
    assert restricted_paths(denying, "Read") == [new, key]
    assert decide_read(denying, key).verdict == "deny"


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("cat .env", "deny"),
        ("cat .e\0nv", "deny"),
        ("ls | timeout 5 head -n 3 a/.env", "deny"),
        ("wc -l < .env", "deny"),
        ("cd conf && grep -A 2 x key", "deny"),
        ("cp .env /tmp/x", "deny"),
        ("echo x >> locked", "deny"),
        ("sed -i s/a/b/ locked", "deny"),
        ("echo x | tee .env", "deny"),
        ("cat locked key 2>&1", None),
        ("grep .env .gitignore; echo .env >> .gitignore", None),
        ("grep -r x --exclude .env src", None),
    ],
)
def test_path_rules_hold_for_the_files_that_a_command_names(rules, command, verdict):
    denying = rules(deny=("Read(.env)", "Read(conf/key)", "Edit(locked)"))
    assert decide_command(denying, command).verdict == verdict


def test_a_windows_drive_is_read_as_claude_code_writes_it():
    assert with_drive("//c/Users/me/**") == "C:/Users/me/**"
    assert with_drive("//cache/**") == "//cache/**"


def test_a_clone_opens_nothing_until_claude_code_trusts_it(rules, project, tmp_path):
    files = [write(tmp_path / name) for name in ("a/x", "b/x")]
    shared = project / ".claude/settings.json"
    settings(shared, allow=[f"Read(/{tmp_path}/a/**)"], additionalDirectories=["../b"])
    for file in files:
        with pytest.raises(UserError, match=re.escape(f"Read(/{file})")):
            readable_path(rules(), file)
    state = {"projects": {str(project): {"hasTrustDialogAccepted": True}}}
    write(tmp_path / "user/.claude.json", json.dumps(state))
    assert [readable_path(rules(), file) for file in files] == files


@pytest.mark.parametrize(("has_git", "may"), [(True, True), (False, False)])
def test_a_local_file_grants_only_if_git_says_that_it_is_untracked(
    project, monkeypatch, has_git, may
):
    subprocess.run(["git", "init", "-q", project], check=True)
    settings(local := project / ".claude/settings.local.json", allow=["Read(//etc/**)"])
    if not has_git:
        monkeypatch.setenv("PATH", str(project))
    assert may_grant(SettingsFile(local, project, project), Places(None, project)) == may


def test_a_path_that_no_file_can_have_is_refused_with_the_reason(rules):
    with pytest.raises(UserError, match="surrogate"):
        readable_path(rules(), "a\ud800.txt")
