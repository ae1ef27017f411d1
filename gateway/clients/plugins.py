"""The files for clients that load a plugin into their own process. It runs our hook command."""

from collections.abc import Callable
from pathlib import Path

# From the hook's command line, as JSON, to the plugin's files by name.
Plugin = Callable[[str], dict[str, str]]

DESCRIPTION = "Keeps large tool output out of the context, and restores state after compaction."


def script(shim: str, name: str = "ctx-gateway.js", ending: str = "") -> Plugin:
    """A JavaScript plugin of one file: the bridge, a shim and `ending`."""

    def files(argv: str) -> dict[str, str]:
        bridge = source("bridge.js").replace('["ctx-gateway", "hook", "CLIENT"]', argv)
        return {name: f"{bridge}\n{source(shim)}{ending}"}

    return files


def source(shim: str) -> str:
    return (Path(__file__).parent / "shims" / shim).read_text(encoding="utf-8")
