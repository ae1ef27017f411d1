"""Clients that keep their settings, or do their work, somewhere else than usual."""

import pytest

OLD, NEW = "~/.gemini/antigravity/mcp_config.json", "~/.gemini/config/mcp_config.json"
MARKER = "~/.gemini/config/.migrated"


def servers(user, file):
    return set((user.data(file) or {}).get("mcpServers", ()))


def listing(name):
    return {"mcpServers": {name: {"command": name}}}


@pytest.mark.parametrize(("migrated", "read", "ignored"), [(False, OLD, NEW), (True, NEW, OLD)])
def test_antigravity_gets_the_entry_in_the_file_that_it_reads(user, migrated, read, ignored):
    user.write(read, listing("live"))
    user.write(ignored, listing("stale"))
    if migrated:
        user.write(MARKER, "")
    user.run("init", "--yes", "--from", "antigravity")
    assert (servers(user, read), servers(user, ignored)) == ({"ctx-gateway"}, {"stale"})
    assert set(user.policy().upstreams) == {"live"}


def test_servers_moved_before_antigravity_migrated_go_back_to_the_new_file(user):
    user.write(OLD, listing("live"))
    user.run("init", "--yes", "--from", "antigravity")
    user.write(NEW, user.text(OLD))
    user.write(MARKER, "")
    user.run("uninstall", "antigravity")
    assert servers(user, NEW) == {"live"}
    assert "ctx-gateway" not in servers(user, OLD)


@pytest.mark.parametrize("step", [1, -1])
def test_an_entry_that_two_clients_read_goes_with_the_last_of_them(user, step):
    user.write(NEW, listing("live"))
    user.write(MARKER, "")
    user.run("init", "--yes")
    first, last = ["antigravity", "antigravity-cli"][::step]
    user.run("uninstall", first)
    assert "ctx-gateway" in servers(user, NEW)
    user.run("uninstall", last)
    assert servers(user, NEW) == {"live"}


@pytest.mark.parametrize(
    ("settings", "folder"),
    [({}, ".openclaw/workspace"), ({"agents": {"defaults": {"workspace": "~/claw"}}}, "claw")],
)
def test_openclaw_starts_the_gateway_in_its_workspace(user, settings, folder):
    file = user.write("~/.openclaw/openclaw.json", settings)
    user.run("install", "openclaw")
    assert user.data(file)["mcp"]["servers"]["ctx-gateway"]["cwd"] == str(user.home / folder)
    assert user.data(file)["plugins"]["entries"]["ctx-gateway"] == {
        "enabled": True,
        "hooks": {"allowConversationAccess": True},
    }
    user.run("uninstall", "openclaw")
    assert user.data(file) == settings
