"""`ctx-gateway sessions`."""

import json

import click

from gateway.cli.opening import view_of
from gateway.cli.options import echo, json_option, since_option, user_option, with_places
from gateway.memory.guide import write_guide
from gateway.reports import units
from gateway.reports.report import parse_since
from policies.base.errors import UserError
from policies.base.places import Places
from store.ledger.log import SessionSeen
from store.sessions import Session


@click.command()
@click.argument("session", metavar="[ID]", required=False)
@since_option
@user_option
@json_option
@with_places
def command(
    session: str | None, since: str | None, user: str | None, as_json: bool, places: Places
) -> None:
    """List the sessions; or show one's guide and history, by its id or the start of that.

    `ctx-gateway log --session ID` lists its calls.
    """
    store = view_of(places, user)
    seen = store.log.sessions(parse_since(since))
    if session:
        chosen = _choose(seen, session)
        _show(store.of(chosen.user).sessions.get(chosen.id), as_json)
    elif as_json:
        click.echo(json.dumps([each._asdict() for each in seen], indent=2))
    elif seen:
        cells = [
            (s.id or "-", units.moment(s.last), f"{s.calls:,}", f"{s.events:,}", s.client, s.user)
            for s in seen
        ]
        echo(units.columns([("id", "last seen", "calls", "events", "client", ""), *cells], {2, 3}))
    else:
        echo("No sessions in this period." if since else "No sessions in this project yet.")


def _choose(seen: list[SessionSeen], start: str) -> SessionSeen:
    found = [s for s in seen if s.id == start] or [s for s in seen if s.id.startswith(start)]
    if len(found) != 1:
        count = len(found) or "No"
        raise UserError(f'{count} sessions begin with "{start}". Run `ctx-gateway sessions`.')
    return found[0]


def _show(session: Session, as_json: bool) -> None:
    notes = session.notes()
    guide = write_guide(notes, session.live_handles())
    if as_json:
        click.echo(json.dumps({"guide": guide, "history": [n._asdict() for n in notes]}, indent=2))
    elif notes:
        echo(f"The guide, as it stands now:\n{guide or '(empty)'}\n\nThe history:")
        cells = [
            (units.moment(n.time), n.kind + " (closed)" * n.settled, " ".join(n.text.split()))
            for n in notes
        ]
        echo(units.columns(cells))
    else:
        echo("It has no history: that takes hooks, or ctx_note. `ctx-gateway log` has its calls.")
