"""Commands that store and search files."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from gateway.cli.opening import workspace_of
from gateway.cli.options import echo, with_places
from gateway.pipeline.results import visible_text
from gateway.pipeline.workspace import Workspace
from gateway.tools.knowledge.indexing import Indexer
from gateway.tools.knowledge.tree import Selection
from policies.base.errors import UserError
from policies.base.places import Places
from sandbox.meaning import model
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
        _embed_sources(workspace)


def _embed_sources(workspace: Workspace) -> None:
    if not (meaning := workspace.meaning()):
        return
    meaning.prepare_sources()
    for left in meaning.progress():
        if sys.stderr.isatty():
            click.echo(f"\rEmbedding: {left:,} left. Ctrl-C keeps those done. ", nl=False, err=True)
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", nl=False, err=True)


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
        sources = sources_for(workspace, source)
        nearby = workspace.nearby(sources, queries)
        answer = workspace.reader.search(sources, queries, budget, limit, nearby=nearby)
    echo(answer.text)
    sys.exit(0 if answer.best else 1)


@click.command()
@with_places
def fetch_model(places: Places) -> None:
    """Download the policy's search.model, so that searches also go by meaning.

    It needs the extra `semantic`. The project's indexed files are then embedded.

    \b
    ctx-gateway fetch-model
    """
    from sandbox.meaning.embedder import start

    if missing := model.missing_libraries():
        raise UserError(f"Search by meaning needs {', '.join(missing)}. {model.INSTALL}")
    with workspace_of(places) as workspace:
        if not (name := workspace.policy.search.model):
            raise UserError('search.model is "" in the policy. Remove that line, or name a model.')
        if not model.own_folder(name, places):
            model.fetch(name, places)
        folder = model.folder_of(name, places)
        if not (found := model.locate(name, places)):
            raise UserError(f"{folder} must have {model.LAYOUT}. Correct search.model.")
        start(found).worker.close()
        echo(f"The model is in {folder}. ctx_tools and ctx_search now also go by meaning.")
        _embed_sources(workspace)
