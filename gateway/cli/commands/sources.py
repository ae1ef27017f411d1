"""`ctx-gateway sources`."""

import json

import click

from gateway.cli.opening import view_of
from gateway.cli.options import echo, json_option, since_option, user_option, with_places
from gateway.reports import units
from gateway.reports.report import parse_since
from policies.base.places import Places
from policies.base.utf8 import clip

_FIELDS = ("handle", "label", "tool", "size", "session", "created", "used")


@click.command()
@since_option
@user_option
@json_option
@with_places
def command(since: str | None, user: str | None, as_json: bool, places: Places) -> None:
    """List the stored results, oldest first. `ctx-gateway show HANDLE` prints one."""
    start = parse_since(since)
    found = [each for each in view_of(places, user).sources.newest()[::-1] if each.created >= start]
    if as_json:
        rows = [{name: getattr(source, name) for name in _FIELDS} for source in found]
        click.echo(json.dumps(rows, indent=2))
    elif found:
        cells = [
            (s.handle, units.moment(s.created), units.size(s.size), clip(s.label, 100))
            for s in found
        ]
        echo(units.columns([("handle", "stored", "size", "label"), *cells], right={2}))
    else:
        echo(
            "Nothing was stored in this period." if since else "Nothing is stored in this project."
        )
