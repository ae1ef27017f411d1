"""The report as text: a table for a terminal, a few lines for an agent, and a status line."""

import time
from collections.abc import Sequence

from gateway.reports import units
from gateway.reports.advice import advise
from gateway.reports.report import Report, Schemas
from policies.base import utf8
from policies.base.utf8 import utf8_length
from store.ledger.totals import Totals, combine
from upstreams.errors import in_one_line

BRIEF_BYTES = 1_499
_BRIEF_TOOLS = 8
_NAME_BYTES = 48
_CAUSE_BYTES = 200
_HEADINGS = (
    "calls",
    "follow-ups",
    "errors",
    "mean",
    "raw",
    "delivered",
    "retrieved",
    "arguments",
    "net",
    "capped",
    "priced",
)


def table(report: Report, by: str) -> str:
    """What `stats` prints: a headline, rows grouped `by` a column, notes and advice."""
    total, period = report.total, report.period()
    if period and report.rows(by):
        days = dict.fromkeys(time.strftime("%Y-%m-%d", time.localtime(at)) for at in period)
        cells = [_cells(units.name(row, by), row) for row in (*report.rows(by), total)]
        if (lists := report.tool_lists()).priced_net_tokens:
            blank = [""] * (len(cells[0]) - 2)
            cells.insert(-1, (lists.name, *blank, units.number(lists.priced_net_tokens)))
        parts = [
            f"{' to '.join(days)}: {_traffic(total)}; {_verdict(report, total)}",
            _ruled([(by, *_HEADINGS), *cells]),
            "\n".join(_summary(report)),
        ]
    else:
        never = "No calls in this project yet. `ctx-gateway doctor` checks the set-up."
        nothing = "No calls in this period. Widen --since." if report.since else never
        parts = [nothing, _schemas(report.schemas())]
    if advice := advise(report):
        parts.append("# Advice for the policy. `ctx-gateway tune` applies it.")
        parts += [item.as_toml().rstrip() for item in advice]
    return "\n\n".join(filter(None, parts))


def for_agent(report: Report, sessions: Sequence[str]) -> str:
    """The reply of `ctx_stats`. To fit, advice is dropped and then the smaller tools are summed."""
    total = report.total
    if not report.rows("tool"):
        return "No calls in this project yet."
    session = report.total_of(sessions)
    head = [
        f"This session: {_traffic(session)}; {_verdict(report, session)}.",
        f"Project: {_traffic(total)}; {_verdict(report, total)}.",
        "Priced: at cache prices, less our replies, definitions and each follow-up's extra turn.",
        _schemas(report.schemas()),
        "tool | calls | follow-ups | raw | delivered | retrieved | priced",
    ]
    advice = [item.as_toml().rstrip() for item in advise(report)[:2]]
    shown = _BRIEF_TOOLS
    while True:
        text = "\n".join(filter(None, [*head, *_brief_rows(report.rows("tool"), shown), *advice]))
        if utf8_length(text) <= BRIEF_BYTES or not shown:
            return utf8.clip(text, BRIEF_BYTES)
        if advice:
            advice.pop()
        else:
            shown -= 1


def status_line(report: Report) -> str:
    """One line with today's savings and any upstreams that are down."""
    total, today = report.total, "ctx-gateway: no calls today"
    if report.rows("tool"):
        today = f"ctx-gateway today: {units.plural(total.calls, 'call')}, {_verdict(report, total)}"
    if not (down := [state for state in report.states() if state.problem]):
        return today
    names, cause = ", ".join(state.upstream for state in down), in_one_line(down[0].problem or "")
    return units.escaped(f"{today} | DOWN: {names} ({utf8.clip(cause, _CAUSE_BYTES)})")


def _cells(name: str, row: Totals) -> tuple[str, ...]:
    sizes = (row.raw_bytes, row.delivered_bytes, row.retrieved_bytes, row.argument_bytes)
    return (
        utf8.clip(name, _NAME_BYTES),
        f"{row.calls:,}",
        f"{row.follow_ups:,}",
        f"{row.errors:,}",
        units.latency(row),
        *map(units.size, (*sizes, row.net_bytes, row.capped_net_bytes)),
        units.number(row.priced_net_tokens),
    )


def _ruled(rows: list[tuple[str, ...]]) -> str:
    """Lay out a table, with a rule below its headings and another above its total."""
    lines = units.columns(rows, right=range(1, len(rows[0]))).split("\n")
    rule = "-" * len(lines[0])
    return "\n".join([lines[0], rule, *lines[1:-1], rule, lines[-1]])


def _summary(report: Report) -> list[str]:
    total = report.total
    net, capped = _tokens(report, total, total.net_tokens), total.capped_net_tokens
    share = ""
    if total.net_bytes > 0:
        share = f", {units.share(total.net_bytes, total.raw_bytes)} of raw"
    lines = [
        f"priced  {_priced(report, total)}: capped, at cache prices over later turns, less tool"
        f" lists and {units.plural(total.extra_turns, 'extra turn')}.",
        f"        {report.basis()}",
        f"net     {net}{share}: raw, less replies, follow-ups and ctx_* arguments.",
        f"capped  {_tokens(report, total, capped)}: the same, with no credit for what the client"
        " would have cut.",
        f"errors  {units.errors(total)}. `log --failed` lists them." if total.errors else "",
        _schemas(report.schemas()),
    ]
    if total.estimated_rows:
        lines.append("~ marks an estimate. `ctx-gateway stats --exact` turns on exact counts.")
    return [line for line in lines if line]


def _brief_rows(rows: list[Totals], shown: int) -> list[str]:
    if len(rows) > shown + 1:
        rows = [*rows[:shown], combine(f"{len(rows) - shown} others", rows[shown:])]
    return [
        " | ".join(
            [
                utf8.clip(units.name(row, "tool"), _NAME_BYTES),
                str(row.calls),
                str(row.follow_ups),
                *map(units.size, (row.raw_bytes, row.delivered_bytes, row.retrieved_bytes)),
                units.number(row.priced_net_tokens),
            ]
        )
        for row in rows
    ]


def _traffic(row: Totals) -> str:
    return f"{units.plural(row.calls, 'call')}, {units.plural(row.follow_ups, 'follow-up')}"


def _verdict(report: Report, row: Totals) -> str:
    return f"{_priced(report, row)}, priced"


def _priced(report: Report, row: Totals) -> str:
    return _tokens(report, units.ESTIMATED, row.priced_net_tokens)


def _tokens(report: Report, row: Totals, count: int) -> str:
    money = units.money(report, abs(count))
    amount = f"{units.tokens(abs(count), row)} tokens" + (f" ({money})" if money else "")
    return f"{amount} {'lost' if count < 0 else 'saved'}"


def _schemas(schemas: Schemas) -> str:
    if not (schemas.upstreams or schemas.own_bytes):
        return ""
    verdict = "lost" if schemas.net_bytes < 0 else "saved"
    return (
        f"Tool list: {units.size(abs(schemas.net_bytes))} {verdict} a session"
        f" ({units.size(schemas.original_bytes)} listed as {units.size(schemas.listed_bytes)},"
        f" plus {units.size(schemas.own_bytes + schemas.routing_bytes)} of ours)."
    )
