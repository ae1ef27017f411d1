"""`ctx-gateway tune`."""

import sys

import click

from gateway.cli.editing import dry_run_option, edit_policy
from gateway.cli.opening import report_of
from gateway.cli.options import echo, since_option, with_places, yes_option
from gateway.editing.changes import Changes
from gateway.manage import declarations
from gateway.reports.advice import advise
from policies.base.places import Places


@click.command()
@since_option
@yes_option
@dry_run_option
@with_places
def command(since: str | None, yes: bool, dry_run: bool, places: Places) -> None:
    """Turn this project's traffic into changes of the policy, each with its priced gain."""
    report = report_of(places, since)
    if not (advice := advise(report)):
        is_measured = report.rows("tool")
        echo("The traffic argues for no change." if is_measured else "No calls to go by yet.")
        return

    def plan(changes: Changes) -> None:
        for item in advice:
            declarations.file_for(changes, item.place, item.upstream).put(item.place, item.value)

    plan(shown := Changes(places))
    shown.secrets.update(report.policy.secrets)
    echo("\n".join([*(f"- {item.summary}" for item in advice), "", shown.diff()]))
    if dry_run or not (yes or sys.stdin.isatty()):
        echo("\nNothing was changed. `ctx-gateway tune --yes` applies this.")
    elif yes or click.confirm("\nApply this?"):
        edit_policy(plan, places)
