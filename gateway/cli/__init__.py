"""The `ctx-gateway` command."""

import gc
import os
import sys


def main() -> None:
    # Clients wait on hooks and on the server's start, so these two load nothing beforehand.
    command, arguments = sys.argv[1:2], sys.argv[2:]
    if command == ["hook"] and arguments and "--help" not in arguments:
        _run_hook(arguments)
    if command == ["serve"]:
        from gateway.server.quickstart import main as serve

        if (status := serve(arguments)) is not None:
            sys.exit(status)

    from gateway.cli.app import app

    app(prog_name="ctx-gateway")


def _run_hook(arguments: list[str]) -> None:
    """Runs a hook and exits, skipping garbage collection and teardown: a tenth of its time."""
    gc.disable()
    from gateway.hooks.main import main as hook

    status = hook(arguments)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
