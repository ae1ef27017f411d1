"""Splices for YAML. A collection in flow style, `[a, b]`, is written anew when it changes."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from gateway.clients.model import Place


class _Node(NamedTuple):
    start: int
    end: int  # of its last character, not of the comments that follow
    block: bool
    members: "dict[str | int, _Member]"


class _Member(NamedTuple):
    start: int  # of the key, or of the dash
    label_end: int
    value: _Node


def loads(text: str) -> Any:
    try:
        data = yaml.safe_load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "not YAML")
        raise ValueError(f"{problem} (at line {mark.line + 1})" if mark else problem) from error
    return {} if data is None else data


def put(text: str, place: Place, value: Any) -> Iterator[str]:
    """Yields candidates for the text with `value` at `place`."""
    root = _root(text)
    if root is None or (not root.block and not root.members):
        rest = text[: root.start] + text[root.end :] if root else text
        yield _insert(rest, len(rest), _block(place[0], value, 0))
    elif (parent := _block_at(root, place[:-1])) is None:
        yield from _rewrite_flow(text, root, place, [value])
    elif member := parent.members.get(place[-1]):
        lines = _block(place[-1], value, _column(text, member.start)).strip()
        yield text[: member.start] + lines + text[member.value.end :]
    else:
        column = _column(text, next(iter(parent.members.values())).start)
        yield _insert(text, _next_line(text, parent.end), _block(place[-1], value, column))


def drop(text: str, place: Place) -> Iterator[str]:
    """Yields candidates for the text without the value at `place`."""
    root = _root(text)
    assert root is not None
    parent = _block_at(root, place[:-1])
    if parent is None:
        yield from _rewrite_flow(text, root, place, [])
    elif member := parent.members.get(place[-1]):
        start = member.start - _column(text, member.start)
        remaining = text[:start] + text[_next_line(text, member.value.end) :]
        yield remaining
        owner = _block_at(root, place[:-2])
        if owner and len(place) > 1:
            colon = owner.members[place[-2]].label_end
            empty = " []" if isinstance(place[-1], int) else " {}"
            yield remaining[:colon] + empty + remaining[colon:]


def _root(text: str) -> _Node | None:
    events = list(yaml.parse(text, yaml.SafeLoader))[2:]
    return _parse(text, events[::-1]) if events else None


def _parse(text: str, stack: list[Any]) -> _Node:
    event = stack.pop()
    start, end = event.start_mark.index, event.end_mark.index
    if not isinstance(event, yaml.CollectionStartEvent):
        return _Node(start, start + len(text[start:end].rstrip()), False, {})
    members: dict[str | int, _Member] = {}
    while not isinstance(stack[-1], yaml.CollectionEndEvent):
        if isinstance(event, yaml.MappingStartEvent):
            key = str(getattr(stack[-1], "value", ""))
            label = _parse(text, stack)
            value = _parse(text, stack)
            members[key] = _Member(label.start, text.find(":", label.end) + 1, value)
        else:
            value = _parse(text, stack)
            dash = text.rfind("-", 0, value.start)
            members[len(members)] = _Member(dash, dash + 1, value)
        end = value.end
    closing = stack.pop().end_mark.index
    return _Node(start, closing if event.flow_style else end, not event.flow_style, members)


def _block_at(node: _Node, place: Place) -> _Node | None:
    for key in place:
        if not node.block or key not in node.members:
            return None
        node = node.members[key].value
    return node if node.block else None


def _rewrite_flow(text: str, node: _Node, place: Place, values: list[Any]) -> Iterator[str]:
    """Puts the one value in `values` at `place`, or with none, removes what is there."""
    flow, depth = loads(text), 0
    while node.block:
        if place[depth] not in node.members:
            return
        node, flow, depth = node.members[place[depth]].value, flow[place[depth]], depth + 1
    was_empty, parent = not flow, flow
    for key in place[depth:-1]:
        parent = parent[key]
    last = place[-1]
    if isinstance(last, int):
        parent[last : last + 1] = values
    elif values:
        parent[last] = values[0]
    else:
        del parent[last]
    if was_empty and depth:
        yield from put(text, place[:depth], flow)
    yield text[: node.start] + json.dumps(flow, ensure_ascii=False, default=str) + text[node.end :]


def _block(key: str | int, value: Any, column: int) -> str:
    wrapped = [value] if isinstance(key, int) else {key: value}
    lines = yaml.safe_dump(wrapped, sort_keys=False, allow_unicode=True, width=1 << 30)
    return textwrap.indent(lines, " " * column)


def _column(text: str, position: int) -> int:
    return position - text.rfind("\n", 0, position) - 1


def _next_line(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)


def _insert(text: str, position: int, lines: str) -> str:
    head = text[:position]
    return head + ("\n" if head and not head.endswith("\n") else "") + lines + text[position:]
