"""Claude Code's rules mean in the gateway what they mean in Claude Code.

Each case is put to the real client's own tool and to the gateway, in one session, and both must
give the stated answer. Paths start at the folder that holds `work`, the repository, and `user`, the
home folder; `@` in a rule stands for that folder.
"""

import json
import shlex
import subprocess
from typing import NamedTuple

import pytest

from tests.support.real_clients import ClaudeCode
from tests.support.scratch import write
from tests.support.scripted_model import Mcp, Native, Shell

pytestmark = pytest.mark.clients

USER = "user/.claude/settings.json"
SHARED, LOCAL = "work/.claude/settings.json", "work/.claude/settings.local.json"
CONTENT = "the-content"


class Table(NamedTuple):
    settings: dict
    """Permissions by file. Under the other keys, `+` must succeed and `-` must not."""
    reads: str = ""
    opens: str = ""
    """Outside the project, where the gateway's file tools need leave, but scripts do not."""
    writes: str = ""
    commands: tuple = ()
    start: str = "work"
    trusted: bool = False
    committed: bool = False


def reading(patterns):
    return [f"Read({pattern})" for pattern in patterns.split()]


GRANTS = {
    SHARED: {"allow": reading("/@/a/**"), "additionalDirectories": ["../b"]},
    LOCAL: {"allow": reading("/@/c/**")},
    USER: {"allow": reading("/@/d/*"), "additionalDirectories": ["@/e"]},
}
TABLES = {
    "depth and anchors": Table(
        {
            SHARED: {
                "deny": reading("secrets/** ./one.txt a/b/** k/*.pem /top/** dir/ **/*.key Up.TXT"),
                "ask": reading("asked/**"),
            },
            USER: {"deny": reading("/u/** ./mine.txt ~/h/** /@/abs/**"), "allow": ["Read"]},
        },
        reads="-work/secrets/a -work/svc/secrets/a -work/f/secrets -work/one.txt -work/s/one.txt"
        " -work/a/b/c +work/s/a/b/c -work/k/a.pem +work/s/k/a.pem +work/k/old/a.pem -work/top/a"
        " +work/s/top/a -work/s/dir/a +work/f/dir -work/s/a.key +out/a.key -work/up.txt"
        " -work/s/asked/a +work/u/a -user/.claude/u/a -work/mine.txt -user/h/a -abs/a",
    ),
    "escapes and negation": Table(
        {
            SHARED: {
                "deny": reading(
                    r"./app/\[id\]/** ./page/[id]/** p\(1\).txt {b,c}.md .env* !.env.example"
                    " vault/** !vault/ok !early.txt early* st/* !st/ok /an*.yml !anok.yml"
                    " *.cfg !./ok.cfg *.ini *.log !/ok.log"
                )
            },
            LOCAL: {"deny": reading("!ok.ini")},
        },
        reads="-work/app/[id]/a +work/app/i/a +work/page/[id]/a -work/page/i/a -work/p(1).txt"
        " +work/b.md -work/.env +work/.env.example +work/s/.env.example -work/vault/ok"
        " -work/early.txt +work/st/ok -work/st/no -work/anok.yml -work/ok.cfg -work/ok.ini"
        " +work/ok.log -work/s/ok.log",
    ),
    "edits": Table(
        {
            SHARED: {
                "deny": ["Edit(./locked.txt)", "Edit(gen/**)", "Write(w.txt)", "Read(r.txt)"],
                "ask": ["Edit(asked.txt)"],
            },
            USER: {"allow": ["Edit", "Write"]},
        },
        reads="+work/locked.txt",
        writes="-work/locked.txt -work/s/locked.txt -work/s/gen/a +work/w.txt -work/r.txt"
        " -work/asked.txt +work/free.txt",
    ),
    "precedence": Table(
        {
            LOCAL: {"allow": ["Bash(echo *)", *reading("a.txt b.txt")]},
            SHARED: {"allow": ["Bash(printf *)"], "ask": reading("a.txt")},
            USER: {
                "ask": ["Bash(echo ask *)", "Bash(printf ask:*)"],
                "deny": ["Bash(echo * no)", r"Bash(echo \(x\) *)", "Read(b.txt)"],
            },
        },
        reads="-work/a.txt -work/b.txt",
        commands=(
            "+echo",
            "-echo ask",
            "+echo asking",
            "-printf ask",
            "-true && echo a no",
            "-echo '(x)'",
        ),
        trusted=True,
    ),
    "whole tools": Table(
        {USER: {"deny": ["Edit", "Read"], "allow": ["Bash"]}},
        commands=("+echo a > new.txt && cat new.txt && echo",),
    ),
    "started in a subfolder": Table(
        {
            "work/pkg/.claude/settings.json": {"deny": reading("./p1 /p2")},
            "work/pkg/.claude/settings.local.json": {"deny": reading("/l1")},
            SHARED: {"deny": reading("r1")},
            LOCAL: {"deny": reading("/m1")},
            USER: {"deny": reading("./u1"), "allow": reading("/@/work/**")},
        },
        reads="-work/pkg/p1 +work/p1 -work/pkg/p2 +work/p2 -work/pkg/l1 +work/pkg/r1"
        " -work/pkg/m1 +work/m1 -work/pkg/u1 +work/u1",
        start="work/pkg",
    ),
    "started in a worktree": Table(
        {
            LOCAL: {"deny": reading("/l1")},
            SHARED: {"deny": reading("s1")},
            "topic/.claude/settings.json": {"deny": reading("/t1"), "allow": reading("/@/a/**")},
        },
        reads="-topic/l1 +topic/s1 -topic/t1",
        opens="+a/x -b/x",
        start="topic",
        trusted=True,
    ),
    "untrusted": Table(GRANTS, opens="-a/x -b/x +c/x +d/deep/x +e/x"),
    "untrusted, with local settings from the clone": Table(GRANTS, opens="-c/x", committed=True),
    "trusted": Table(GRANTS, opens="+a/x +b/x +c/x -f/x", trusted=True),
}


@pytest.fixture
def client(tmp_path):
    with ClaudeCode(tmp_path) as client:
        git(client, "commit", "--allow-empty", "-m", "First")
        yield client


def git(client, *arguments):
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.test", *arguments]
    subprocess.run(command, cwd=client.project, env=client.env, check=True, capture_output=True)


def script(code, **arguments):
    return Mcp("ctx_execute", {"language": "shell", "code": code, **arguments})


def calls_of(table, root):
    """Each case, with the client's call and the gateway's. Those that succeed show CONTENT."""
    # Through a variable, so that it is confinement that answers, and not a reading of the command.
    for case in table.reads.split():
        write(path := root / case[1:], CONTENT)
        ours = script(f'f={shlex.quote(str(path))}; cat "$f"')
        yield case, Native("Read", {"file_path": str(path)}), ours
    for case in table.opens.split():
        write(path := root / case[1:], CONTENT)
        arguments = {"language": "shell", "code": "echo $FILE_CONTENT", "path": str(path)}
        yield case, Native("Read", {"file_path": str(path)}), Mcp("ctx_execute_file", arguments)
    for case in table.writes.split():
        write(path := root / case[1:], CONTENT)
        ours = script(f'f={shlex.quote(str(path))}; echo {CONTENT} >> "$f" && tail -1 "$f"')
        yield case, Native("Write", {"file_path": str(path), "content": "new"}), ours
    for case in table.commands:
        # The answer must not be a quotation of the command.
        command = case[1:] if case.endswith(" no") else f"{case[1:]} the-con''tent"
        yield case, Shell(command), script(command)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_the_gateway_answers_as_the_client_does(client, table):
    root = client.folder
    git(client, "worktree", "add", root / "topic")
    client.gateway("install", client.id)
    write(root / USER, "{}")  # Without our hooks, which would answer for the client's own tools.
    for name, permissions in table.settings.items():
        write(root / name, json.dumps({"permissions": permissions}).replace("@", str(root)))
    client.merge(
        ".claude/settings.json",
        {"permissions": {"defaultMode": "default", "allow": ["mcp__ctx-gateway"]}},
    )
    if table.trusted:
        client.merge(
            ".claude.json", {"projects": {str(client.project): {"hasTrustDialogAccepted": True}}}
        )
    if table.committed:
        git(client, "add", "--force", ".")
        git(client, "commit", "-m", "Settings")
    cases = list(calls_of(table, root))
    client.project = root / table.start
    # The client overwrites only what it has read.
    looks = [Native("Read", {"file_path": str(root / case[1:])}) for case in table.writes.split()]
    steps = [*looks, *(call for _, *pair in cases for call in pair)]
    results = client.run("go", steps).results[len(looks) :]

    def answers(texts):
        signs = ("+" if CONTENT in text or "successfully" in text else "-" for text in texts)
        return [sign + case[1:] for sign, (case, *_) in zip(signs, cases, strict=True)]

    expected = [case for case, *_ in cases]
    assert answers(results[0::2]) == expected, "the client"
    assert answers(results[1::2]) == expected, "the gateway"
    assert not any("No such tool" in text for text in results[1::2])


def test_scripts_follow_the_session_into_a_worktree_and_out(client):
    client.gateway("install", client.id)
    rules = {"allow": ["EnterWorktree", "ExitWorktree"], "deny": ["Read(/key)"]}
    write(client.folder / SHARED, json.dumps({"permissions": {"deny": rules["deny"]}}))
    client.merge(".claude/settings.json", {"permissions": {"allow": rules["allow"]}})
    steps = [
        Native("EnterWorktree", {"name": "topic"}),
        script(f"f=key; echo {CONTENT} > $f; git add . && git branch --show-current"),
        script("f=key; cat $f"),
        Native("ExitWorktree", {"action": "keep"}),
        script("pwd"),
    ]
    _, branch, key, _, folder = client.run("go", steps).results
    assert "worktree-topic" in branch
    assert "Permission denied" in key
    assert folder.splitlines()[0] == str(client.project)
