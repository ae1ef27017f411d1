"""Savings over time, as columns that reflow with the window."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from gateway.reports import units
from gateway.reports.markup import Markup, el
from gateway.reports.report import Report
from store.ledger.totals import Totals

# The longest span, in days, that each step serves; and how the ledger names one such step.
_STEPS = (
    (2, "hour", timedelta(hours=1), "%Y-%m-%d %H:00"),
    (92, "day", timedelta(days=1), "%Y-%m-%d"),
    (float("inf"), "month", timedelta(days=1), "%Y-%m"),
)
_FEWEST_HOURS = 12


def savings_over_time(report: Report, period: tuple[float, float]) -> Markup:
    """A column of savings for each hour, day or month of the period."""
    by, rows = _series(report, period)
    values = [row.priced_net_tokens for row in rows]
    top, bottom = max(1, *values), min(0, *values)

    def height(value: int) -> str:
        return f"{100 * value / (top - bottom):.2f}%"

    def bar(value: int) -> Markup:
        style = f"bottom:{height(min(value, 0) - bottom)};height:{height(abs(value))}"
        return el("i.capped.loss" if value < 0 else "i.capped", style=style)

    columns = [
        el(
            "div.column",
            bar(row.priced_net_tokens),
            title=f"{row.name}: {units.plural(row.calls, 'call')},"
            f" ~{units.number(row.priced_net_tokens)} priced,"
            f" {units.tokens(row.net_tokens, row)} net",
        )
        for row in rows
    ]
    # A level too near the zero line would print over it.
    levels = {0, *(v for v in (top, top // 2, bottom) if abs(v) > max(1, (top - bottom) / 8))}
    rules = [
        el("div.level", el("span", units.number(level)), style=f"bottom:{height(level - bottom)}")
        for level in sorted(levels)
    ]
    return el(
        "figure",
        el("div.plot", rules, columns, role="img", aria_label=f"Tokens saved each {by}"),
        el("div.axis", el("span", rows[0].name), el("span", rows[-1].name)),
        el(
            "figcaption",
            el("span", el("i.capped"), f"Priced tokens saved each {by}, before tool lists"),
            el("span", el("i.loss"), "Loss"),
        ),
    )


def _series(report: Report, period: tuple[float, float]) -> tuple[str, list[Totals]]:
    """A row for every step of the period, idle ones included."""
    first, last = map(datetime.fromtimestamp, period)
    first = min(first, last - timedelta(hours=_FEWEST_HOURS - 1))
    _, by, step, pattern = next(entry for entry in _STEPS if (last - first).days < entry[0])
    rows = {row.name: row for row in report.rows(by)}
    names = {moment.strftime(pattern) for moment in _moments(first, last, step)} | rows.keys()
    return by, [rows.get(name, Totals(name)) for name in sorted(names)]


def _moments(first: datetime, last: datetime, step: timedelta) -> Iterator[datetime]:
    while first <= last:
        yield first
        first += step
