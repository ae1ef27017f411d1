"""Everything in a nested value but its records: totals and other lists."""

import re
from collections.abc import Iterable, Iterator, Set
from itertools import groupby
from typing import Any, NamedTuple

from policies.base.json_values import compact_json
from policies.base.utf8 import clip
from sandbox.reader.formats.data.main_list import Path, step
from sandbox.reader.formats.data.nodes import Members, Node
from sandbox.reader.formats.model import Pieces, Record
from sandbox.reader.formats.rows.states import judge_of
from sandbox.reader.formats.rows.values import flatten, one_line, words_of

_WHOLE_PART = 1500
_DEEPEST = 8
_MOST_FIELDS = 20
_MOST_FACTS = 300
_SMALL_OBJECT = 400
# At the top, such an object says what the whole is: its title, version and owner.
_SMALL_TOP_OBJECT = 2000
# A list or an object is spelled out up to this size, and past it only described.
_SPELLED, _SPELLED_IF_URGENT = 80, 300
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ABOUT_THE_REST = frozenset(
    {"total", "count", "next", "cursor", "more", "page", "pages", "token", "continue", "offset"}
    | {"truncated", "incomplete", "error", "errors", "warning", "warnings", "remaining", "after"}
    | {"passed"}
)
_FAILURE_WORDS = frozenset({"failed", "failures", "failing", "errors", "critical"})


class Fragment(NamedTuple):
    """A value inside another, and where it begins with its key."""

    path: Path
    start: int
    node: Node


def dotted(path: Path) -> str:
    """A path as `items[0].name`."""
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).removeprefix(".")


def jq_path(path: Path) -> str:
    """A path as a jq filter, such as `.items[0]["first name"]`."""
    steps = (
        f".{s}" if isinstance(s, str) and _PLAIN_KEY.fullmatch(s) else f"[{compact_json(s)}]"
        for s in path
    )
    return "." + "".join(steps).removeprefix(".")


def fragments(
    node: Node, without: Set[Path], path: Path = (), start: int = -1
) -> Iterator[Fragment]:
    """The value in pieces small enough to be search hits, leaving out those at `without`."""
    if path in without:
        return
    is_large = node.end - node.start > _WHOLE_PART and len(path) < _DEEPEST
    is_item = bool(path) and isinstance(path[-1], int)
    members = node.members() if _leads_to(without, path) or (is_large and not is_item) else None
    if not members or not members.starts:
        yield Fragment(path, node.start if start < 0 else start, node)
        return
    for index, begin in enumerate(members.starts):
        yield from fragments(members.node(index), without, (*path, step(members, index)), begin)


def value_without(node: Node, without: Set[Path], path: Path = ()) -> Any:
    """The node's value, less what lies at the paths `without`."""
    members = node.members() if without and _leads_to(without, path) else None
    if members is None or path in without:
        return None if path in without else node.value()
    steps = ((index, (*path, step(members, index))) for index in range(len(members.starts)))
    rest = {
        inner[-1]: value_without(members.node(index), without, inner)
        for index, inner in steps
        if inner not in without
    }
    return list(rest.values()) if members.keys is None else rest


def _leads_to(targets: Set[Path], path: Path) -> bool:
    return not path or any(target[: len(path)] == path for target in targets)


def fragment_records(pieces: Iterable[Fragment]) -> Iterator[Record]:
    """Records for search. The small fields of one object share one, so a hit shows them all."""
    for parent, siblings in groupby(pieces, lambda part: part.path[:-1]):
        run = list(siblings)
        is_thing = parent and isinstance(run[0].path[-1], str) and len(run) <= _MOST_FIELDS
        if is_thing and len(run) > 1 and any(part.node.members() is None for part in run):
            fields = flatten({str(part.path[-1]): part.node.value() for part in run})
            yield Record(run[0].start, run[-1].node.end, clip(dotted(parent), 100), fields)
        else:
            yield from map(fragment_record, run)


def fragment_record(part: Fragment) -> Record:
    """A record by which search finds the fragment."""
    name, value = dotted(part.path), part.node.value()
    fields = flatten(value if isinstance(value, dict) and value else {name or "value": value})
    return Record(part.start, part.node.end, clip(name, 100), fields)


def facts(root: Node, without: Set[Path]) -> list[Pieces]:
    """`name=value` for a digest, with failures and what tells of further results first."""
    ranked = []
    queue: list[tuple[Path, Node]] = [((), root)]
    for path, node in queue:
        if path in without:
            continue
        members = node.members()
        limit = _SMALL_TOP_OBJECT if len(path) == 1 else _SMALL_OBJECT
        is_small = node.end - node.start < limit or _tells_of_more(path[-1:])
        has_failed = members and members.keys and len(path) < 4 and _has_failed(members)
        is_most = node.end - node.start > 0.8 * (root.end - root.start)
        if members is None:
            ranked.append(_scalar_fact(path, node))
        elif _leads_to(without, path) or (members.keys and (is_small or has_failed or is_most)):
            count = min(len(members.starts), _MOST_FACTS - len(queue))
            queue += [((*path, step(members, i)), members.node(i)) for i in range(count)]
        elif members.starts:
            ranked.append(_container_fact(path, node, members))
    return [fact for _, fact in sorted(ranked, key=lambda pair: pair[0])]


def _tells_of_more(path: Path) -> bool:
    return not _ABOUT_THE_REST.isdisjoint(words_of(dotted(path[-2:])))


def _has_failed(members: Members) -> bool:
    fields = zip(
        (members.keys or ())[:_MOST_FIELDS], map(members.node, range(_MOST_FIELDS)), strict=False
    )
    return any(
        _is_failure(key, node) for key, node in fields if node.end - node.start < _WHOLE_PART
    )


def _is_failure(name: str, node: Node) -> bool:
    """A state that is a failure, or a count of failures that is not nought."""
    if isinstance(value := node.value(), dict | list):
        return False
    if type(value) is int and not _FAILURE_WORDS.isdisjoint(words_of(name.rpartition(".")[2])):
        return value > 0
    judge = judge_of(name)
    return bool(judge and judge(value))


def _scalar_fact(path: Path, node: Node) -> tuple[int, Pieces]:
    name = dotted(path)
    place = 0 if _tells_of_more(path) else len(path)
    if _is_failure(name, node):
        place = -1
    return place, (f"{name}=", one_line(node.value()))


def _container_fact(path: Path, node: Node, members: Members) -> tuple[int, Pieces]:
    name, count, urgent = dotted(path), len(members.starts), _tells_of_more(path)
    if node.end - node.start < (_SPELLED_IF_URGENT if urgent else _SPELLED):
        return (0 if urgent else len(path)), (f"{name}=", compact_json(node.value()))
    if members.keys is None:
        return (0 if urgent else 1), (name, f" ({count:,} items)")
    return 1, (name, f" ({count:,} keys) {{", ", ".join(members.keys), "}")
