"""Commands that store and search files."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from gateway.cli.opening import workspace_of
from gateway.cli.options import echo, with_places
from gateway.pipeline.results import visible_text
from gateway.tools.knowledge.indexing import Indexer
from gateway.tools.knowledge.tree import Selection
from policies.base.places import Places
from sandbox.reader.search import DEFAULT_LIMIT

_DEFAULTS = Selection()


@click.command(context_settings={"show_default": True})
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--source", default="", metavar="LABEL", help="Its label; by default the path.")
@click.option("--include", multiple=True, metavar="GLOB", help="Only files that match.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out files that match.")
@click.option("--ext", "extensions", multiple=True, metavar="EXT,...", help="Only these types.")
@click.option(
    "--max-depth", type=click.IntRange(0), default=_DEFAULTS.max_depth, help="Levels of folders."
)
@click.option(
    "--max-files", type=click.IntRange(1), default=_DEFAULTS.max_files, help="Files to index."
)
@click.option("--gitignore/--no-gitignore", default=True, help="Leave out what git ignores.")
@click.option("--follow-symlinks", is_flag=True, help="Index what links lead to.")
@with_places
def index(path: Path, source: str, places: Places, **selection: Any) -> None:
    """Store a file or folder for searching.

    \b
    ctx-gateway index docs --source manual
    """
    path = path.expanduser()
    # As typed in this folder if that exists, else within the project.
    path = (path if os.path.exists(path) else places.project / path).absolute()
    with workspace_of(places) as workspace:
        indexer = Indexer(workspace, by_user=True)
        outcome = indexer.path(str(path), source, Selection(**selection), _show_progress)
    echo(visible_text(outcome.result))


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r{done:,} of {total:,} files", nl=done == total, err=True)


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--source", metavar="HANDLE", help="A handle or a label; by default, everything.")
@click.option("--limit", type=click.IntRange(1), default=DEFAULT_LIMIT, help="Records to quote.")
@with_places
def search(query: tuple[str, ...], source: str | None, limit: int, places: Places) -> None:
    """Search stored results and indexed files, as ctx_search does.

    Exits with 1 when nothing matches.

    \b
    ctx-gateway search connection refused --limit 5
    """
    from gateway.tools.search import budget_for, sources_for

    queries = [" ".join(query)]
    with workspace_of(places) as workspace:
        budget = budget_for(workspace, queries, limit)
        answer = workspace.reader.search(sources_for(workspace, source), queries, budget, limit)
    echo(answer.text)
    sys.exit(0 if answer.best else 1)
