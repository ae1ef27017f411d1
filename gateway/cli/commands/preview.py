"""Commands that show what the gateway would do, before it is installed."""

import errno
import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import anyio
import click

from gateway.catalog.catalog import Catalog
from gateway.cli.options import echo, json_option, with_places
from gateway.clients.routing_text import ROUTING_TEXT
from gateway.forecast import sessions, summary
from gateway.forecast.history import History
from gateway.forecast.replay import Replay
from gateway.tools.toolbox import OWN_TOOLS
from policies.base.places import Places
from policies.file.load import load_policy


@click.command()
def demo() -> None:
    """Watch the gateway work, offline and without touching your set-up."""
    from gateway.cli.demo.tour import tour

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            anyio.run(tour, Path(scratch))
        except* BrokenPipeError:
            # As in `demo | head`. Outside its group, click ends on it quietly.
            raise BrokenPipeError(errno.EPIPE, "Broken pipe") from None


@click.command()
@click.argument(
    "paths", metavar="[PATH...]", nargs=-1, type=click.Path(exists=True, path_type=Path)
)
@json_option
@with_places
def forecast(paths: tuple[Path, ...], as_json: bool, places: Places) -> None:
    """Say what the gateway would have done to the bill of your past sessions.

    It reads Claude Code's and Codex's transcripts, or those under each PATH.
    It keeps nothing of them, and sends nothing anywhere.
    """
    policy = load_policy(places)
    transcripts, other_files = sessions.find(paths, places.project)
    bar = click.progressbar(
        length=sum(transcript.size for transcript in transcripts),
        label="Reading",
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
        update_min_steps=1_000_000,
    )
    with closing(Replay(places, policy)) as replay, bar:
        history = History(policy.accounting, replay)
        for transcript in transcripts:
            history.add(transcript, bar.update)
    own_bytes = {
        client: Catalog(policy, {}, OWN_TOOLS, client).carried_bytes + len(ROUTING_TEXT)
        for client in {transcript.client.id for transcript in transcripts}
    }
    skipped = {"other_files": other_files, "estimated_results": replay.estimated}
    forecast = summary.summarise(policy, history, own_bytes, skipped)
    echo(json.dumps(forecast, indent=2) if as_json else "\n\n".join(summary.in_words(forecast)))
