"""Everything in a nested value but its records: totals, cursors, other lists."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from store.documents import Record
from store.excerpts import clip
from store.formats._data.main_list import Path, step
from store.formats._data.nodes import Node
from store.formats._data.values import as_json, flatten, spell, words_of

_WHOLE_PART = 1500
_DEEPEST = 8
_MOST_FACTS = 300
_LONGEST_FACT = 80
_LONGEST_CURSOR = 300
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ABOUT_THE_REST = frozenset(
    {"total", "count", "next", "cursor", "more", "page", "pages", "token", "continue", "offset"}
    | {"truncated", "incomplete", "error", "errors", "warning", "warnings", "remaining", "after"}
)


class Part(NamedTuple):
    path: Path
    start: int
    node: Node


def dotted(path: Path) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).removeprefix(".")


def jq_path(path: Path) -> str:
    steps = (
        f".{s}" if isinstance(s, str) and _PLAIN_KEY.fullmatch(s) else f"[{as_json(s)}]"
        for s in path
    )
    return "." + "".join(steps).removeprefix(".")


def parts(node: Node, without: Path | None, path: Path = (), start: int = -1) -> Iterator[Part]:
    """The value in pieces small enough to be search hits, leaving out the one at `without`."""
    if path == without:
        return
    on_the_way = without is not None and without[: len(path)] == path
    is_large = node.end - node.start > _WHOLE_PART and len(path) < _DEEPEST
    is_item = bool(path) and isinstance(path[-1], int)
    members = node.members() if on_the_way or not path or (is_large and not is_item) else None
    if not members or not members.starts:
        yield Part(path, node.start if start < 0 else start, node)
        return
    for index, begin in enumerate(members.starts):
        yield from parts(members.node(index), without, (*path, step(members, index)), begin)


def part_record(part: Part) -> Record:
    name, value = dotted(part.path), part.node.value()
    fields = flatten(value if isinstance(value, dict) and value else {name or "value": value})
    return Record(part.start, part.node.end, clip(name, 100), fields)


def facts(root: Node, without: Path | None) -> list[str]:
    """`name=value` for a digest, with what tells of further results first."""
    ranked = []
    queue: list[tuple[Path, Node]] = [((), root)]
    for path, node in queue:
        if path == without:
            continue
        members = node.members()
        on_the_way = without is not None and without[: len(path)] == path
        if members is None:
            ranked.append(_scalar_fact(path, node))
        elif on_the_way or not path or (members.keys and len(members.keys) <= 20):
            room = max(0, _MOST_FACTS - len(queue))
            count = min(len(members.starts), room)
            queue += [((*path, step(members, i)), members.node(i)) for i in range(count)]
        elif members.starts:
            ranked.append(_container_fact(path, node, len(members.starts), members.keys is None))
    return [fact for _, fact in sorted(ranked, key=lambda pair: pair[0])]


def _tells_of_more(path: Path) -> bool:
    return not _ABOUT_THE_REST.isdisjoint(words_of(dotted(path[-2:])))


def _scalar_fact(path: Path, node: Node) -> tuple[int, str]:
    urgent = _tells_of_more(path)
    # Half a cursor is of no use.
    value = clip(spell(node.value()), _LONGEST_CURSOR if urgent else _LONGEST_FACT)
    if "\n" in value:
        value = value.partition("\n")[0] + "…"
    return (0 if urgent else len(path)), f"{dotted(path)}={value}"


def _container_fact(path: Path, node: Node, count: int, is_list: bool) -> tuple[int, str]:
    rank = 0 if _tells_of_more(path) else len(path)
    if node.end - node.start < (_LONGEST_FACT if rank else _LONGEST_CURSOR):
        return rank, f"{dotted(path)}={as_json(node.value())}"
    return rank, f"{dotted(path)} ({count:,} {'items' if is_list else 'keys'})"
