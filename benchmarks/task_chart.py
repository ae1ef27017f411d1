"""The task benchmark's chart: answers on the left, cost on the right."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_ROW = 34
_TOP = 44
_LONGEST_BAR = 200
_LEFT, _RIGHT = 150, 430


class Bar(NamedTuple):
    name: str
    answered: int
    tasks: int
    tokens: float
    size: float

    @property
    def share(self) -> float:
        return self.answered / self.tasks


def chart(bars: Sequence[Bar]) -> str:
    """The last bar is the one to look at."""
    most = max((bar.tokens for bar in bars), default=1)
    height = _TOP + _ROW * len(bars) + 6
    shapes = [
        f'<rect width="720" height="{height}" rx="6" fill="#fff"/>',
        f'<text x="{_LEFT}" y="28" font-weight="600">Tasks answered</text>',
        f'<text x="{_RIGHT}" y="28" font-weight="600">Tokens a task</text>',
    ]
    for row, bar in enumerate(bars):
        y = _TOP + _ROW * row
        colour = "#0969da" if bar is bars[-1] else "#afb8c1"
        shapes += [
            f'<text x="{_LEFT - 12}" y="{y + 16}" text-anchor="end">{escape(bar.name)}</text>',
            _labelled(_LEFT, y, bar.share, colour, f"{bar.share:.0%}"),
            _labelled(_RIGHT, y, bar.tokens / most, colour, f"{bar.tokens:,.0f}"),
        ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" role="img" '
        'font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">'
    )
    return "\n".join(
        [opening, "<title>Tasks answered, and their cost</title>", *shapes, "</svg>\n"]
    )


def _labelled(x: int, y: int, share: float, colour: str, label: str) -> str:
    width = max(1, round(_LONGEST_BAR * share))
    rectangle = f'<rect x="{x}" y="{y}" width="{width}" height="22" fill="{colour}"/>'
    return f'{rectangle}<text x="{x + width + 8}" y="{y + 16}">{label}</text>'
