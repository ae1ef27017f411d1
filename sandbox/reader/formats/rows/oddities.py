"""Finds the cells that are rare in an otherwise regular column: by value, by shape, by one of
their first or last words, or by being filled at all.
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from sandbox.reader.formats.model import Value
from sandbox.reader.formats.rows.profile import Profile
from sandbox.reader.formats.rows.states import is_state, judge_of
from sandbox.reader.formats.rows.values import Row, spell
from sandbox.reader.formats.trouble import failure_level, state_level

_FEWEST_ROWS, _TRIED_ROWS, _MOST_ROWS = 30, 60, 400
_MOST_COLUMNS, _MOST_USUAL, _MOST_ODD_COLUMNS = 100, 8, 4
_RARE, _ALL_RARE = 0.04, 0.08
_EDGE, _LONGEST = 80, 200
_NUMBER = re.compile(r"\d[\d.,:]*")
_FAILED_REQUEST = re.compile(r"\W*[45]\d\d\W*")

Trait = Callable[[Value], str]


def _word(place: int, value: Value) -> str:
    if not isinstance(value, str):
        return "" if value is None else spell(value)
    words = (value[:_EDGE] if place >= 0 else value[-_EDGE:]).split()
    return words[place] if -len(words) <= place < len(words) else ""


def _shape(value: Value) -> str:
    return _NUMBER.sub("0", _word(0, value))


def _opening_failure(value: Value) -> str:
    """Even free text seldom begins with a word of failure."""
    return "failure" if isinstance(value, str) and state_level(_word(0, value)) else ""


_WORDS: list[Trait] = [partial(_word, place) for place in (0, -1, 1, -2, 2, -3)]


class Habit(NamedTuple):
    """A trait in which nearly all of a column's cells are of a few kinds."""

    column: str
    trait: Trait
    usual: frozenset[str]

    @property
    def is_literal(self) -> bool:
        """Whether the kinds are words of the text."""
        return self.trait in _WORDS


class Oddity(NamedTuple):
    """A cell that breaks its column's habit."""

    row: int
    column: str


def habits(profile: Profile) -> list[Habit]:
    """Those of the columns that say how things went come first, then numbers and flags."""
    if profile.count < _FEWEST_ROWS:
        return []
    rows = random.Random(0).sample(profile.rows, min(len(profile.rows), _MOST_ROWS))

    def rank(name: str) -> tuple[bool, bool, int]:
        is_text = name in profile.columns and isinstance(profile.columns[name].values[0], str)
        return not _tells_outcome(name), is_text, name.count(".")

    names = sorted(profile.names, key=rank)[:_MOST_COLUMNS]
    return [habit for name in names for habit in _habits_of(name, rows)]


def _habits_of(name: str, rows: Sequence[Row]) -> list[Habit]:
    cells = Counter(row.get(name) for row in rows)
    texts = [value for value in cells if isinstance(value, str)]
    has_words = any(" " in text for text in texts)
    found = list(_regular(name, _WORDS if has_words else _WORDS[:1], cells))
    if texts and not any(habit.trait is _WORDS[0] for habit in found):
        found += _regular(name, [_shape, _opening_failure] if has_words else [_shape], cells)
    return found


def _regular(name: str, traits: Sequence[Trait], cells: Counter[Value]) -> Iterator[Habit]:
    total = cells.total()
    for trait in traits:
        if len(set(map(trait, islice(cells, _TRIED_ROWS)))) > 2 * _MOST_USUAL:
            continue
        kinds = Counter[str]()
        for value, count in cells.items():
            kinds[trait(value)] += count
        usual = {kind: n for kind, n in kinds.items() if n > max(_RARE * total, 1)}
        if len(usual) <= _MOST_USUAL and sum(usual.values()) >= (1 - _ALL_RARE) * total:
            yield Habit(name, trait, frozenset(usual))


def oddities(known: Sequence[Habit], rows: Iterable[tuple[int, Row]]) -> list[Oddity]:
    """One cell of each odd kind: those that sound like failures first, and then the rarest."""
    by_index = dict(rows)
    ranks: dict[Oddity, tuple[bool, int]] = {}
    for name in dict.fromkeys(habit.column for habit in known):
        values = [row.get(name) for row in by_index.values()]
        counts = Counter(values)
        firsts = dict(zip(reversed(values), reversed(by_index), strict=True))
        for habit in (habit for habit in known if habit.column == name):
            kinds: dict[str, list[Value]] = {}
            for value in counts:
                if (kind := habit.trait(value)) not in habit.usual:
                    kinds.setdefault(kind, []).append(value)
            all_odd = sum(counts[value] for odd in kinds.values() for value in odd)
            for kind, (value, *_) in kinds.items():
                is_alarming = _is_alarming(name, value, kind)
                # Prose differs from prose in any number of ways.
                if value not in (None, "") and (is_alarming or len(str(value)) <= _LONGEST):
                    cell, rank = Oddity(firsts[value], name), (not is_alarming, all_odd)
                    ranks[cell] = min(rank, ranks.get(cell, rank))
    # Where many columns have exceptions, an exception is no news.
    is_regular = len({cell.column for cell in ranks}) <= _MOST_ODD_COLUMNS
    return [
        cell for cell in sorted(ranks, key=ranks.__getitem__) if is_regular or not ranks[cell][0]
    ]


def _tells_outcome(name: str) -> bool:
    return is_state(name) or bool(judge_of(name) or state_level(name))


def _is_alarming(name: str, value: Value, kind: str) -> bool:
    if _tells_outcome(name):
        return True
    if not isinstance(value, str):
        return False
    return bool(
        failure_level(value[:_EDGE]) or state_level(kind) or _FAILED_REQUEST.fullmatch(kind)
    )
