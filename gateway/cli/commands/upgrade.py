"""`ctx-gateway upgrade`."""

import subprocess
import sys
from pathlib import Path

import click

from gateway.cli.options import echo
from gateway.editing.changes import Changes
from gateway.install import records, upgrade
from gateway.invocation import program, shell_line
from policies.base.errors import UserError
from policies.base.places import locate


@click.command()
@click.option("--dry-run", is_flag=True, help="Print the commands and run none.")
def command(dry_run: bool) -> None:
    """Reinstall from where this copy came from, and refresh your clients' entries.

    A copy from a local clone is built from the clone as it is: pull first.
    """
    reinstalls, refreshes = upgrade.commands(upgrade.find_origin()), _refreshes()
    if sys.platform == "win32" and not dry_run:
        echo("Windows cannot replace a program that is running. Close your clients, then run:")
        dry_run = True
    for argv in reinstalls:
        if not _run(argv, dry_run):
            raise UserError("That command failed, and no client was touched. See its output above.")
    if failed := [shell_line(argv) for argv in refreshes if not _run(argv, dry_run)]:
        raise UserError("Upgraded. Mend what is named above, then run again:\n" + "\n".join(failed))


def _refreshes() -> list[list[str]]:
    """New processes, since only the new version knows what the entries should be."""
    return [
        [
            *(*program(), "install", receipt["client"], "--scope", receipt["scope"]),
            *(["--project", receipt["project"]] if receipt["scope"] == "project" else []),
            *(["--policy", receipt["policy"]] if receipt["policy"] else []),
        ]
        for receipt in records.all_receipts(Changes(locate()))
        if receipt["scope"] == "user" or Path(receipt["project"]).is_dir()
    ]


def _run(argv: list[str], dry_run: bool) -> bool:
    echo(f"$ {shell_line(argv)}")
    try:
        return dry_run or subprocess.run(argv, check=False).returncode == 0
    except OSError as error:
        raise UserError(f"{argv[0]} cannot be run: {error.strerror}. Put it on PATH.") from error
