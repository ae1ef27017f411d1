"""`ctx-gateway insight`."""

import click

from gateway.cli.opening import report_of
from gateway.cli.options import echo, since_option, with_places
from gateway.reports import page
from policies.base.places import Places


@click.command()
@since_option
@click.option("--no-open", is_flag=True, help="Only write the page and print its path.")
@with_places
def command(places: Places, since: str | None, no_open: bool) -> None:
    """Write the accounts as one HTML page and open it.

    \b
    Example:
      ctx-gateway insight --since 30d
    """
    report = report_of(places, since)
    path = page.write(report, places.project.name)
    echo(str(path))
    if not no_open:
        import webbrowser

        webbrowser.open(path.as_uri())
