"""Figures as a Markdown table, each beside its baseline and its target."""

import contextlib
import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.speed.contenders import Gateway


class Row(NamedTuple):
    label: str
    values: dict[str, float]
    """By contender, and by baseline. Less is better."""
    baseline: str = ""
    ratio: float | None = None
    """The target, as a multiple of the baseline."""
    most: float | None = None
    """The target, in `unit`."""
    unit: str = "ms"

    def figure(self, name: str) -> str:
        amount = f"{_number(self.values[name])} {self.unit}"
        if not self.baseline:
            return amount
        if name == self.baseline:
            return f"{name}: {amount}"
        return f"{amount} ({_number(self.values[name] / self.values[self.baseline])}x)"

    def verdict(self) -> tuple[str, str]:
        if self.ratio is not None:
            target, limit = f"{self.ratio:g}x", self.ratio * self.values[self.baseline]
        elif self.most is not None:
            target, limit = f"{self.most:g} {self.unit}", self.most
        else:
            return "", ""
        return f"≤ {target}", "yes" if self.values[Gateway.name] <= limit else "**no**"


def render(rows: list[Row], peers: dict[str, str]) -> str:
    """`peers` has, by name, what to show where a peer has no figure."""
    head = ["Measure", "Baseline", Gateway.name, *peers, "Target", "Met"]
    lines = [head + ["Ahead of us"] * bool(peers)]
    lines.append(["---"] * len(lines[0]))
    for row in rows:
        ours = row.values[Gateway.name]
        cells = [row.label, row.baseline and row.figure(row.baseline), row.figure(Gateway.name)]
        cells += [row.figure(name) if name in row.values else gap for name, gap in peers.items()]
        ahead = ", ".join(name for name in peers if row.values.get(name, ours) < ours)
        lines.append([*cells, *row.verdict()] + [ahead] * bool(peers))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        described = Path("/proc/cpuinfo").read_text(encoding="utf-8")
        if model := re.search(r"model name\s*: (.+)", described):
            processor = model[1]
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
