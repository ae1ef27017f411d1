"""The upstreams on the insight page: trouble at its top, and a row for each below."""

from gateway.reports import units
from gateway.reports.markup import Markup, el
from gateway.reports.page_parts import name_cell, number_cell, section, table
from gateway.reports.report import Report
from store.ledger.charges import HOOKS
from store.ledger.totals import Totals


def trouble(report: Report) -> Markup | None:
    down = [
        [
            el("h2", f"{units.escaped(state.upstream)} is down"),
            el(
                "p.note",
                f"Seen on {units.moment(state.time)}. Check it with ",
                el("code", f"ctx-gateway doctor {state.upstream}"),
            ),
            el("pre", state.problem),
        ]
        for state in report.states()
        if state.problem
    ]
    return el("section.trouble", down) if down else None


def health(report: Report) -> Markup | None:
    states = {state.upstream: state for state in report.states()}
    traffic = {row.name: row for row in report.rows("upstream") if row.name not in ("", HOOKS)}
    configured, rows = report.configured_upstreams(), []
    for name in dict.fromkeys([*traffic, *configured]):
        row, seen = traffic.get(name, Totals()), states.get(name)
        state = seen.state if seen else "unknown" if name in configured else "removed"
        rows.append(
            [
                name_cell(name),
                el("td", el(f"span.state.{state}", state), data_value=state),
                el(
                    "td",
                    units.moment(seen.time)[5:16] if seen else "",
                    data_value=seen.time if seen else 0,
                ),
                *map(number_cell, (row.calls, row.tool_errors)),
                el("td", units.latency(row), data_value=row.mean_seconds),
            ]
        )
    if not rows:
        return None
    listed = table(("Upstream", "State", "Seen", "Calls", "Errors", "Mean"), rows)
    return section(
        "Upstream health", "As each last connected or failed, with its own errors.", listed
    )
