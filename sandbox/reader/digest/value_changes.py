"""What differs between two nested values, by the names of the items and not by their places."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from policies.base.json_values import compact_json
from sandbox.reader.formats.model import Pieces, Rank, Section
from sandbox.reader.formats.rows.profile import Profile
from sandbox.reader.formats.rows.states import Gravity, is_state, judge_of
from sandbox.reader.formats.rows.titles import Titles
from sandbox.reader.formats.rows.values import Row, flatten, words_of

LARGEST = 2_000_000
"""Characters of either text. With the next two it bounds a call's time."""
_MOST_NAMED_LISTS, _DEEPEST = 500, 30
_MOST_CHANGED = 0.4
_FEW_MOVES = 3
_RESTLESS = frozenset(
    {"line", "lineno", "column", "col", "row", "offset", "range", "region", "position", "start"}
    | {"end", "time", "timestamp", "duration", "elapsed", "seconds", "ms", "took", "runtime"}
    | {"updated", "generated"}
)
_ABSENT: Any = object()


class _Change(NamedTuple):
    owners: tuple[str, ...]
    """The names of the items that it lies in, the outermost first."""
    key: str
    old: Any
    new: Any
    name: str = ""
    """Of an item that came or went."""


def value_changes(before: str, after: str) -> Section | None:
    """Both are JSON. None when they are too far apart to be runs of one thing."""
    old, new = json.loads(before), json.loads(after)
    changes = list(_Comparison().values(old, new, (), "", 0))
    news = [change for change in changes if not _is_move(change)]
    extent = sum(len(_spelled(c.old)) + len(_spelled(c.new)) + 2 * len(c.key) for c in news)
    if not changes or extent > _MOST_CHANGED * len(compact_json([old, new])):
        return None
    moves = [change for change in changes if _is_move(change)]
    lines = list(map(_line, sorted(news, key=_urgency)))
    if len(moves) > _FEW_MOVES:
        keys = ", ".join(dict.fromkeys(change.key.rpartition(".")[2] for change in moves))
        lines.append((f"{'and' if news else 'only'} {len(moves):,} times or positions: ", keys))
    else:
        lines += map(_line, moves)
    return Section("Changes from the previous result", lines, Rank.MAIN)


class _Comparison:
    def __init__(self) -> None:
        self._lists_left = _MOST_NAMED_LISTS

    def values(
        self, old: Any, new: Any, owners: tuple[str, ...], key: str, depth: int
    ) -> Iterator[_Change]:
        if old == new:
            return
        kind = type(old) if type(old) is type(new) and depth < _DEEPEST else None
        if kind is dict:
            for name in old | new:
                pair = old.get(name, _ABSENT), new.get(name, _ABSENT)
                yield from self.values(*pair, owners, f"{key}.{name}" if key else name, depth + 1)
        elif kind is list and (dict in map(type, old + new) or len(old) + len(new) > 20):
            yield from self._lists(old, new, owners, key, depth + 1)
        else:
            yield _Change(owners, key, old, new)

    def _lists(
        self, old: list[Any], new: list[Any], owners: tuple[str, ...], key: str, depth: int
    ) -> Iterator[_Change]:
        self._lists_left -= 1
        titles = _titles(max(new, old, key=len) if self._lists_left > 0 else [])
        pairs: list[tuple[Any, Any]] = []
        for identity in _identities(titles, old, new):
            old, new = _pair_off(old, new, identity, pairs)
        if len(old) == len(new) and (not titles.columns or (len(old) == 1 and not pairs)):
            pairs, old, new = [*pairs, *zip(old, new, strict=True)], [], []
        for was, now in pairs:
            if was != now:
                name = titles.brief(_row(now)) or key
                yield from self.values(was, now, (*owners, name), "", depth)
        yield from (_Change(owners, key, _ABSENT, item, _name(titles, item)) for item in new)
        yield from (_Change(owners, key, item, _ABSENT, _name(titles, item)) for item in old)


def _titles(items: Sequence[Any]) -> Titles:
    some = items[:: len(items) // 200 + 1]
    return Titles(Profile(lambda index: _row(some[index]), len(some), 0), None)


def _identities(
    titles: Titles, old: Sequence[Any], new: Sequence[Any]
) -> Iterator[Callable[[Any], Hashable]]:
    """What makes two items the same one, the surest first."""

    def cells(columns: Sequence[str], item: Any) -> Hashable:
        return tuple(map(_row(item).get, columns))

    yield compact_json
    yield lambda item: compact_json(_at_rest(item))
    if columns := [name for name in titles.columns if not is_state(name)]:
        yield partial(cells, columns)
    for identity in (partial(cells, [name]) for name in columns if columns[1:]):
        if all(len(set(map(identity, items))) == len(items) > 2 for items in (old, new)):
            yield identity


def _pair_off(
    old: list[Any], new: list[Any], identity: Callable[[Any], Hashable], pairs: list[Any]
) -> tuple[list[Any], list[Any]]:
    """Adds to `pairs`, and gives the items that found no partner."""
    waiting: defaultdict[Hashable, deque[Any]] = defaultdict(deque)
    for item in old:
        waiting[identity(item)].append(item)
    unpaired = []
    for item in new:
        if partners := waiting.get(identity(item)):
            pairs.append((partners.popleft(), item))
        else:
            unpaired.append(item)
    return [item for items in waiting.values() for item in items], unpaired


@lru_cache(maxsize=4096)
def _is_restless(key: str) -> bool:
    return not _RESTLESS.isdisjoint(words_of(key))


def _is_place_or_time(key: str, value: Any) -> bool:
    """By both its name and its value: a `line` may be a line of text, and `end` an object."""
    if isinstance(value, list):
        return bool(value) and all(_is_place_or_time(key, item) for item in value)
    is_figure = type(value) in (int, float) or (isinstance(value, str) and value[:1].isdigit())
    return is_figure and _is_restless(key)


def _at_rest(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _at_rest(v) for k, v in value.items() if not _is_place_or_time(k, v)}
    return list(map(_at_rest, value)) if isinstance(value, list) else value


def _row(item: Any) -> Row:
    row = flatten(item, lambda _: "")
    return {key: cell for key, cell in row.items() if not _is_place_or_time(key, cell)}


def _name(titles: Titles, item: Any) -> str:
    row = _row(item)
    state = next((f" ({cell})" for key, cell in row.items() if is_state(key) and cell), "")
    return (titles.of(row) + state if isinstance(item, dict) else "") or compact_json(item)


def _is_move(change: _Change) -> bool:
    key = change.key
    return not change.name and all(_is_place_or_time(key, v) for v in (change.old, change.new))


def _urgency(change: _Change) -> tuple[int, bool, bool, int]:
    """What went wrong, then other states, then what came or went, each the innermost first."""
    cells = _row(change.new) if change.name and change.new is not _ABSENT else {}
    if not change.name and isinstance(change.new, str | int):
        cells = {change.key: change.new}
    judged = (judge(cell) for key, cell in cells.items() if (judge := judge_of(key)))
    is_plain = not is_state(change.key) or bool(change.name)
    return -max(judged, default=Gravity.NONE), is_plain, not change.name, -len(change.owners)


def _spelled(value: Any) -> str:
    if value is _ABSENT:
        return "(none)"
    return value if isinstance(value, str) else compact_json(value)


def _line(change: _Change) -> Pieces:
    owners = [owner for owner in change.owners if owner][-2:]
    where = f"{' > '.join(owners)}: " if owners else ""
    if change.name:
        verb = "new" if change.old is _ABSENT else "gone"
        return where, f"{verb} in {change.key}: " if change.key else f"{verb}: ", change.name
    old, new = _spelled(change.old), _spelled(change.new)
    # Two long texts are quoted from where they part.
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    skipped = max((min(len(old), len(new)) if same is None else same) - 25, 0)
    gap = "…" if skipped else ""
    old, new = (gap + " ".join(text[skipped:][:400].split()) for text in (old, new))
    return where, f"{change.key} ", old, " → ", new
