"""Every supported client, as data. Importing this costs next to nothing."""

import sys
from pathlib import Path

from gateway.clients.model import Client, Files, Rules, Servers, locate

_CONFIG = "${XDG_CONFIG_HOME:-~/.config}"
_ROAMING = "${APPDATA:-~/AppData/Roaming}"
_LOCAL = "${LOCALAPPDATA:-~/AppData/Local}"


def _by_platform(linux: str, macos: str, windows: str) -> str:
    return {"darwin": macos, "win32": windows}.get(sys.platform, linux)


_CLAUDE = "${CLAUDE_CONFIG_DIR:-~/.claude}"
_CODEX = "${CODEX_HOME:-~/.codex}"
_COPILOT = "${COPILOT_HOME:-~/.copilot}"
_GEMINI = "${GEMINI_CLI_HOME:-~}/.gemini"
_HERMES = "${HERMES_HOME:-~/.hermes}"
_JETBRAINS = _by_platform(_CONFIG, _CONFIG, _LOCAL) + "/github-copilot/intellij"
_KIMI = "${KIMI_CODE_HOME:-~/.kimi-code}"
_OPENCLAW = "${OPENCLAW_STATE_DIR:-~/.openclaw}"
_VSCODE = _by_platform(_CONFIG, "~/Library/Application Support", _ROAMING) + "/Code/User"
_ZED = _by_platform(f"{_CONFIG}/zed", "~/.config/zed", f"{_ROAMING}/Zed")

_PERMISSIONS = Rules(
    lists={
        "deny": ("permissions", "deny"),
        "ask": ("permissions", "ask"),
        "allow": ("permissions", "allow"),
    },
    globs=True,
    opaque=(("hooks",),),
)
_OPENCODE_SERVERS = Servers(("mcp",), "{env:}", timeout_unit=0, argv=True, extras={"type": "local"})
_OPENCODE_RULES = Rules(
    "{server}_{tool}", maps=(("tools",), ("permission",)), globs=True, opaque=(("agent",),)
)
# Zed reads only the first of these that exists, so a new file must not hide an older one.
_ZED_INSTRUCTIONS = (
    *(".rules", ".cursorrules", ".windsurfrules", ".github/copilot-instructions.md"),
    *("AGENT.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md", "AGENTS.md"),
)

_ALL = (
    Client(
        "claude-code",
        "Claude Code",
        _CLAUDE,
        user=Files(
            ("${CLAUDE_CONFIG_DIR:-~}/.claude.json",),
            f"{_CLAUDE}/settings.json",
            rules=(f"{_CLAUDE}/settings.json",),
            agents=f"{_CLAUDE}/agents",
        ),
        project=Files(
            (".mcp.json",),
            ".claude/settings.json",
            rules=(".claude/settings.json", ".claude/settings.local.json"),
            agents=".claude/agents",
        ),
        servers=Servers(by_project=True, extras={"type": "stdio"}),
        rules=_PERMISSIONS._replace(
            switched_off=(("disabledMcpServers",), ("disabledMcpjsonServers",)),
            approvals=(("enabledMcpjsonServers",), ("enableAllProjectMcpServers",)),
        ),
        hook_shape="nested",
        result_cap=50_000,
    ),
    Client(
        "codex",
        "Codex",
        _CODEX,
        user=Files(
            (f"{_CODEX}/config.toml",), f"{_CODEX}/hooks.json", rules=(f"{_CODEX}/hooks.json",)
        ),
        project=Files((".codex/config.toml",), ".codex/hooks.json", rules=(".codex/hooks.json",)),
        servers=Servers(
            ("mcp_servers",),
            variables=None,
            forward="env_vars",
            timeout_unit=1,
            # Unless a server is `required`, a whole turn can pass without its tools. If one that
            # is required starts late, Codex does not start at all.
            extras={"required": True, "startup_timeout_sec": 60},
        ),
        rules=Rules(opaque=(("hooks",),), approvals=(("trust_level",),)),
        hook_shape="nested",
        result_cap=40_000,
        next_step="Codex skips new hooks until you trust them: type /hooks in it.\n"
        "Codex waits for the gateway. If it ever refuses to start, `ctx-gateway doctor` says why.",
    ),
    Client(
        "gemini-cli",
        "Gemini CLI",
        f"{_GEMINI}/tmp",
        user=Files(
            (f"{_GEMINI}/settings.json",),
            f"{_GEMINI}/settings.json",
            rules=(f"{_GEMINI}/policies",),
            agents=f"{_GEMINI}/agents",
        ),
        project=Files(
            (".gemini/settings.json",),
            ".gemini/settings.json",
            rules=(".gemini/policies",),
            agents=".gemini/agents",
        ),
        servers=Servers(variables="$", forward="env"),
        rules=Rules(
            "mcp_{server}_{tool}",
            lists={"deny": ("tools", "exclude")},
            rows=("rule",),
            opaque=(("hooks",),),
            switched_off=(("mcp", "excluded"),),
        ),
        hook_shape="nested",
        hook_timeout=30_000,
        result_cap=40_000,
    ),
    Client(
        "opencode",
        "OpenCode",
        f"{_CONFIG}/opencode",
        user=Files(
            (f"{_CONFIG}/opencode/opencode.jsonc", f"{_CONFIG}/opencode/opencode.json"),
            f"{_CONFIG}/opencode/plugins",
            agents=f"{_CONFIG}/opencode/agents",
        ),
        project=Files(
            (
                *(".opencode/opencode.jsonc", ".opencode/opencode.json"),
                *("opencode.jsonc", "opencode.json"),
            ),
            ".opencode/plugins",
            agents=".opencode/agents",
        ),
        servers=_OPENCODE_SERVERS,
        rules=_OPENCODE_RULES,
        hook_shape="plugin",
        result_cap=51_200,
    ),
    Client(
        "qwen-code",
        "Qwen Code",
        "~/.qwen",
        user=Files(("~/.qwen/settings.json",), "~/.qwen/settings.json"),
        project=Files((".qwen/settings.json",), ".qwen/settings.json"),
        servers=Servers(variables="$", forward="env"),
        rules=_PERMISSIONS._replace(
            opaque=(("hooks",), ("tools", "exclude")), switched_off=(("mcp", "excluded"),)
        ),
        hook_shape="nested",
        hook_timeout=30_000,
    ),
    Client(
        "vscode-copilot",
        "Copilot in VS Code",
        _VSCODE,
        user=Files((f"{_VSCODE}/mcp.json",), "~/.copilot/hooks/ctx-gateway-vscode.json"),
        project=Files((".vscode/mcp.json",), ".github/hooks/ctx-gateway-vscode.json"),
        servers=Servers(
            ("servers",), "${env:}", extras={"type": "stdio"}, project_argument="${workspaceFolder}"
        ),
        hook_shape="flat",
    ),
    Client(
        "jetbrains-copilot",
        "Copilot in JetBrains IDEs",
        _JETBRAINS,
        user=Files(
            (f"{_JETBRAINS}/mcp.json",),
            instructions=(f"{_JETBRAINS}/global-copilot-instructions.md",),
        ),
        project=Files(
            hooks=".github/hooks/ctx-gateway-jetbrains.json",
            instructions=(".github/copilot-instructions.md",),
        ),
        servers=Servers(("servers",), "${env:}", extras={"type": "stdio"}),
        hook_shape="copilot",
        next_step="JetBrains IDEs take hooks by project: `install --scope project` adds them.",
    ),
    Client(
        "copilot-cli",
        "Copilot CLI",
        f"{_COPILOT}/config.json",
        user=Files((f"{_COPILOT}/mcp-config.json",), f"{_COPILOT}/hooks/ctx-gateway.json"),
        project=Files((".github/mcp.json",), ".github/hooks/ctx-gateway.json"),
        servers=Servers(variables="$", forward="env", extras={"type": "local", "tools": ["*"]}),
        hook_shape="copilot",
    ),
    Client(
        "cursor",
        "Cursor",
        "~/.cursor",
        user=Files(
            ("~/.cursor/mcp.json",), "~/.cursor/hooks.json", rules=("~/.cursor/cli-config.json",)
        ),
        project=Files((".cursor/mcp.json",), ".cursor/hooks.json", rules=(".cursor/cli.json",)),
        servers=Servers(variables="${env:}", forward="env", project_argument="${workspaceFolder}"),
        rules=Rules("Mcp({server}:{tool})", lists={"deny": ("permissions", "deny")}),
        hook_shape="cursor",
    ),
    Client(
        "kilocode",
        "KiloCode",
        f"{_CONFIG}/kilo",
        user=Files(
            (f"{_CONFIG}/kilo/kilo.jsonc", f"{_CONFIG}/kilo/kilo.json"), f"{_CONFIG}/kilo/plugin"
        ),
        project=Files(
            (".kilo/kilo.jsonc", ".kilo/kilo.json", "kilo.jsonc", "kilo.json"), ".kilo/plugin"
        ),
        # Its default of 5 s for listing tools is as long as the gateway waits for upstreams.
        servers=_OPENCODE_SERVERS._replace(extras={"type": "local", "timeout": 60_000}),
        rules=_OPENCODE_RULES,
        hook_shape="plugin",
    ),
    Client(
        "openclaw",
        "OpenClaw",
        _OPENCLAW,
        user=Files((f"{_OPENCLAW}/openclaw.json",), f"{_OPENCLAW}/extensions/ctx-gateway"),
        servers=Servers(("mcp", "servers"), forward="env"),
        rules=Rules("{server}__{tool}", lists={"deny": ("tools", "deny")}, opaque=(("agents",),)),
        hook_shape="plugin",
        enable_plugin=("plugins", "entries", "ctx-gateway", "enabled"),
    ),
    Client(
        "kimi-code",
        "Kimi Code",
        _KIMI,
        user=Files((f"{_KIMI}/mcp.json",), f"{_KIMI}/config.toml", rules=(f"{_KIMI}/config.toml",)),
        project=Files((".kimi-code/mcp.json",)),
        servers=Servers(variables=None),
        rules=Rules(opaque=(("hooks",), ("permission",))),
        hook_shape="kimi",
    ),
    Client(
        "antigravity",
        "Antigravity",
        "~/.gemini/antigravity",
        user=Files(
            ("~/.gemini/antigravity/mcp_config.json",), instructions=("~/.gemini/GEMINI.md",)
        ),
        project=Files(instructions=("GEMINI.md",)),
    ),
    Client(
        "antigravity-cli",
        "Antigravity CLI",
        "~/.gemini/antigravity-cli",
        user=Files(
            ("~/.gemini/config/mcp_config.json",),
            "~/.gemini/config/hooks.json",
            ("~/.gemini/GEMINI.md",),
        ),
        project=Files((".agents/mcp_config.json",), ".agents/hooks.json", ("GEMINI.md",)),
        hook_shape="grouped",
    ),
    Client(
        "kiro",
        "Kiro",
        "~/.kiro",
        user=Files(
            ("~/.kiro/settings/mcp.json",),
            "~/.kiro/agents/ctx-gateway.json",
            ("~/.kiro/steering/ctx-gateway.md",),
        ),
        project=Files(
            (".kiro/settings/mcp.json",),
            ".kiro/agents/ctx-gateway.json",
            (".kiro/steering/ctx-gateway.md",),
        ),
        servers=Servers(forward="env"),
        hook_shape="agent",
        hook_timeout=30_000,
        next_step="Kiro's hooks belong to an agent: start `kiro-cli chat --agent ctx-gateway`.",
    ),
    Client(
        "zed",
        "Zed",
        _ZED,
        user=Files((f"{_ZED}/settings.json",), instructions=(f"{_ZED}/AGENTS.md",)),
        project=Files((".zed/settings.json",), instructions=_ZED_INSTRUCTIONS),
        servers=Servers(("context_servers",), None, timeout_unit=1),
        rules=Rules(
            "mcp:{server}:{tool}",
            maps=(("agent", "tool_permissions", "tools"),),
            opaque=(("agent", "profiles"),),
        ),
    ),
    Client(
        "pi",
        "Pi",
        "~/.pi/agent",
        user=Files(("~/.pi/agent/mcp.json",), "~/.pi/agent/extensions"),
        project=Files((".pi/mcp.json",), ".pi/extensions"),
        servers=Servers(variables="${} !", timeout_unit=1, extras={"exposure": "direct"}),
        hook_shape="plugin",
        result_cap=20_000,
    ),
    Client(
        "omp",
        "Oh My Pi",
        "~/.omp/agent",
        user=Files(("~/.omp/agent/mcp.json",), "~/.omp/agent/hooks/pre"),
        project=Files((".omp/mcp.json",), ".omp/hooks/pre"),
        servers=Servers(variables="${} !"),
        rules=Rules(switched_off=(("disabledServers",),)),
        hook_shape="plugin",
    ),
    Client(
        "hermes",
        "Hermes",
        _HERMES,
        user=Files((f"{_HERMES}/config.yaml",), f"{_HERMES}/plugins/ctx-gateway"),
        servers=Servers(("mcp_servers",), forward="env", timeout_unit=1),
        rules=Rules(opaque=(("hooks",),)),
        hook_shape="plugin",
        enable_plugin=("plugins", "enabled"),
    ),
)
CLIENTS = {client.id: client for client in _ALL}


def settings_paths(project: Path) -> list[Path]:
    """Every file or folder, present or not, through which a client starts programs or grants
    permissions: what a script must never write."""
    templates = [
        template
        for client in _ALL
        for files in (client.user, client.project)
        for template in (*files.servers, files.hooks, *files.rules, files.agents)
        if template
    ]
    # Copilot runs every file in these folders, whatever its name.
    templates += [".github/hooks", f"{_COPILOT}/hooks", ".kiro/agents", ".kiro/hooks"]
    return sorted({locate(template, project) for template in templates})
