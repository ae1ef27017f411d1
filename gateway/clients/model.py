"""The terms in which a client is described. `table.py` holds the descriptions."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

SERVER_NAME = "ctx-gateway"

Scope = Literal["user", "project"]
SCOPES: tuple[Scope, ...] = ("user", "project")
Verdict = Literal["deny", "ask", "allow"]
HookShape = Literal["nested", "flat", "copilot", "cursor", "kimi", "grouped", "agent", "plugin"]
Keys = tuple[str, ...]
Place = tuple[str | int, ...]  # the keys and list positions that lead to a value


class Files(NamedTuple):
    """A client's files at one scope, as `locate` takes them.

    Of several `servers` or `instructions`, the first that exists is written, or else the last.
    """

    servers: tuple[str, ...] = ()
    hooks: str | None = None
    instructions: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()  # read for rules about tools, as the `servers` files are
    agents: str | None = None  # a folder of subagents, whose front matter may name tools


class Servers(NamedTuple):
    """How a client lists its MCP servers."""

    key: Keys = ("mcpServers",)
    # How it writes a variable in a value: "${}", "${env:}" or "{env:}"; "$" if $X works as well
    # as ${X}; "${} !" if a value can also be a !command.
    variables: str | None = "${}"
    # The key that hands variables to a server, if the client withholds its own environment.
    forward: Literal["env", "env_vars"] | None = None
    timeout_unit: float = 0.001  # of `timeout`, in seconds; 0 if that is not about calls
    by_project: bool = False  # whether the user's file also lists servers for single projects
    argv: bool = False  # whether `command` is a list that holds the arguments too
    extras: Mapping[str, Any] = {}  # further keys of the gateway's entry
    project_argument: str | None = None  # for editors that start servers outside the project


class Rules(NamedTuple):
    """Where a client keeps rules that name MCP tools."""

    tool_name: str = "mcp__{server}__{tool}"
    lists: Mapping[Verdict, Keys] = {}  # lists of tool names
    maps: tuple[Keys, ...] = ()  # tables from a tool name to a verdict
    rows: Keys = ()  # a list of tables, each with a name, a decision and a priority
    globs: bool = False  # whether a name may have wildcards anywhere
    opaque: tuple[Keys, ...] = ()  # settings that may name a server and cannot be carried over
    switched_off: tuple[Keys, ...] = ()  # lists of servers that must not start
    # Settings by which the user approves a project's servers: a list of them, or a yes to all.
    approvals: tuple[Keys, ...] = ()


class Client(NamedTuple):
    id: str
    title: str
    home: str  # exists once the client has been used
    user: Files
    project: Files = Files()
    servers: Servers = Servers()
    rules: Rules = Rules()
    hook_shape: HookShape | None = None
    hook_timeout: int = 30  # in the client's own unit
    enable_plugin: Keys = ()  # the list or switch, in the servers' file, that loads the plugin
    result_cap: int | None = None  # characters of an MCP result that reach the model whole
    next_step: str = ""

    def files(self, scope: Scope) -> Files:
        return self.user if scope == "user" else self.project


def locate(template: str, project: Path) -> Path:
    """A path from the table: `${NAME:-default}` and `~` expand; the rest is in the project."""
    filled = re.sub(r"\$\{(\w+):-([^}]*)\}", lambda m: os.environ.get(m[1]) or m[2], template)
    return project / os.path.expanduser(filled)


def project_table(project: Path) -> Keys:
    """Where, in the user's file, Claude Code and Codex keep their settings for one project."""
    return ("projects", project.as_posix())


def choose(templates: tuple[str, ...], project: Path) -> Path:
    paths = [locate(template, project) for template in templates]
    return next((path for path in paths if path.exists()), paths[-1])
