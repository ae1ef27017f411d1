"""`ctx-gateway stats`."""

import json

import click

from gateway.cli.opening import report_of
from gateway.cli.options import echo, since_option, with_places
from gateway.reports import export, text
from gateway.reports.all_projects import AllProjects
from gateway.reports.report import Report
from policies.base.places import Places
from store.api import open_every_project
from store.errors import StoreError


@click.command()
@since_option
@click.option(
    "--by",
    type=click.Choice(["tool", "upstream", "session", "day", "client", "user", "project"]),
    default="tool",
    show_default=True,
    help="What a row stands for.",
)
@click.option("--all-projects", is_flag=True, help="Total the projects of this machine.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the rows as CSV.")
@click.option(
    "--exact", is_flag=True, help="Download tiktoken's vocabulary, to count later calls exactly."
)
@with_places
def command(
    places: Places,
    since: str | None,
    by: str,
    all_projects: bool,
    as_json: bool,
    as_csv: bool,
    exact: bool,
) -> None:
    """Show what calls cost and what the gateway saved.

    \b
    Example:
      ctx-gateway stats --since 7d --by upstream
    """
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    report = report_of(places, since)
    if all_projects or by == "project":
        report = _with_other_projects(report, places)
    if exact:
        from sandbox.workers.token_counter import fetch_vocabulary

        fetch_vocabulary(places.data)
        click.echo("Calls from now on are counted exactly; estimates so far remain.", err=True)
    if as_json:
        click.echo(json.dumps(export.as_json(report, by), indent=2))
    elif as_csv:
        click.echo(export.as_csv(report, by).encode("utf-8"), nl=False)
    else:
        echo(text.table(report, by))


def _with_other_projects(here: Report, places: Places) -> Report:
    """One PostgreSQL database is the store of all its projects already."""
    if here.policy.store.url:
        return AllProjects(here, {"(PostgreSQL)": here})
    projects = {}
    for name, store in open_every_project(places).items():
        report = Report(store.of_everyone(), here.policy, here.since)
        try:
            report.rows("tool")
            projects[name] = report
        except StoreError as error:
            echo(f"{name} is left out: {error}", err=True)
    return AllProjects(here, projects)
