"""A value that is only the wrapper of one long string: a file, a page, or more JSON."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace

from store import formats
from store.documents import Document, Record, Section
from store.formats._data import envelope
from store.formats._data.main_list import Path, step
from store.formats._data.nodes import Node
from store.formats._data.outline import within

_SHARE = 0.7
_SHORTEST = 1000
_MOST_SIBLINGS = 40


def embedded_document(format_name: str, root: Node) -> Document | None:
    """The string, read as the format that it is in, with the wrapper's values after it."""
    found = _long_string(root)
    if found is None:
        return None
    path, content = found
    facts = envelope.facts(root, path)
    if any(fact.endswith("encoding=base64") for fact in facts):
        content = _decoded(content)
    inner = formats.parse(content)
    text, loose = inner.text, list(inner.loose)
    for part in envelope.parts(root, path):
        record = envelope.part_record(part)
        line = f"\n{record.title}: {part.node.value()}"
        loose.append(Record(len(text) + 1, len(text) + len(line), record.title, record.fields))
        text += line

    def outline(hints: Sequence[str]) -> Iterator[Section]:
        if facts:
            yield Section("envelope", within(facts, 300), inline=True, total=len(facts))
        yield from inner.outline(hints)

    where = f" at {envelope.jq_path(path)}" if path else ""
    name = f"{inner.format} in a {format_name} string{where}"
    return replace(inner, format=name, text=text, loose=loose, outline=outline)


def _long_string(root: Node) -> tuple[Path, str] | None:
    least = max(_SHARE * (root.end - root.start), _SHORTEST)
    node = root
    path: Path = ()
    while members := node.members():
        if not 0 < len(members.starts) <= _MOST_SIBLINGS:
            return None
        index = max(range(len(members.starts)), key=members.size)
        if members.size(index) < least or (members.keys is None and len(members.starts) > 2):
            return None
        node, path = members.node(index), (*path, step(members, index))
    value = node.value()
    return (path, value) if isinstance(value, str) else None


def _decoded(content: str) -> str:
    try:
        return base64.b64decode(content).decode("utf-8")
    except ValueError:
        return content
