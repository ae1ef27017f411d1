"""The table of commands, and what a command loads."""

import importlib
import pkgutil
import subprocess
import sys

import click

from gateway.cli import commands
from gateway.cli.app import JOBS


def test_the_table_lists_every_command_under_its_module():
    found = {}
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        members = vars(importlib.import_module(f"{commands.__name__}.{name}")).values()
        defined = {each for each in members if isinstance(each, click.Command)}
        nested = {inner for each in defined for inner in getattr(each, "commands", {}).values()}
        found[name] = {command.name for command in defined - nested}
    assert found == {module: set(names) for module, names in JOBS.items()}


def test_the_status_line_loads_nothing_that_only_its_neighbours_need():
    code = "import sys, gateway.cli.commands.accounting; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"anyio", "mcp", "gateway.editing", "gateway.pipeline.workspace"}
