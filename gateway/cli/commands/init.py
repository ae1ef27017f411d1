"""`ctx-gateway init`."""

import logging

import anyio
import click

from gateway.cli.editing import CLIENT_ID, carry_out, dry_run_option
from gateway.cli.options import echo, with_places, yes_option
from gateway.clients.registry import IDS, profile
from gateway.editing.changes import Changes
from gateway.editing.settings import SettingsError
from gateway.install.migrate import check_policies, installed_clients, migrate
from gateway.install.records import Move
from policies.base.errors import UserError
from policies.base.places import Places


@click.command()
@click.option("--from", "only", type=CLIENT_ID, metavar="ID", help="One client, not all found.")
@yes_option
@click.option("--no-check", is_flag=True, help="Do not start the moved servers afterwards.")
@dry_run_option
@with_places
def command(only: str | None, yes: bool, no_check: bool, dry_run: bool, places: Places) -> None:
    """Move your clients' MCP servers behind the gateway.

    Their servers go into the policy, and the gateway takes their place.
    `ctx-gateway uninstall ID` undoes it.
    """
    clients = [profile(only)] if only else installed_clients(places.project)
    if not clients:
        raise UserError(f"No client was found. Name one with --from: {', '.join(IDS)}.")
    check_policies(places)
    skipped: dict[str, str] = {}
    moved: dict[str, list[Move]] = {}

    def plan(changes: Changes) -> None:
        skipped.clear()
        for client in clients:
            try:
                moved[client.id] = migrate(changes, client, attended=not yes)
            except SettingsError as error:
                skipped[client.id] = f"{client.title} was skipped. {error}"
        if len(skipped) == len(clients):
            raise UserError("\n".join(skipped.values()))

    if carry_out(plan, places, dry_run, ask=not yes) and any(moved.values()) and not no_check:
        _try_out(places, moved)
    if skipped:
        raise UserError("\n".join(skipped.values()))


def _try_out(places: Places, moved: dict[str, list[Move]]) -> None:
    from gateway.doctor.moved import try_moved
    from gateway.tools.toolbox import OWN_TOOLS

    echo("\nStarting each moved server through the gateway; its tools are now SERVER__TOOL.")
    logging.getLogger("upstreams").setLevel(logging.ERROR)  # The report has each failure.
    echo(anyio.run(try_moved, places, moved, OWN_TOOLS))
