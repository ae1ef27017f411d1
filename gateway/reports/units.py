"""Figures and names in the short forms that every report uses."""

import operator
import time
from collections.abc import Container, Sequence

from gateway.reports.report import Report
from store.ledger.totals import Totals

ESTIMATED = Totals(estimated_rows=1)
"""For a figure that rests on what would have happened otherwise, such as a priced one."""


def size(count: int) -> str:
    return _scaled(count, (" B", " KB", " MB", " GB", " TB"))


def tokens(count: int, row: Totals) -> str:
    """A tilde marks a figure that has any estimate in it."""
    return ("~" if row.estimated_rows else "") + number(count)


def number(count: int) -> str:
    return _scaled(count, ("", "k", "M", "G", "T"))


def share(part: int, whole: int) -> str:
    """Rounded down, so that it never reads 100% while anything was delivered."""
    return f"{part * 100 // whole}%" if whole else "-"


def latency(row: Totals) -> str:
    if not row.calls:
        return "-"
    seconds = row.mean_seconds
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def money(report: Report, token_count: int) -> str | None:
    amount = report.money(token_count)
    if amount is None:
        return None
    sign = "-" if round(amount, 2) < 0 else ""
    return f"{sign}{escaped(report.policy.accounting.currency)}{abs(amount):,.2f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def errors(row: Totals) -> str:
    kinds = [
        f"{row.tool_errors:,} failed or unanswered upstream" * bool(row.tool_errors),
        f"{row.refusals:,} refused by the gateway" * bool(row.refusals),
        plural(row.failed_follow_ups, "failed follow-up") * bool(row.failed_follow_ups),
    ]
    return ", ".join(filter(None, kinds))


def name(row: Totals, by: str) -> str:
    return escaped(row.name) or {"upstream": "(gateway)", "user": "(local)"}.get(by, "(unknown)")


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def columns(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> str:
    """Lines with each column padded to its widest cell."""
    cells = [list(map(escaped, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if n in right else str.ljust for n in range(len(widths))]
    widths[-1] *= len(widths) - 1 in right
    padded = (map(operator.call, pads, row, widths) for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def escaped(text: str) -> str:
    """One line that a terminal shows as it is: control characters become their escapes."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def _scaled(count: int, suffixes: tuple[str, ...]) -> str:
    value, step = float(count), 0
    while abs(value) >= 999.5 and step < len(suffixes) - 1:
        value, step = value / 1000, step + 1
    decimals = 1 if step and abs(value) < 99.95 else 0
    return f"{value:.{decimals}f}{suffixes[step]}"
