"""Decides which part of a nested value holds its records."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from heapq import nlargest
from typing import NamedTuple

from sandbox.reader.formats.data._nodes import Members, Node
from sandbox.reader.formats.rows.states import METADATA_WORDS
from sandbox.reader.formats.rows.values import words_of

Path = tuple[str | int, ...]

_DEEPEST = 12
_SMALLEST_SHARE = 0.2
_DOMINANT_SHARE = 0.8
_FEW = 4
_FEWEST_IN_MAP = 5
_FEWEST_SCALARS_IN_MAP = 30
_FIELDS_OF_A_THING = 6
_MOST_OPENED = 300
_CHILD_KEYS = ("children", "contents")
_FINDINGS = frozenset(
    {"results", "findings", "issues", "vulnerabilities", "violations", "diagnostics", "matches"}
    | {"problems", "offenses", "misconfigurations", "advisories"}
)


class Found(NamedTuple):
    path: Path
    node: Node
    members: Members
    parents: tuple[Members, ...]
    """The containers on the way to it, outermost first."""

    @property
    def size(self) -> int:
        return self.members.ends[-1] - self.members.starts[0] if self.members.starts else 0


def main_list(root: Node) -> Found | None:
    """The largest list or map of like things, unless it only describes a report's findings."""
    least = _SMALLEST_SHARE * (root.end - root.start)
    largest = max(_collections(root, (), (), least), key=_merit, default=None)
    if largest and (not largest.path or _is_named(largest.path[-1:], _FINDINGS)):
        return largest
    is_metadata = largest is not None and _is_named(largest.path, METADATA_WORDS)
    for found in sorted(_findings(root), key=_merit, reverse=True):
        if largest and largest.path[: len(found.path)] == found.path:
            continue
        if is_metadata or (_has_severity(found) and not (largest and _has_severity(largest))):
            return found
    return largest


def _is_named(path: Path, words: Set[str]) -> bool:
    return any(isinstance(key, str) and not words.isdisjoint(words_of(key)[-1:]) for key in path)


def _findings(root: Node) -> Iterator[Found]:
    """The lists of objects that are named as findings, and are not inside another list's items."""
    queue: list[tuple[Path, Node, tuple[Members, ...]]] = [((), root, ())]
    for path, node, parents in queue:
        if (members := node.members()) is None:
            continue
        count = len(members.starts)
        is_named = members.keys is None and _is_named(path[-1:], _FINDINGS)
        if is_named and (not count or _keys(members.node(0))):
            yield Found(path, node, members, parents)
        is_open = count == 1 or (members.keys and count + len(queue) <= _MOST_OPENED)
        if is_open and len(path) < _DEEPEST and not _is_named(path[-1:], METADATA_WORDS):
            inner = (*parents, members)
            queue += [((*path, step(members, i)), members.node(i), inner) for i in range(count)]


def _has_severity(found: Found) -> bool:
    keys = _keys(found.members.node(0)) if found.size else ()
    return _is_named(tuple(keys), {"severity", "level"})


def _keys(node: Node) -> Sequence[str]:
    members = node.members()
    return (members.keys or ()) if members else ()


def _merit(found: Found) -> float:
    # A list says that its items are alike. For a map that is only our guess.
    return found.size * (2 if found.members.keys is None else 1)


def _collections(
    node: Node, path: Path, parents: tuple[Members, ...], least: float
) -> Iterator[Found]:
    members = node.members()
    if members is None or not members.starts or len(path) > _DEEPEST:
        return
    here = Found(path, node, members, parents)
    count, size = len(members.starts), here.size
    if size < least:
        return
    is_collection = count > 1 if members.keys is None else _is_map(members)
    if (is_collection and count > _FEW * 2) or _is_forest(members, path):
        yield here
        return
    largest = nlargest(_FEW, range(count), key=members.size)
    if is_collection and members.size(largest[0]) <= _DOMINANT_SHARE * size:
        yield here
        return
    inner = [
        found
        for index in largest
        if members.size(index) >= least
        for found in _collections(
            members.node(index), (*path, step(members, index)), (*parents, members), least
        )
    ]
    if members.keys is None and inner:
        if any(_is_one_of_many(found, members, len(path)) for found in inner):
            inner = []
        elif path and all(_is_attribute(found, len(path)) for found in inner):
            inner = [here]
    yield from inner or ([here] if is_collection else [])


def _is_one_of_many(found: Found, items: Members, depth: int) -> bool:
    """Whether other items have a list in the same place, which `t` would leave out."""
    others = (index for index in range(len(items.starts)) if index != found.path[depth])
    return any(_has_list(items.node(index), found.path[depth + 1 :]) for index in others)


def _has_list(node: Node, path: Path) -> bool:
    members = node.members()
    if not members or not members.starts or not path:
        return bool(members and members.starts)
    if isinstance(path[0], int):
        count = len(members.starts) if members.keys is None else 0
        return any(_has_list(members.node(index), path[1:]) for index in range(count))
    keys = members.keys or ()
    return path[0] in keys and _has_list(members.node(keys.index(path[0])), path[1:])


def _is_attribute(found: Found, depth: int) -> bool:
    """Whether it is only the plain values, such as links, of one item with many other fields."""
    is_plain = found.members.keys is None and found.members.node(0).members() is None
    fields = found.parents[-1].keys or ()
    return is_plain and len(found.path) == depth + 2 and len(fields) >= _FIELDS_OF_A_THING


def _is_forest(members: Members, path: Path) -> bool:
    """Whether the items are the roots of a tree, however much of it lies under one."""
    if (key := child_key(members, path)) is None:
        return False
    if path[-1:] == (key,) or (path and members.keys is None and len(members.starts) == 1):
        return True
    roots = [set(_keys(members.node(index))) for index in range(min(len(members.starts), 100))]
    fields = next(keys for keys in roots if key in keys) - {key}
    return sum(len(keys & fields) > len(fields) / 2 for keys in roots) > 1


def child_key(members: Members, path: Path) -> str | None:
    """The key under which items hold more items like themselves, as in a directory tree."""
    own = [key for key in path[-1:] if isinstance(key, str)]
    keys = own if members.keys is not None else [*_CHILD_KEYS, *own]
    for index in range(min(len(members.starts), 100) if keys else 0):
        node = members.node(index)
        for key in keys:
            below = children(node, key)
            if below and (below.keys is None) == (members.keys is None):
                items = map(below.node, range(min(len(below.starts), _FEW)))
                shared = set(_keys(node)).intersection(k for item in items for k in _keys(item))
                if len(shared) >= 2:
                    return key
    return None


def children(node: Node, key: str) -> Members | None:
    members = node.members()
    if not members or not members.keys or key not in members.keys:
        return None
    below = members.node(members.keys.index(key)).members()
    return below if below and below.starts else None


def step(members: Members, index: int) -> str | int:
    return index if members.keys is None else members.keys[index]


def _is_map(members: Members) -> bool:
    """Whether an object's keys are data (ids, paths, dates) and not the fields of one thing."""
    count = len(members.starts)
    if count < _FEWEST_IN_MAP:
        return False
    if max(map(members.size, range(count))) > 0.5 * (members.ends[-1] - members.starts[0]):
        return False
    parts = [members.node(index).members() for index in range(0, count, count // 40 + 1)]
    objects = [part.keys for part in parts if part and part.keys is not None]
    if len(objects) < 0.8 * len(parts):
        lists = sum(part is not None and part.keys is None for part in parts)
        return count >= _FEWEST_SCALARS_IN_MAP and lists in (0, len(parts))
    shared = Counter(key for keys in objects for key in keys).most_common(1)
    return count >= _FEWEST_SCALARS_IN_MAP or any(n > len(objects) / 2 for _, n in shared)
