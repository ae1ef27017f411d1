"""`ctx-gateway install`."""

import click

from gateway.cli.editing import CLIENT_ID, carry_out, dry_run_option
from gateway.cli.options import with_places
from gateway.clients.model import SCOPES, Scope
from gateway.clients.registry import IDS, profile
from gateway.editing.changes import Changes
from gateway.install.installer import install
from policies.base.places import Places


@click.command(epilog=f"IDs: {', '.join(IDS)}.")
@click.argument("client", type=CLIENT_ID, metavar="ID")
@click.option("--scope", type=click.Choice(SCOPES), default="user", help="By default, user.")
@dry_run_option
@with_places
def command(client: str, scope: Scope, dry_run: bool, places: Places) -> None:
    """Add the gateway's entry and hooks to a client.

    Its other servers stay where they are; `ctx-gateway init` moves them too.
    """

    def plan(changes: Changes) -> None:
        changes.report.append(f"{profile(client).title}:")
        install(changes, profile(client), scope)

    carry_out(plan, places, dry_run)
