"""Which project a gateway opens: worktrees, subfolders, and clients that start it elsewhere."""

import json
import subprocess

import pytest

from policies.base.places import locate
from policies.file import trust
from policies.file.load import load_policy
from store.api import open_store
from store.sources import Origin
from tests.support.scratch import PROGRAM, upstream
from tests.support.wire import Wire


@pytest.fixture
def tree(scratch):
    """A worktree beside the project."""
    for command in ("init -b trunk", "commit --allow-empty -m First", "worktree add ../topic"):
        git = ["git", "-c", "user.name=T", "-c", "user.email=t@example.test", *command.split()]
        subprocess.run(git, check=True, capture_output=True)
    return scratch.root / "topic"


def test_worktrees_and_subfolders_share_the_store_the_servers_and_the_trust(scratch, tree):
    scratch.places.project_policy.write_text(upstream(), encoding="utf-8")
    trust.accept(scratch.places, upstream())
    (scratch.project / "pkg").mkdir()
    for places in (locate(start=tree), locate(project="pkg")):
        assert places.store == scratch.places.store
        assert list(load_policy(places).upstreams) == ["up"]

    places = locate(start=tree)
    places.project_policy.write_text(f"# Ours.\n\n{upstream()}\n", encoding="utf-8")
    assert list(load_policy(places).upstreams) == ["up"]
    places.project_policy.write_text(upstream("other"), encoding="utf-8")
    assert not load_policy(places).upstreams
    trust.accept(places, upstream("other"))
    assert load_policy(places).upstreams
    assert load_policy(scratch.places).upstreams


def test_a_folder_cannot_declare_itself_a_worktree(scratch, tree):
    (stranger := scratch.root / "stranger").mkdir()
    (stranger / ".git").write_bytes((tree / ".git").read_bytes())
    assert locate(start=stranger).store != scratch.places.store


def test_what_release_1_kept_for_a_worktree_still_opens(scratch, tree):
    places = locate(start=tree)
    with open_store(scratch.places) as store:
        handle = store.sources.save("kept", Origin("tool")).handle
    own = scratch.places.store.rename(places.data_of(tree))
    (own / "trusted.toml").write_text(f"# Accepted for '{tree}'\n{upstream()}", encoding="utf-8")
    assert trust.is_trusted(places, upstream())
    with open_store(places) as store:
        assert store.sources.load(store.sources.find(handle)) == "kept"


def test_scripts_run_in_the_tree_that_the_session_is_in(scratch, tree, serve, claude, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(scratch.project))
    for name in ("key", "notes"):
        (tree / name).write_text(f"the {name}", encoding="utf-8")
    gateway = serve('[permissions]\ndeny = ["Read(./key)"]')

    def call(tool, **arguments):
        given = {"tool_name": f"mcp__ctx-gateway__{tool}", "tool_input": arguments}
        assert claude.send("PreToolUse", **given) == {}
        return gateway.text(
            tool, **claude.send("PreToolUse", cwd=str(tree), **given)["updatedInput"]
        )

    code = "git add notes && git branch --show-current; f=key; cat $f"
    reply = call("ctx_execute", language="shell", code=code)
    assert (reply.split()[0], "the key" in reply) == ("topic", False)
    assert "the notes" in call("ctx_execute_file", language="shell", code="true", path="notes")
    assert "Read(" in call("ctx_index", path="key")


@pytest.mark.parametrize("options", [(), ("--project", "${workspaceFolder}")])
def test_a_gateway_started_at_home_asks_the_client_for_its_folder(scratch, options):
    scratch.places.project_policy.write_text(upstream(), encoding="utf-8")
    trust.accept(scratch.places, upstream())
    roots = [
        {"uri": uri}
        for uri in ("https://example.test/a", scratch.home.as_uri(), scratch.project.as_uri())
    ]
    command, answers = [PROGRAM, "serve", *options], {"roots/list": {"roots": roots}}
    with Wire(command, env=scratch.env, cwd=scratch.home, answers=answers) as gateway:
        gateway.initialize(capabilities={"roots": {}})
        assert "up__echo" in json.dumps(gateway.tools())
        gateway.call("ctx_execute", language="shell", code="touch made")
        assert (scratch.project / "made").exists()
        with open_store(scratch.places) as store:
            assert store.sessions.is_any_served()


def test_an_unexpanded_project_is_the_folder_that_the_gateway_starts_in(scratch):
    places = locate("${workspaceFolder}/a.toml", "${workspaceFolder}")
    assert (places.project, places.policy_file) == (scratch.project, scratch.project / "a.toml")


def test_a_home_folder_kept_in_git_is_not_the_project(scratch):
    for name in (".git", "notes"):
        (scratch.home / name).mkdir()
    assert locate(start=scratch.home / "notes").project == scratch.home / "notes"


def test_a_project_policy_that_breaks_counts_as_it_last_was(scratch):
    places = scratch.places
    trust.accept(places, upstream())
    for text in ('[permissions]\ndeny = ["Bash(rm *)"]', "[permissions"):
        places.project_policy.write_text(text, encoding="utf-8")
        policy = load_policy(places, tolerant=True)
    assert (list(policy.upstreams), policy.permissions.deny) == (["up"], ("Bash(rm *)",))
    assert str(places.project_policy) in policy.notices[0]
