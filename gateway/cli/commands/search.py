"""`ctx-gateway search`."""

import sys

import click

from gateway.cli.opening import workspace_of
from gateway.cli.options import echo, with_places
from gateway.tools.search import budget_for, sources_for
from policies.base.places import Places
from sandbox.reader.search import DEFAULT_LIMIT


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--source", metavar="HANDLE", help="A handle or a label; by default, everything.")
@click.option("--limit", type=click.IntRange(1), default=DEFAULT_LIMIT, help="Records to quote.")
@with_places
def command(query: tuple[str, ...], source: str | None, limit: int, places: Places) -> None:
    """Search stored results and indexed files, as ctx_search does.

    Exits with 1 when nothing matches.

    \b
    ctx-gateway search connection refused --limit 5
    """
    queries = [" ".join(query)]
    with workspace_of(places) as workspace:
        budget = budget_for(workspace, queries, limit)
        answer = workspace.reader.search(sources_for(workspace, source), queries, budget, limit)
    echo(answer.text)
    sys.exit(0 if answer.best else 1)
