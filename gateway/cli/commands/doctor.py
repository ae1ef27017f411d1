"""`ctx-gateway doctor`."""

import logging

import anyio
import click

from gateway.cli.options import echo, with_places
from policies.base.places import Places


@click.command()
@click.argument("name", required=False)
@with_places
def command(name: str | None, places: Places) -> None:
    """Check the policy, each upstream, the store, scripts and your clients.

    With NAME, only that upstream. Each failure comes with its fix, and makes the exit code 1.
    """
    from gateway.doctor import findings
    from gateway.doctor.checks import examine, examine_upstream
    from gateway.manage.declarations import check_enabled

    logging.disable(logging.WARNING)  # What upstreams would log is in the findings.
    if name:
        check_enabled(places, name)
    found = anyio.run(examine_upstream, places, name) if name else anyio.run(examine, places)
    echo(findings.render(found))
    raise SystemExit(1 if findings.count_failures(found) else 0)
