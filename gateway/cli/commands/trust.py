"""`ctx-gateway trust`."""

import sys

import click

from gateway.cli.options import echo, with_places, yes_option
from policies.base.errors import UserError
from policies.base.places import Places
from policies.file import trust
from policies.file.load import read_policy_file


@click.command()
@yes_option
@click.option("--revoke", is_flag=True, help="Let the file only restrict again.")
@with_places
def command(yes: bool, revoke: bool, places: Places) -> None:
    """Accept the project's ctx-gateway.toml as it is now.

    Until then, and after any change to its settings, the file can only restrict.
    """
    path = places.policy_in_force
    if revoke:
        trust.revoke(places)
        echo(f"{path} can now only restrict.")
        return
    if not path.exists():
        raise UserError(f"There is no {path} to trust. Run this in the project, or give --project.")
    file = read_policy_file(path, partial=True)
    echo(file.text.rstrip() + "\n")
    if not yes and sys.stdin.isatty():
        click.confirm("This file can start programs as you. Trust it?", abort=True)
    trust.accept(places, file.text)
    echo(f"Trusted {path}, until it changes.")
