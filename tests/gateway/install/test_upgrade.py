"""`upgrade` installs from where this copy came from, never by name."""

import sys
from types import SimpleNamespace

import pytest

from gateway.cli.commands import clients
from gateway.install.upgrade import InstallSource, commands, source_in
from policies.base.errors import UserError
from tests.support.scratch import PROGRAM

GIT = {"url": "https://example.com/g.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}


def test_a_git_copy_follows_its_branch_not_its_commit():
    assert source_in(GIT) == InstallSource("git+https://example.com/g.git")
    on_branch = GIT | {"vcs_info": GIT["vcs_info"] | {"requested_revision": "next"}}
    assert source_in(on_branch | {"subdirectory": "s"}).location.endswith(
        ".git@next#subdirectory=s"
    )


def test_a_local_clone_is_found_or_reported_gone(tmp_path):
    clone = tmp_path / "my clone"
    record = {"url": clone.as_uri(), "dir_info": {"editable": True}}
    with pytest.raises(UserError, match="my clone"):
        source_in(record)
    clone.mkdir()
    assert source_in(record) == InstallSource(str(clone), editable=True)


@pytest.mark.parametrize(
    ("marker", "tool"),
    [("pipx_metadata.json", "pipx"), ("uv-receipt.toml", "uv"), ("pyvenv.cfg", sys.executable)],
)
def test_the_same_installer_is_used_and_the_project_never_named(tmp_path, marker, tool):
    (tmp_path / marker).touch()
    for argv in commands(InstallSource("/clone"), tmp_path):
        assert (argv[0], argv[-1]) == (tool, "/clone")
        assert "ctx-gateway" not in argv


def test_on_windows_the_commands_are_left_to_the_user(user, monkeypatch):
    monkeypatch.setattr(clients, "commands", lambda source: [["no-such-installer"]])
    monkeypatch.setattr(clients, "sys", SimpleNamespace(platform="win32"))
    assert "$ no-such-installer" in user.run("upgrade")


@pytest.mark.parametrize("status", [0, 1])
def test_entries_are_refreshed_only_after_a_reinstall_that_worked(user, monkeypatch, status):
    user.run("install", "cursor", "--scope", "project")
    user.write(".cursor/mcp.json", {"mcpServers": {"ctx-gateway": {"command": "/old"}}})
    installer = [sys.executable, "-c", f"raise SystemExit({status})"]
    monkeypatch.setattr(clients, "commands", lambda source: [installer])
    monkeypatch.chdir(user.home)
    user.run("upgrade", status=status)
    command = user.data(".cursor/mcp.json")["mcpServers"]["ctx-gateway"]["command"]
    assert command == ("/old" if status else PROGRAM)
