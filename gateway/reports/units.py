"""Figures and names in the short forms that every report uses."""

import time
from collections.abc import Container, Sequence

from gateway.reports.report import Report
from store.ledger.totals import Totals

ESTIMATED = Totals(estimated_rows=1)
"""For a figure that rests on what would have happened otherwise, such as a priced one."""


def size(count: int) -> str:
    """A number of bytes, such as `12.5 KB`."""
    return _scaled(count, (" B", " KB", " MB", " GB", " TB"))


def tokens(count: int, row: Totals) -> str:
    """A number of tokens, with a tilde if any of the row's counts is an estimate."""
    return ("~" if row.estimated_rows else "") + number(count)


def number(count: int) -> str:
    return _scaled(count, ("", "k", "M", "G", "T"))


def share(part: int, whole: int) -> str:
    """A percentage, rounded down so that it never reads 100% while anything was delivered."""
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
    """The row's errors by kind, in words."""
    kinds = [
        (row.tool_errors, f"{row.tool_errors:,} failed or unanswered upstream"),
        (row.refusals, f"{row.refusals:,} refused by the gateway"),
        (row.failed_follow_ups, plural(row.failed_follow_ups, "failed follow-up")),
    ]
    return ", ".join(text for count, text in kinds if count)


def name(row: Totals, by: str) -> str:
    return escaped(row.name) or {"upstream": "(gateway)", "user": "(local)"}.get(by, "(unknown)")


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def columns(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> str:
    """Lines with each column padded to its widest cell."""
    cells = [list(map(escaped, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, column: int) -> str:
        return cell.rjust(widths[column]) if column in right else cell.ljust(widths[column])

    lines = ("  ".join(pad(cell, column) for column, cell in enumerate(row)) for row in cells)
    return "\n".join(line.rstrip() for line in lines)


def escaped(text: str) -> str:
    """One line that a terminal shows as it is: control characters become their escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _scaled(count: int, suffixes: tuple[str, ...]) -> str:
    value, step = float(count), 0
    while abs(value) >= 999.5 and step < len(suffixes) - 1:
        value, step = value / 1000, step + 1
    decimals = 1 if step and abs(value) < 99.95 else 0
    return f"{value:.{decimals}f}{suffixes[step]}"
