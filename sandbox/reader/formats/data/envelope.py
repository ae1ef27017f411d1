"""Everything in a nested value but its records: totals and other lists."""

import re
from collections.abc import Iterable, Iterator, Set
from itertools import groupby
from typing import Any, NamedTuple

from policies.base.json_values import compact_json
from policies.base.utf8 import clip
from sandbox.reader.formats.data.main_list import Path, step
from sandbox.reader.formats.data.nodes import Node
from sandbox.reader.formats.model import Record
from sandbox.reader.formats.rows.values import flatten

_WHOLE_PART = 1500
_DEEPEST = 8
_MOST_FIELDS = 20
_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)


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
