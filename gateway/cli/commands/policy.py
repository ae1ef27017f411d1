"""Commands about the policy file."""

import json
import sys

import click

from gateway.cli.options import echo, with_places, yes_option
from policies.base.errors import UserError
from policies.base.places import Places
from policies.file import trust as trusted
from policies.file.load import read_policy_file
from policies.file.validation import policy_schema


@click.command()
@yes_option
@click.option("--revoke", is_flag=True, help="Let the file only restrict again.")
@with_places
def trust(yes: bool, revoke: bool, places: Places) -> None:
    """Accept the project's ctx-gateway.toml as it is now.

    Until then, and after any change to its settings, the file can only restrict.
    """
    path = places.policy_in_force
    if revoke:
        trusted.revoke(places)
        echo(f"{path} can now only restrict.")
        return
    if not path.exists():
        raise UserError(f"There is no {path} to trust. Run this in the project, or give --project.")
    file = read_policy_file(path, partial=True)
    echo(file.text.rstrip() + "\n")
    if not yes and sys.stdin.isatty():
        click.confirm("This file can start programs as you. Trust it?", abort=True)
    trusted.accept(places, file.text)
    echo(f"Trusted {path}, until it changes.")


@click.command()
def schema() -> None:
    """Print the policy file's JSON Schema, for your editor.

    Save it, and begin the policy with the line `#:schema ./policy.schema.json`.
    """
    click.echo(json.dumps(policy_schema(), indent=2))
