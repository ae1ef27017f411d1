"""Installing the peers, once, at pinned versions."""

import os
import shutil
import subprocess
from pathlib import Path

from benchmarks.speed.contenders import ContextMode, Ctxtual, FastMCP, Jmunch
from tests.support.installs import install_once, pip_install
from tests.support.offline import can_isolate

PACKAGES = {
    Jmunch: "jmunch-mcp==0.2.3",
    Ctxtual: "ctxtual[mcp]==0.5.0",
    FastMCP: "fastmcp==4.2.10",
    ContextMode: "context-mode@1.0.169",
}
_COMMANDS = {Jmunch: "jmunch-mcp", Ctxtual: "ctxtual", FastMCP: "python"}


class Unavailable(Exception):
    pass


def install() -> dict[str, list[str] | str]:
    """By name, the program that starts each peer, or the reason why there is none."""
    programs: dict[str, list[str] | str] = {}
    for peer, package in PACKAGES.items():
        try:
            if peer is ContextMode:
                programs[peer.name] = _context_mode(package)
            else:
                programs[peer.name] = [str(pip_install(package) / _COMMANDS[peer])]
        except (Unavailable, OSError, subprocess.SubprocessError) as error:
            programs[peer.name] = str(error)
    return programs


def _context_mode(package: str) -> list[str]:
    if not can_isolate():
        raise Unavailable("it has no setting against its update check, so it needs bubblewrap")
    node = Path(_node()).resolve()
    with_node = ["env", f"PATH={node.parent}{os.pathsep}{os.environ['PATH']}"]

    def commands(into: Path) -> list[list]:
        # Its own install script would run with the real home, so we build its SQLite addon.
        # Without that addon each hook event would try to install it.
        npm = [*with_node, "npm", "--prefix", into]
        from_source = ("npm_config_build_from_source=true", f"npm_config_nodedir={node.parents[1]}")
        return [
            [*npm, "install", "--ignore-scripts", "--no-audit", "--no-fund", package],
            ["env", *from_source, *npm, "rebuild", "better-sqlite3"],
        ]

    program = install_once(package, commands) / "node_modules" / ".bin" / "context-mode"
    return [*with_node, "npm_config_offline=true", str(node), "--no-warnings", str(program)]


def _node() -> str:
    if found := shutil.which("node"):
        version = subprocess.check_output([found, "--version"], encoding="utf-8")
        if int(version[1:].partition(".")[0]) >= 22:
            return found
    if not (micromamba := shutil.which("micromamba")):
        raise Unavailable("it needs Node.js 22 or later, or micromamba to install that")
    create = [micromamba, "create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]
    folder = install_once("node-22", lambda into: [[*create, "--prefix", into, "nodejs>=22"]])
    return str(folder / "bin" / "node")
