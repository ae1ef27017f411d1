"""`ctx-gateway show`."""

import sys
from contextlib import closing

import click

from gateway.cli.options import echo, user_option, with_places
from gateway.pipeline.workspace import Workspace
from gateway.tools.knowledge.files import find_current
from gateway.tools.read import select
from policies.base import utf8
from policies.base.errors import PolicyError, UserError
from policies.base.places import Places
from policies.file.load import legible_rules, load_policy
from policies.file.model import Policy
from store.api import LOCAL_USER, open_store


@click.command()
@click.argument("handle")
@click.option("--lines", metavar="RANGE", help="Only these lines, such as 40-90.")
@click.option("--records", metavar="RANGE", help="Only these records.")
@user_option
@with_places
def command(
    handle: str, lines: str | None, records: str | None, user: str | None, places: Places
) -> None:
    """Print a stored result, by handle or label.

    Into a pipe or a file, it is byte for byte what the tool returned.
    """
    if lines and records:
        raise UserError("Give --lines or --records, not both.")
    policy = _policy(places)
    store = open_store(places, user or LOCAL_USER, url=policy.store.url)
    with closing(Workspace(places, policy, store)) as workspace:
        chosen = select(workspace, find_current(workspace, handle), lines, records)
    exact = chosen.data[chosen.start : chosen.end]
    if sys.stdout.isatty():
        echo(utf8.decode(exact).removesuffix("\n"))
    else:
        sys.stdout.buffer.write(exact)


def _policy(places: Places) -> Policy:
    """Its rules hold for copies of files, but a mistake in it must not lock results away."""
    try:
        return load_policy(places, tolerant=True)
    except PolicyError:
        return legible_rules(places)
