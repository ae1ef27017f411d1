"""Quotes the parts of a text that match, exactly, with a mark at each gap."""

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.search.ranking import Hit, Places

# Cutting a text that is only this much too long would save less than it loses.
_SLACK = 1.3
_SMALLEST_WINDOW = 200
_MOST_WINDOWS = 3
_LAST_LINE = 120

Span = tuple[int, int]


def passage(hit: Hit, text: str, budget: int) -> str:
    """The densest matches with the lines around them, in about `budget` bytes."""
    text = text.rstrip()
    if utf8_length(text) <= budget * _SLACK:
        return text.strip("\n")
    width = budget * len(text) // utf8_length(text)
    runs = _best_runs(hit, hit.spots if hit.body.startswith(text) else hit.spots_in(text), width)
    if not runs:
        return clip(text, budget)
    shares = [2, 1, 1][: len(runs)]
    windows = [
        _around(text, run, width * share // sum(shares))
        for run, share in zip(runs, shares, strict=True)
    ]
    last_line = text.rfind("\n") + 1
    if hit.record.weight > 1 and 0 < len(text) - last_line <= _LAST_LINE:
        # A failure ends with where it happened, or why.
        windows.append((last_line, len(text)))
    return clip(_joined(text, sorted(windows)), int(budget * _SLACK) + _LAST_LINE)


def _best_runs(hit: Hit, spots: Places, width: int) -> list[Span]:
    """The best place, then others that add a term or are nearly as good."""
    named = {number for _, number in hit.title_spots}
    first = hit.densest(spots, width // 2)
    if all(number in named for _, number in first):
        # The title is shown anyway, so the window is better spent on the other terms.
        first = hit.densest([pair for pair in spots if pair[1] not in named], width // 2) or first
    runs = [first] if first else []
    while runs and len(runs) < min(_MOST_WINDOWS, width // _SMALLEST_WINDOW):
        low, high = runs[-1][0][0].start - width // 5, runs[-1][-1][0].end + width // 4
        spots = [pair for pair in spots if not low <= pair[0].start <= high]
        covered = named.union(number for run in runs for _, number in run)
        rival = hit.densest(spots, width // 4)
        if len(rival) < 2 or hit.worth(rival) < 0.75 * hit.worth(first):
            rival = hit.densest([pair for pair in spots if pair[1] not in covered], width // 4)
        if hit.worth(rival) < 0.2:
            break
        runs.append(rival)
    return [(run[0][0].start, run[-1][0].end) for run in runs]


def _around(text: str, matches: Span, width: int) -> Span:
    """About `width` characters around the matches, in whole lines if they are short enough."""
    start, end = matches
    spare = max(0, width - (end - start))
    line_start = text.rfind("\n", 0, start) + 1
    low = max(0, min(start - spare * 2 // 5, len(text) - width))
    if start - line_start <= spare * 3 // 4:
        low = min(low, line_start)
    if low:
        # Going back to the start of a short line keeps the name above a description.
        before = text.rfind("\n", max(0, low - width // 5), low) + 1
        low = before or text.find("\n", low, start) + 1 or text.find(" ", low, start) + 1 or low
    high = min(len(text), max(end + spare // 4, low + width))
    if high < len(text):
        after = text.find("\n", high, high + width // 5)
        breaks = (after, text.rfind("\n", end + spare // 5, high), text.rfind(" ", end, high))
        high = next((at for at in breaks if at > 0), high)
    return low, high


def _joined(text: str, windows: list[Span]) -> str:
    quoted, done = "", 0
    for start, end in windows:
        if text[done:start].strip():
            gap = f"{GAP}\n" if done and text[start - 1] == "\n" else GAP
            quoted = quoted.rstrip("\n") + gap + text[start:end].lstrip("\n")
        else:
            quoted += text[done:end]
        done = max(done, end)
    return quoted.strip("\n") + GAP * (done < len(text))
