"""`ctx-gateway log`."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import click

from gateway.cli.opening import view_of
from gateway.cli.options import echo, json_option, since_option, user_option, with_places
from gateway.reports import calls, export
from gateway.reports.report import parse_since
from policies.base.places import Places
from store.ledger.log import Choice, Entry, Log

_LATEST = 50
_POLL_SECONDS = 0.3
# A replica may commit a call after another has committed a later one.
_STRAGGLERS = 200


@click.command()
@click.argument("call", metavar="[ID]", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on printing calls as they end.")
@click.option("-n", "--last", type=click.IntRange(0), metavar="N", help="Only the latest N calls.")
@since_option
@click.option("--tool", metavar="GLOB", help="Only calls of these tools, and their follow-ups.")
@click.option("--session", metavar="ID", help="Only this session's.")
@click.option("--failed", is_flag=True, help="Only errors and refusals.")
@user_option
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@with_places
def command(
    call: str | None,
    follow: bool,
    last: int | None,
    since: str | None,
    tool: str | None,
    session: str | None,
    failed: bool,
    user: str | None,
    as_json: bool,
    as_csv: bool,
    places: Places,
) -> None:
    """List calls, oldest first; or show what the agent got from one, by its id or handle.

    The plain list has the latest 50. With --since, --json or --csv it has them all.
    With --follow, --json prints one object a line.
    """
    if (as_json and as_csv) or (call and (follow or as_csv)):
        raise click.UsageError("--csv goes without --json, and ID without --csv and --follow.")
    store = view_of(places, user)
    if call:
        entry = calls.find(store, call)
        if as_json:
            click.echo(json.dumps(calls.details(store, entry), indent=2))
        else:
            echo("\n".join(calls.story(store, entry)))
        return
    choice, newest = Choice(parse_since(since), tool, session, failed), store.log.last_id()
    if last is None and not (since or as_json or as_csv):
        last = _LATEST
    entries: Iterable[Entry] = store.log.entries(choice, range(newest + 1), last is not None)
    if last is not None:
        entries = reversed([*islice(entries, last)])
    if follow:
        entries = chain(entries, _coming(store.log, choice, newest))
    if as_csv:
        lines = export.csv_lines(map(_flat, entries), [*Entry._fields, "handle"])
        for line in lines:
            click.echo(line.encode("utf-8", "replace"), nl=False)
    elif as_json:
        _print_json((json.dumps(calls.as_json(entry)) for entry in entries), follow)
    else:
        _print_lines(entries, is_narrowed=choice != Choice() or user is not None)


def _coming(log: Log, choice: Choice, newest: int) -> Iterator[Entry]:
    def recent(end: int) -> list[Entry]:
        return [*log.entries(choice, range(newest - _STRAGGLERS, end + 1))]

    shown = recent(newest)
    while True:
        time.sleep(_POLL_SECONDS)
        known = {(entry.id, entry.time) for entry in shown}  # A purge lets ids be used again.
        shown = recent(latest := log.last_id())
        yield from (entry for entry in shown if (entry.id, entry.time) not in known)
        newest = latest


def _flat(entry: Entry) -> dict[str, object]:
    fields = {k: " ".join(v) if isinstance(v, list) else v for k, v in entry._asdict().items()}
    return fields | {"handle": entry.handle}


def _print_json(objects: Iterator[str], follow: bool) -> None:
    if follow:
        for each in objects:
            click.echo(each)
        return
    sys.stdout.write("[")
    sys.stdout.writelines(f"{',' * bool(n)}\n{each}" for n, each in enumerate(objects))
    sys.stdout.write("\n]\n")


def _print_lines(entries: Iterable[Entry], is_narrowed: bool) -> None:
    count = 0
    for count, entry in enumerate(entries, 1):
        echo(f"{calls.HEADING}\n" * (count == 1) + calls.line(entry))
    if not count:
        echo(
            "No call matches. Widen the options."
            if is_narrowed
            else "No calls in this project yet."
        )
