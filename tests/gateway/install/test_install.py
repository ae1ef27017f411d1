"""`install` and `uninstall`, for every client."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from gateway.clients.model import SCOPES, choose, locate
from gateway.clients.registry import profile, profiles, settings_paths
from gateway.clients.routing_text import ROUTING_TEXT
from gateway.editing.changes import Changes, ConcurrentEdit, apply, with_tilde
from gateway.editing.settings import SettingsFile
from gateway.install import entry
from gateway.install.installer import install
from tests.support.model_apis import strings
from tests.support.scratch import PROGRAM

TARGETS = [
    (client.id, scope) for client in profiles() for scope in SCOPES if any(client.files(scope))
]
LIVED_IN = {
    ".json": '{\n    // mine\n    "zebra": 1,\n    "apple": [true] /* too */\n}\n',
    ".toml": "# mine\nzebra = 1\n\n[apple]\nseeds = 3 # too\n",
    ".yaml": "# mine\nzebra: 1\napple:\n    - true # too\n",
    ".md": "# Mine\n\nUse tabs.",
}
CLAUDE_SETTINGS = "~/.claude/settings.json"


def live_in(user, client, scope):
    files = client.files(scope)
    for name in filter(None, (*files.servers[-1:], files.hooks, *files.instructions[-1:])):
        path = locate(name, user.project)
        if path.suffix in LIVED_IN:
            user.write(path, LIVED_IN[path.suffix])


@pytest.mark.parametrize("used", [False, True], ids=["fresh", "used"])
@pytest.mark.parametrize(("name", "scope"), TARGETS)
def test_install_is_idempotent_and_uninstall_restores_every_byte(user, name, scope, used):
    client = profile(name)
    if used:
        live_in(user, client, scope)
    before = user.files()

    user.run("install", name, "--scope", scope)
    installed = user.files()
    if servers := client.files(scope).servers:
        argv = entry.argv_of(SettingsFile(choose(servers, user.project)).get(entry.place(client)))
        assert argv[:4] == [PROGRAM, "serve", "--client", name]
    for path, content in before.items():
        if content:
            assert b"ine\n" in installed[path]
    assert user.changes_nothing("install", name, "--scope", scope)
    assert user.files() == installed

    user.run("uninstall", name)
    assert user.files() == before


@pytest.mark.parametrize("name", [client.id for client in profiles() if client.hooks.shape])
def test_every_hook_is_wired(user, name):
    scope = "user" if profile(name).user.hooks else "project"
    user.run("install", name, "--scope", scope)
    path = locate(profile(name).files(scope).hooks, user.project)
    if profile(name).hooks.plugin:
        for file, text in profile(name).plugin_files([PROGRAM]).items():
            assert user.text(path / file) == text
    else:
        commands = [shlex.split(text) for text in strings(user.data(path))]
        for hook in profile(name).hooks.events:
            assert [PROGRAM, "hook", name, hook.event] in commands


@pytest.mark.parametrize(
    ("name", "file", "place", "expected"),
    [
        ("claude-code", "~/.claude.json", "mcpServers", {"type": "stdio"}),
        ("codex", "~/.codex/config.toml", "mcp_servers", {"required": True}),
        ("copilot-cli", "~/.copilot/mcp-config.json", "mcpServers", {"tools": ["*"]}),
        ("opencode", "~/.config/opencode/opencode.json", "mcp", {"type": "local"}),
        ("pi", "~/.pi/agent/mcp.json", "mcpServers", {"exposure": "direct"}),
        ("zed", "~/.config/zed/settings.json", "context_servers", {"command": PROGRAM}),
        ("hermes", "~/.hermes/config.yaml", "mcp_servers", {"command": PROGRAM}),
    ],
)
def test_entries_are_where_and_as_the_client_documents(user, name, file, place, expected):
    user.run("install", name)
    assert user.data(file)[place]["ctx-gateway"].items() >= expected.items()


def test_plugins_are_enabled_beside_the_users_own(user):
    user.write("~/.hermes/config.yaml", "plugins:\n  enabled:\n    - mine\n")
    user.write("~/.openclaw/openclaw.json", "{plugins: {entries: {mine: {enabled: false}}}}")
    user.run("install", "hermes")
    user.run("install", "openclaw")
    assert user.data("~/.hermes/config.yaml")["plugins"] == {"enabled": ["mine", "ctx-gateway"]}
    entries = user.data("~/.openclaw/openclaw.json")["plugins"]["entries"]
    assert entries["mine"] == {"enabled": False}
    assert entries["ctx-gateway"]["enabled"]


def test_uninstall_keeps_later_edits(user):
    mine = {"type": "command", "command": "notify"}
    user.run("install", "claude-code")
    settings = user.data(CLAUDE_SETTINGS) | {"model": "later"}
    settings["hooks"]["PostToolUse"][0]["hooks"].append(mine)
    user.write(CLAUDE_SETTINGS, settings)
    user.run("uninstall", "claude-code")
    hooks = {"PostToolUse": [{"hooks": [mine]}]}
    assert user.data(CLAUDE_SETTINGS) == {"hooks": hooks, "model": "later"}


def test_uninstall_needs_no_record(user, monkeypatch, tmp_path):
    user.write("~/.config/zed/AGENTS.md", "Mine.\n")
    user.run("install", "zed")
    assert ROUTING_TEXT in user.text("~/.config/zed/AGENTS.md")
    user.write("~/.config/zed/AGENTS.md", user.text("~/.config/zed/AGENTS.md") + "Later.\n")
    monkeypatch.setenv("CTX_GATEWAY_HOME", str(tmp_path))
    user.run("uninstall", "zed")
    assert user.text("~/.config/zed/AGENTS.md") == "Mine.\nLater.\n"
    assert user.data("~/.config/zed/settings.json") == {}


def test_a_routing_block_stays_while_another_client_reads_it(user):
    user.run("install", "antigravity")
    user.run("install", "antigravity-cli")
    user.run("uninstall", "antigravity")
    assert user.text("~/.gemini/GEMINI.md").count(ROUTING_TEXT) == 1
    user.run("uninstall", "antigravity-cli")
    assert not user.path("~/.gemini/GEMINI.md").exists()


def test_the_routing_block_does_not_hide_the_file_that_zed_reads(user):
    user.write("CLAUDE.md", "Mine.\n")
    user.run("install", "zed", "--scope", "project")
    assert ROUTING_TEXT in user.text("CLAUDE.md")
    assert not user.path("AGENTS.md").exists()


def test_install_replaces_an_older_copy_and_keeps_the_users_keys(user):
    old = {"command": "/old/ctx-gateway", "args": ["serve"], "timeout": 5}
    hook = {"type": "command", "command": "'/o ld/ctx-gateway' hook claude-code Retired"}
    user.write("~/.claude.json", {"mcpServers": {"ctx-gateway": old}})
    user.write(CLAUDE_SETTINGS, {"hooks": {"Retired": [{"hooks": [hook]}]}})
    user.run("install", "claude-code")
    now = user.data("~/.claude.json")["mcpServers"]["ctx-gateway"]
    assert (now["command"], now["timeout"]) == (PROGRAM, 5)
    assert "Retired" not in user.text(CLAUDE_SETTINGS)


def test_a_tuned_time_out_is_not_out_of_date(user):
    user.run("install", "cursor")
    user.write("~/.cursor/hooks.json", user.text("~/.cursor/hooks.json").replace(": 30", ": 5"))
    assert user.changes_nothing("install", "cursor")


def test_a_project_gets_no_second_set_of_hooks(user):
    user.run("install", "claude-code")
    user.run("install", "claude-code", "--scope", "project")
    assert not user.path(".claude").exists()


def test_a_policy_with_an_awkward_path_reaches_the_hook_as_one_word(user):
    policy = user.write("~/it's $(here)/p.toml", "")
    user.run("install", "claude-code", "--policy", policy)
    command = user.data(CLAUDE_SETTINGS)["hooks"]["PostToolUse"][0]["hooks"][0]["command"]
    echo = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[-1]))"]
    printed = subprocess.check_output(f"{shlex.join(echo)} {command}", shell=True)
    assert json.loads(printed) == str(policy)


def test_one_broken_file_leaves_all_of_them_alone(user):
    user.write(CLAUDE_SETTINGS, '{"hooks": ')
    before = user.files()
    assert str(user.path(CLAUDE_SETTINGS)) in user.run("install", "claude-code", status=1)
    assert user.files() == before


def test_a_failed_write_takes_back_the_earlier_ones(user):
    user.write("~/.claude.json", "{}")
    user.write("~/.claude", "a file where the folder should be")
    before = user.files()
    assert str(user.path("~/.claude")) in user.run("install", "claude-code", status=1)
    assert user.files() == before


def test_a_file_that_changes_while_the_user_decides_is_not_overwritten(user):
    changes = Changes(user.places)
    install(changes, profile("claude-code"), "user")
    user.write("~/.claude.json", {"written": "by the client"})
    with pytest.raises(ConcurrentEdit):
        apply(changes)
    assert user.data("~/.claude.json") == {"written": "by the client"}


def test_backups_are_private_and_links_and_modes_survive(user):
    real = user.write("~/dotfiles/mcp.json", "{}")
    real.chmod(0o640)
    user.path("~/.cursor").mkdir()
    user.path("~/.cursor/mcp.json").symlink_to(real)
    user.run("install", "cursor")
    assert "ctx-gateway" in user.text(real)
    assert real.stat().st_mode & 0o777 == 0o640
    [backup] = user.places.data.glob("backups/*/*")
    assert (backup.read_bytes(), backup.stat().st_mode & 0o777) == (b"{}", 0o600)


def test_a_clients_own_home_variable_is_followed(user, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", os.fspath(user.home / "elsewhere"))
    user.run("install", "codex")
    assert "ctx-gateway" in user.data("~/elsewhere/config.toml")["mcp_servers"]


@pytest.mark.skipif(sys.platform != "linux", reason="the page gives the paths of Linux")
def test_the_manual_names_each_clients_file(user, request):
    page = (request.config.rootpath / "docs/clients.md").read_text(encoding="utf-8")
    for client in profiles():
        path = with_tilde(choose(client.user.servers, user.project))
        assert f"| `{client.id}` | `{path}`" in page


def test_a_scope_that_the_client_lacks_is_refused(user):
    assert "--scope user" in user.run("install", "hermes", "--scope", "project", status=1)


def test_scripts_are_barred_from_every_settings_file_that_install_writes(user):
    for name, scope in TARGETS:
        user.run("install", name, "--scope", scope)
    barred = settings_paths(user.project)
    for path, content in user.files().items():
        if content and path.suffix != ".md":
            assert any(path.is_relative_to(each) for each in barred), path
