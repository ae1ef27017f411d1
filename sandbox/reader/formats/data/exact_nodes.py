"""Reads a node's value exactly, and refuses one whose text says more than its value."""

import json
import re
from typing import Any

from sandbox.reader.formats.data.nodes import Node
from sandbox.reader.formats.rows.exact import NotExact, json_value, object_of
from sandbox.reader.formats.rows.notation import Verbatim

# Comments, tags and anchors, which no value holds.
_REMARK = re.compile(r"[#!&]|//|/\*")
_CALL = re.compile(r"[\w.]+\(")


def node_value(text: str, node: Node) -> Any:
    """The value of a node in any notation."""
    if not node.complete:
        raise NotExact
    try:
        return json_value(text[node.start : node.end])
    except json.JSONDecodeError:
        return _walked(text, node)


def _walked(text: str, node: Node) -> Any:
    members = node.members()
    if members is None or _CALL.match(text, node.start, node.end):
        return _scalar(text[node.start : node.end], node)
    children = list(map(members.node, range(len(members.starts))))
    edges = [node.start, *(edge for each in children for edge in (each.start, each.end)), node.end]
    gaps = zip(edges[::2], edges[1::2], strict=True)
    if not node.complete or any(_REMARK.search(text, start, end) for start, end in gaps):
        raise NotExact
    values = [_walked(text, child) for child in children]
    return values if members.keys is None else object_of([*zip(members.keys, values, strict=True)])


def _scalar(source: str, node: Node) -> Any:
    if node.members() is not None:  # Such as `Decimal('1.50')`, whose name is a part of it.
        return source
    value = node.value()
    is_block = source.startswith(("|", ">"))
    if source.startswith(("!", "&", "*")) or (is_block and "#" in source.partition("\n")[0]):
        raise NotExact
    return Verbatim(source) if type(value) is not bool and isinstance(value, int | float) else value
