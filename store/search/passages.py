"""Quotes the part of a text that matches, exactly, with a mark at each gap."""

from store.excerpts import GAP, clip, size
from store.search.ranking import Hit

_SMALLEST_WINDOW = 120


def passage(hit: Hit, text: str, budget: int) -> str:
    """The densest matches with the lines around them, and a second window for terms they miss."""
    text = text.strip("\n").rstrip()
    if size(text) <= budget:
        return text
    width = budget * len(text) // size(text)
    spots = hit.spots if text == hit.body else hit.spots_in(text)
    # The title is shown anyway, so a window is better spent on the other terms.
    named = {number for _, number in hit.spots_in(hit.record.title)}
    unnamed = [pair for pair in spots if pair[1] not in named]
    first = hit.densest(spots, width // 2)
    if hit.worth([pair for pair in first if pair[1] not in named]) == 0:
        first = hit.densest(unnamed, width // 2) or first
    if not first:
        return clip(text, budget)
    covered = named | {number for _, number in first}
    second = hit.densest([pair for pair in spots if pair[1] not in covered], width // 4)
    runs = [(first, width)]
    if second and width > 2 * _SMALLEST_WINDOW:
        share = max(_SMALLEST_WINDOW, width // 3)
        runs = [(first, width - share), (second, share)]
    windows = sorted(_around(text, run[0][0].start, run[-1][0].end, room) for run, room in runs)
    return clip(_joined(text, windows), budget + 4 * size(GAP))


def _around(text: str, start: int, end: int, width: int) -> tuple[int, int]:
    """A span of about `width` around the matches, in whole lines if they are short enough."""
    spare = max(0, width - (end - start))
    line_start = text.rfind("\n", 0, start) + 1
    low = max(0, min(start - spare * 2 // 5, len(text) - width))
    if start - line_start <= spare * 3 // 4:
        low = min(low, line_start)
    high = min(len(text), max(end, low + width))
    if low:
        low = text.find("\n", low - 1, start) + 1 or text.find(" ", low - 1, start) + 1 or low
        high = min(len(text), max(end, low + width))
    if high < len(text):
        line_end = text.rfind("\n", max(end, high - spare // 3), high + 1)
        high = line_end if line_end > 0 else max(text.rfind(" ", end, high + 1), 0) or high
    return low, high


def _joined(text: str, windows: list[tuple[int, int]]) -> str:
    quoted, done = "", 0
    for start, end in windows:
        if start > done:
            quoted += GAP + text[start:end].strip("\n")
        else:
            quoted += text[done:end]
        done = max(done, end)
    return quoted + GAP * (done < len(text))
