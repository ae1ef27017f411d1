"""`ctx-gateway uninstall`."""

import click

from gateway.cli.editing import CLIENT_ID, carry_out, dry_run_option
from gateway.cli.options import with_places
from gateway.clients.model import SCOPES, Scope
from gateway.clients.registry import IDS, profile
from gateway.editing.changes import Changes
from gateway.install.records import all_receipts
from gateway.install.uninstall import uninstall
from policies.base.places import Places


@click.command(epilog=f"IDs: {', '.join(IDS)}.")
@click.argument("client", type=CLIENT_ID, metavar="ID")
@click.option("--scope", type=click.Choice(SCOPES), help="By default, both.")
@dry_run_option
@with_places
def command(client: str, scope: Scope | None, dry_run: bool, places: Places) -> None:
    """Take the gateway out of a client, and put its servers back."""

    def plan(changes: Changes) -> None:
        changes.report.append(f"{profile(client).title}:")
        for each in [scope] if scope else SCOPES:
            uninstall(changes, profile(client), each)
        if others := sorted({receipt["client"] for receipt in all_receipts(changes)} - {client}):
            changes.next_steps.append(f"These still use the gateway: {', '.join(others)}.")
        elif left := changes.file(places.policy_file or places.user_policy).get(("upstreams",)):
            advice = "Add them to the client if you want them there."
            changes.next_steps.append(f"These stay in your policy: {', '.join(left)}. {advice}")

    carry_out(plan, places, dry_run)
