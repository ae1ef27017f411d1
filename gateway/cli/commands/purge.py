"""`ctx-gateway purge`."""

import sys

import click

from gateway.cli.opening import store_of
from gateway.cli.options import echo, printable, with_places
from policies.base.errors import UserError
from policies.base.places import Places


@click.command()
@click.option("--source", metavar="HANDLE", help="One stored result, or all with this exact label.")
@click.option("--session", metavar="ID", help="One session, as `stats --by session` names it.")
@click.option("--ledger", is_flag=True, help="With the whole project, erase its ledger too.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@with_places
def command(
    places: Places, source: str | None, session: str | None, ledger: bool, yes: bool
) -> None:
    """Delete one stored result, one session, or all of the project's.

    \b
    Example:
      ctx-gateway purge --source r_4kq7m2xw9d
    """
    if (source is not None) + (session is not None) + ledger > 1:
        raise click.UsageError("Choose one of --source, --session and --ledger.")
    purges = store_of(places).purges
    if source is not None:
        chosen = purges.of_source(source)
    elif session is not None:
        chosen = purges.of_sessions([session])
    else:
        chosen = purges.of_project(ledger)
    if not (yes or _confirmed(f"In {places.project}, delete {chosen}?")):
        raise UserError(
            "Nothing was deleted." + " Add --yes to confirm." * (not sys.stdin.isatty())
        )
    echo(purges.carry_out(chosen))


def _confirmed(question: str) -> bool:
    try:
        return click.confirm(printable(question))
    except click.Abort:
        echo()
        return False
