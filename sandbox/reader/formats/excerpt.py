"""Shows the pieces of a text that matter most, in the text's own order, with each gap marked."""

from collections.abc import Callable, Iterable
from itertools import chain

from policies.base.utf8 import GAP, clip, utf8_length

_SHORTEST_CUT = 120
# Past this many pieces that did not fit, looking for a smaller one is not worth the time.
_MOST_MISSES = 20


def excerpt(
    count: int, piece: Callable[[int], str], wanted: Iterable[int], room: int, noun: str
) -> str:
    """As many of the `count` pieces as fit in `room` bytes, chosen in the order of `wanted`.

    `wanted` is read only as far as there is room, and may name a piece twice.
    """
    chosen: dict[int, str] = {}
    gap_bytes = utf8_length(_gap(count, noun)) + 1
    left, misses = room - gap_bytes, 0
    for index in wanted:
        if index in chosen:
            continue
        # A piece splits its gap in two, shortens it, or closes it.
        sides = (index - 1, index + 1)
        open_sides = [side for side in sides if 0 <= side < count and side not in chosen]
        marks = (len(open_sides) - 1) * gap_bytes
        text, fits = piece(index), left - marks - 1
        if utf8_length(text) > fits:
            if fits < _SHORTEST_CUT:
                if (misses := misses + 1) > _MOST_MISSES:
                    break
                continue
            text = clip(text, fits)
        chosen[index] = text
        left -= utf8_length(text) + 1 + marks
    lines, position = [], 0
    for index in chain(sorted(chosen), [count]):
        if index > position:
            lines.append(_gap(index - position, noun))
        if index < count:
            lines.append(chosen[index])
        position = index + 1
    return "\n".join(lines) if chosen else ""


def _gap(count: int, noun: str) -> str:
    return f"{GAP} {count:,} {noun}" if count > 1 else GAP
