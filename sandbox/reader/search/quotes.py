"""Quotes a hit exactly, with a mark at each gap: a text by its passages, data by its fields."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.formats.model import Record
from sandbox.reader.search.ranking import Hit, Places, Term
from sandbox.reader.search.words import identifier_parts, roots_of

# Cutting a text that is only this much too long would save less than it loses.
_TOLERANCE = 1.3
_SMALLEST_WINDOW = 200
_MOST_WINDOWS = 3
_LAST_LINE = 120
_SUBJECT = 120
_LINES_TO_SUBJECT = 60
_SENTENCE_BREAK = re.compile(r"(?<=[^\s.][.!?])[\"')*]*+\s++(?![a-z])|(?<=[。！？])|\n\s*\n")
_PROSE = re.compile(r"(?:\b[^\W\d_]{2,}+,?\s+){4}|[。！？]")
_TABLE_RULE = re.compile(r"\|[-:| ]++")
# A heading, or a line that opens with the name of a setting.
_LABEL = re.compile(r"#{1,6} |(?:[-*+] )?(?:\*\*|\[?`|--?[a-zA-Z])")

Span = tuple[int, int]
_MOST_LEAVES = 3_000
_DEEPEST = 20
_SHORT_VALUE = 60
_SHORT_ROW = 120
_LEAST_GAIN = 0.02
# An object this small is one fact, such as a name and its value, and is shown together.
_SMALL_OBJECT = 200
_NAMING_KEY = re.compile(r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:id|name|key|title|code|path|file)$")


def passage(hit: Hit, text: str, budget: int) -> str:
    """The densest matches with the lines around them, in about `budget` bytes."""
    text = text.rstrip()
    if utf8_length(text) <= budget * _TOLERANCE:
        return text.strip("\n")
    width = budget * len(text) // utf8_length(text)
    runs = _best_runs(hit, hit.spots if hit.body.startswith(text) else hit.spots_in(text), width)
    if hit.nearest_passage and hit.body.startswith(text) and (hit.is_by_meaning or not runs):
        runs = [(hit.nearest_passage, min(len(text), hit.nearest_passage + width * 3 // 4))]
    if not runs:
        opening = _sentences_around(text, (0, 1), width)
        return _joined(text, [opening]) if opening else clip(text, budget)
    shares = [2, 1, 1][: len(runs)]
    windows = [
        _around(text, run, width * share // sum(shares))
        for run, share in zip(runs, shares, strict=True)
    ]
    if subject := _subject(text, runs[0][0]):
        # The paragraphs before it are about something else.
        start, end = windows[0]
        windows[0] = max(start, text.rfind("\n\n", 0, subject[0])), end
        windows.append(subject)
    last_line = text.rfind("\n") + 1
    if hit.record.weight > 1 and 0 < len(text) - last_line <= _LAST_LINE:
        # A failure ends with where it happened, or why.
        windows.append((last_line, len(text)))
    return clip(_joined(text, sorted(windows)), int(budget * _TOLERANCE) + _LAST_LINE + _SUBJECT)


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
    """About `width` characters around the matches, in whole sentences or else whole lines."""
    if sentences := _sentences_around(text, matches, width):
        return sentences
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


def _sentences_around(text: str, matches: Span, width: int) -> Span | None:
    """The matches' sentences and as many beside them as fit. None unless they are short prose."""
    start, end = matches
    longest = max(int(width * _TOLERANCE), _SMALLEST_WINDOW)
    low, high = max(0, end - longest), min(len(text), start + longest)
    breaks = list(_SENTENCE_BREAK.finditer(text, low, high + 1))
    starts = [*([] if low else [0]), *(b.end() for b in breaks if b.end() <= start)]
    ends = [b.start() + len(b[0].rstrip()) for b in breaks if b.start() >= end]
    ends += [high] if high == len(text) else []
    if not (starts and ends) or ends[0] - starts[-1] > longest:
        return None
    first, last = starts[-1], ends[0]
    if (
        not _PROSE.search(text, first, last)
        or text[first:last].rstrip("\"')*")[-1] not in ".!?。！？"
    ):
        return None
    # What comes before names the subject, and what follows gives the details.
    first = next((at for at in starts if first - at <= (width - (last - first)) // 2), first)
    last = max((at for at in ends if at - first <= width), default=last)
    first = next((at for at in starts if at < first and last - at <= width), first)
    return first, last


def _subject(text: str, at: int) -> Span | None:
    """The line that says what the text at an offset is about.

    That is the header of its table, the start of its long line, or the nearest short line above
    that is less indented or is a label.
    """
    start = text.rfind("\n", 0, at) + 1
    own = text[start : start + _SUBJECT]
    if at - start > _SUBJECT and (_LABEL.match(own.lstrip()) or own.startswith("|")):
        return start, start + len(own[: _SUBJECT // 2].rpartition(" ")[0])
    depth, below = _indent(own), own
    for _ in range(_LINES_TO_SUBJECT):
        if not start:
            break
        end, start = start - 1, text.rfind("\n", 0, start - 1) + 1
        line = text[start:end]
        if own.startswith("|"):
            is_subject = bool(_TABLE_RULE.fullmatch(below))
        else:
            is_label = _LABEL.match(line) and not line.startswith("```") and line[-1] not in ".,"
            is_subject = _indent(line) < depth or bool(is_label and not _is_sibling(line, own))
        if is_subject and line.strip():
            return (start, end) if len(line) <= _SUBJECT else (start, start + _SUBJECT // 2)
        below = line
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_sibling(line: str, own: str) -> bool:
    """Whether both are labels, so that the earlier is about something else."""
    return bool(_LABEL.match(own)) and not line.startswith("#")


def _joined(text: str, windows: list[Span]) -> str:
    quoted, done = "", 0
    for start, end in windows:
        if end <= done:
            continue
        if text[done:start].strip():
            gap = f"{GAP}\n" if done and text[start - 1] == "\n" else GAP
            quoted = quoted.rstrip("\n") + gap + text[start:end].lstrip("\n")
        else:
            quoted += text[done:end]
        done = max(done, end)
    quoted = quoted.strip("\n")
    return quoted + GAP if done < len(text) else quoted


class Leaf(NamedTuple):
    path: str
    value: str

    def __str__(self) -> str:
        return f"{self.path}: {self.value}"


def fields(hit: Hit, budget: int) -> str:
    """A data record, by the fields that match and those that the query asks about."""
    leaves = leaves_of(hit.record)
    title = f" {hit.record.title} "
    leaves = [leaf for leaf in leaves if len(leaf.value) < 3 or f" {leaf.value} " not in title]
    if utf8_length(whole := " | ".join(map(str, leaves))) <= budget:
        return whole
    shown: dict[int, str] = {}
    for position in [
        *_with_owners(_relevant(hit, leaves), leaves),
        *_plain(leaves, hit.index.uniform_keys),
    ]:
        leaf, room = (
            leaves[position],
            budget - sum(utf8_length(text) + 3 for text in shown.values()),
        )
        if position in shown or any(leaves[other].value == leaf.value for other in shown):
            continue
        if utf8_length(leaf.value) > _SMALL_OBJECT and room > _SHORT_VALUE + utf8_length(leaf.path):
            quote = passage(hit, leaf.value, (room - utf8_length(leaf.path)) * 3 // 4)
            leaf = leaf._replace(value=quote)
        if utf8_length(str(leaf)) <= room:
            shown[position] = str(leaf)
    return clip(" | ".join([*shown.values(), GAP]), budget + 20)


def leaves_of(record: Record) -> list[Leaf]:
    """The record's values with their paths, those inside its lists included."""
    pairs = record.fields.items()
    return [
        *islice((x for key, value in pairs for x in _leaves(key, _opened(value))), _MOST_LEAVES)
    ]


def asked_for(record: Record, terms: Sequence[Term]) -> str:
    """The short fields that the query names, for a record that is listed but not quoted."""
    roots = [roots_of(term.postings[0].term) for term in terms]
    short = (
        f"{key}: {_written(value)}"
        for key, value in record.fields.items()
        if value is not None and len(str(value)) <= _SHORT_VALUE and str(value) not in record.title
        if any(_names(key, wanted) == 1 for wanted in roots)
    )
    listed = ", ".join(islice(short, 2))
    return f"({listed})" if listed else ""


def values(record: Record) -> str:
    """The rest of a short row, under the names that the quoted rows have given."""
    written = (_written(value) for value in record.fields.values() if value is not None)
    listed = ", ".join(value for value in written if f" {value} " not in f" {record.title} ")
    return f"({listed})" if 0 < utf8_length(listed) <= _SHORT_ROW else ""


def _relevant(hit: Hit, leaves: list[Leaf]) -> list[int]:
    """The leaves whose name or value holds terms, each next one chosen for what it adds."""
    roots = [roots_of(term.postings[0].term) for term in hit.terms]
    named = {number for _, number in hit.title_spots}
    offers = {}
    for position, leaf in enumerate(leaves):
        near = hit.densest(hit.spots_in(leaf.value), 200)
        offer = {("value", number): spot.strength for spot, number in near}
        for number, wanted in enumerate(roots):
            if strength := _names(leaf.path, wanted):
                offer["name", number] = strength
        if offer:
            offers[position] = offer
    # A term that names a field is rarely rare, so weights count for only half here.
    weights = [(term.weight + 1 / len(hit.terms)) / 2 for term in hit.terms]
    wanted_still = {("value", number): 0.3 for number in named}

    def gain(position: int) -> float:
        by_term: dict[int, float] = {}
        for key, strength in offers[position].items():
            worth = strength * weights[key[1]] * wanted_still.get(key, 1)
            by_term[key[1]] = max(worth, by_term.get(key[1], 0))
        is_address = leaves[position].value.startswith("http")
        return (
            sum(by_term.values()) * (0.6 if is_address else 1) - len(leaves[position].path) / 2000
        )

    chosen: list[int] = []
    while offers and len(chosen) < 8:
        best = max(offers, key=gain)
        if chosen and gain(best) < _LEAST_GAIN:
            break
        chosen.append(best)
        for key in offers.pop(best):
            wanted_still[key] = wanted_still.get(key, 1) * 0.4
    return chosen


def _with_owners(positions: list[int], leaves: list[Leaf]) -> Iterator[int]:
    """Each leaf, after the ones that name the list items in which it lies."""
    names: dict[str, int] = {}
    for position, leaf in enumerate(leaves):
        item, dot, key = leaf.path.rpartition("].")
        if dot and len(leaf.value) <= _SHORT_ROW and _NAMING_KEY.search(key):
            names.setdefault(item, position)
    for position in positions:
        path = leaves[position].path
        items = (path[: end.start()] for end in re.finditer("]", path))
        yield from (names[item] for item in items if item in names)
        yield position


def _plain(leaves: list[Leaf], uniform: set[str]) -> list[int]:
    """Short values near the top, which say what a record is; addresses and opaque ids do not."""

    def is_plain(leaf: Leaf) -> bool:
        is_opaque = leaf.value.startswith("http") or (
            len(leaf.value) > 20 and " " not in leaf.value
        )
        return len(leaf.value) <= _SHORT_VALUE and "[" not in leaf.path and not is_opaque

    plain = [
        position
        for position, leaf in enumerate(leaves)
        if leaf.path not in uniform and is_plain(leaf)
    ]
    return sorted(plain, key=lambda position: leaves[position].path.count("."))[:6]


@lru_cache(maxsize=4096)
def _names(path: str, roots: frozenset[str]) -> float:
    """How well a field's path is named by a term: its last key counts more than the others."""
    for strength, name in ((1.0, path.rpartition(".")[2]), (0.7, path)):
        own = roots_of(f"{name} {identifier_parts(name)}")
        if roots and roots <= own:
            return strength
        if roots and all(any(_overlap(root, word) for word in own) for root in roots):
            return strength * 0.7
    return 0


def _overlap(root: str, word: str) -> bool:
    return (len(root) > 3 and root in word) or (len(word) > 2 and root.startswith(word))


def _opened(value: Any) -> Any:
    """Lists are JSON text in a row; here their items are wanted. Numbers stay as written."""
    if isinstance(value, str) and value[:1] + value[-1:] in ("[]", "{}"):
        try:
            return json.loads(value, parse_float=str)
        except (ValueError, RecursionError):
            pass
    return value


def _leaves(path: str, value: Any, depth: int = 0) -> Iterator[Leaf]:
    if value is None or value in ("", [], {}):
        return
    if not isinstance(value, dict | list) or _is_one_fact(value):
        yield Leaf(path, _written(value))
    elif depth > _DEEPEST:
        yield Leaf(path, json.dumps(value, ensure_ascii=False))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{path}.{key}", item, depth + 1)
    else:
        for position, item in enumerate(value):
            yield from _leaves(f"{path}[{position}]", item, depth + 1)


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def _is_one_fact(value: dict[str, Any] | list[Any]) -> bool:
    items = value.values() if isinstance(value, dict) else value
    is_flat = not any(isinstance(item, dict | list) for item in items)
    return is_flat and len(str(value)) <= _SMALL_OBJECT
