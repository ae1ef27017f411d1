"""Shows a data record by the fields that match, and the fields that the query asks about."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.formats.model import Record
from sandbox.reader.search.passages import passage
from sandbox.reader.search.ranking import Hit, Term
from sandbox.reader.search.words import identifier_parts, roots_of

_MOST_LEAVES = 3_000
_DEEPEST = 20
_SHORT_VALUE = 60
_SHORT_ROW = 120
_LEAST_GAIN = 0.02
# An object this small is one fact, such as a name and its value, and is shown together.
_SMALL_OBJECT = 200
_NAMING_KEY = re.compile(r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:id|name|key|title|code|path|file)$")


class Leaf(NamedTuple):
    path: str
    value: str

    def __str__(self) -> str:
        return f"{self.path}: {self.value}"


def fields(hit: Hit, budget: int) -> str:
    leaves = leaves_of(hit.record)
    title = f" {hit.record.title} "
    leaves = [leaf for leaf in leaves if len(leaf.value) < 3 or f" {leaf.value} " not in title]
    if utf8_length(whole := " | ".join(map(str, leaves))) <= budget:
        return whole
    shown: dict[int, str] = {}
    for position in [
        *_with_owners(_telling(hit, leaves), leaves),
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
    pairs = record.fields.items()
    return [
        *islice((x for key, value in pairs for x in _leaves(key, _opened(value))), _MOST_LEAVES)
    ]


def asked_for(record: Record, terms: Sequence[Term]) -> str:
    """The short fields that the query names, for a record that is listed but not quoted."""
    roots = [roots_of(term.findings[0].term) for term in terms]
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


def _telling(hit: Hit, leaves: list[Leaf]) -> list[int]:
    """The leaves whose name or value holds terms, each next one chosen for what it adds."""
    roots = [roots_of(term.findings[0].term) for term in hit.terms]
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
