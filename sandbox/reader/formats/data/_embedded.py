"""Values whose records have no span of their own, and so are read from a rendering.

One is the wrapper of a single long string: a file, a page, or more JSON. The other holds its
table a column at a time.
"""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import Any, NamedTuple

from policies.base.json_values import compact_json
from sandbox.reader.formats.claims import WHOLE, Claims
from sandbox.reader.formats.data import _envelope as envelope
from sandbox.reader.formats.data._main_list import Found, Path, step
from sandbox.reader.formats.data._nodes import Node
from sandbox.reader.formats.model import Composite, Document, NamedTable, Rank, Record, Section
from sandbox.reader.formats.rows.inner_outline import describe_lists
from sandbox.reader.formats.rows.lists import Lists
from sandbox.reader.formats.rows.table import DataDocument
from sandbox.reader.formats.trouble import troubled

_SHARE = 0.7
_SHORTEST = 1000
_MOST_SIBLINGS = 40
_FEWEST_ROWS = 20


class Wrapper(NamedTuple):
    format: str
    root: Node
    claims: Claims
    surroundings: Sequence[Record]
    """The lines written before and after the value."""


def string_document(wrapper: Wrapper) -> Composite | None:
    root = wrapper.root
    found = _long_string(root)
    if found is None:
        return None
    path, content = found
    if any("".join(fact).endswith("encoding=base64") for fact in envelope.facts(root, {path})):
        content = _decoded(content)
    where = f" at {envelope.jq_path(path)}" if path else ""
    name = f"in a {wrapper.format} string{where}"
    return Composite([content], lambda doc: _wrapped(doc, f"{doc.format} {name}", wrapper, {path}))


def columns_document(wrapper: Wrapper, found: Found) -> Composite | None:
    """`{"time": [...], "rain": [...]}` as rows of time and rain."""
    count = len(found.members.starts)
    if not found.parents or count < _FEWEST_ROWS or not _holds_scalars(found.node, count):
        return None
    parent = found.parents[-1]
    nodes = {
        key: parent.node(index)
        for index, key in enumerate(parent.keys or ())
        if _holds_scalars(parent.node(index), count)
    }
    if len(nodes) < 2:
        return None
    columns: dict[str, list[Any]] = {key: node.value() for key, node in nodes.items()}
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    lines = "\n".join(map(compact_json, rows))
    paths = {(*found.path[:-1], key) for key in columns}
    return Composite(
        [lines], lambda inner: _wrapped(inner, f"{wrapper.format} columns", wrapper, paths)
    )


def _holds_scalars(node: Node, count: int) -> bool:
    members = node.members()
    is_list = members is not None and members.keys is None and len(members.starts) == count
    return bool(members and is_list and members.node(0).members() is None)


def _wrapped(inner: Document, name: str, wrapper: Wrapper, taken: set[Path]) -> Document:
    """`inner`, with the wrapper's other values and lines after its text."""
    root = wrapper.root
    facts = envelope.facts(root, taken)
    lines, loose, end = [inner.text], list(inner.loose), len(inner.text)
    for part in envelope.parts(root, taken):
        record = envelope.part_record(part)
        lines.append(f"{record.title}: {compact_json(part.node.value())}")
        start, end = end + 1, end + 1 + len(lines[-1])
        loose.append(Record(start, end, record.title, record.fields))
    # The verifier cannot see these in a rendering, so they are shown here.
    said = [record.text or "" for record in wrapper.surroundings]
    for record, line in zip(wrapper.surroundings, said, strict=True):
        lines.append(line)
        start, end = end + 1, end + 1 + len(line)
        loose.append(replace(record, start=start, end=end))
    said = list(filterfalse(wrapper.claims.framing, said))
    lists = Lists(None, lambda: [envelope.value_without(root, taken)])

    def outline(hints: Sequence[str]) -> Iterator[Section]:
        yield Section("Envelope", facts, Rank.DETAIL, inline=True)
        yield Section("Other lines", list(dict.fromkeys([*troubled(said), *said])), Rank.DETAIL)
        yield from inner.outline(hints)
        yield from describe_lists(lists)

    def tables() -> Iterator[NamedTable]:
        own = list(inner.tables())
        names = {table.name.lower() for table in own}
        yield from own
        for table in lists.tables():
            is_taken = table.name.lower() in names
            yield table._replace(name=f"outer_{table.name}") if is_taken else table

    document = replace(
        inner,
        format=name,
        text="\n".join(lines),
        loose=loose,
        outline=outline,
        tables=tables,
        claims=wrapper.claims._replace(accounted=WHOLE),
    )
    if isinstance(document, DataDocument):
        return document
    # The sections of an issue's long body are of less use to jq than the issue is.
    return DataDocument(**vars(document), whole_json=lambda: compact_json(root.value()))


def _long_string(root: Node) -> tuple[Path, str] | None:
    least = max(_SHARE * (root.end - root.start), _SHORTEST)
    node = root
    path: Path = ()
    while members := node.members():
        if not 0 < len(members.starts) <= _MOST_SIBLINGS or len(path) > 8:
            return None
        index = max(range(len(members.starts)), key=members.size)
        if members.size(index) < least or (members.keys is None and len(members.starts) > 2):
            return None
        node, path = members.node(index), (*path, step(members, index))
    value = node.value()
    return (path, value) if isinstance(value, str) and len(value) >= _SHORTEST else None


def _decoded(content: str) -> str:
    try:
        return base64.b64decode(content).decode("utf-8")
    except ValueError:
        return content
