"""Walks JSON Schemas by position, so that a parameter named `title` is not taken for a keyword."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from policies.base.json_values import Json, compact_json

MAX_DEPTH = 50
DEFINITIONS = ("$defs", "definitions")
_NAMED = frozenset({"properties", "patternProperties", "dependentSchemas", "dependencies"}).union(
    DEFINITIONS
)
_NESTED = frozenset(
    {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames"}
    | {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
)


class TooDeep(RecursionError):
    """A schema is nested beyond `MAX_DEPTH`, a limit that does not vary with the caller's stack."""


def rewrite(
    schema: Any, change: Callable[[Json, str], Json], name: str = "", depth: int = 0
) -> Any:
    """A copy with `change(node, nearest property name)` applied to each node, innermost first.

    `change` may alter the node it is given, but not the values in it.
    """
    if depth > MAX_DEPTH:
        raise TooDeep
    if isinstance(schema, list):
        return [rewrite(item, change, name, depth + 1) for item in schema]
    if not isinstance(schema, dict):
        return schema
    node = dict(schema)
    for keyword, value in schema.items():
        if keyword in _NESTED:
            node[keyword] = rewrite(value, change, name, depth + 1)
        elif keyword in _NAMED and isinstance(value, dict):
            node[keyword] = {
                key: rewrite(child, change, key, depth + 1) for key, child in value.items()
            }
    return change(node, name)


def nodes(schema: Any) -> Iterator[Json]:
    """The schema and every schema inside it."""
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            yield node
            for keyword, value in node.items():
                if keyword in _NESTED:
                    pending.append(value)
                elif keyword in _NAMED and isinstance(value, dict):
                    pending += value.values()


def references(schema: Any) -> list[str]:
    """Every `$ref` in the schema."""
    return [node["$ref"] for node in nodes(schema) if isinstance(node.get("$ref"), str)]


def pointer(reference: str) -> list[str]:
    """The steps of a reference such as `#/$defs/page`; none for any other kind."""
    steps = unquote(reference).split("/")[1:] if reference.startswith("#/") else []
    return [step.replace("~1", "/").replace("~0", "~") for step in steps]


def resolve(root: Json, reference: str) -> Any:
    """What a local reference points at, or None."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for step in pointer(reference):
        if isinstance(target, list):
            target = {str(position): item for position, item in enumerate(target)}
        target = target.get(step) if isinstance(target, dict) else None
    return target


def definitions_used(root: Json, part: Any) -> Json:
    """The `$defs` and `definitions` of `root` that `part` reaches, in their original order."""
    used: set[tuple[str, ...]] = set()
    pending = references(part)
    while pending:
        place = tuple(pointer(pending.pop())[:2])
        if len(place) == 2 and place[0] in DEFINITIONS and place not in used:
            used.add(place)
            pending += references(named(root, place[0]).get(place[1]))
    kept = {
        group: {key: value for key, value in named(root, group).items() if (group, key) in used}
        for group in DEFINITIONS
    }
    return {group: members for group, members in kept.items() if members}


def without_unused(schema: Json) -> Json:
    """The schema without the definitions that nothing refers to."""
    body = {keyword: value for keyword, value in schema.items() if keyword not in DEFINITIONS}
    return body if len(body) == len(schema) else body | definitions_used(schema, body)


def named(schema: Any, keyword: str = "properties") -> Json:
    """A keyword's members, or none where the schema is malformed."""
    members = schema.get(keyword) if isinstance(schema, dict) else None
    return members if isinstance(members, dict) else {}


def required(schema: Json) -> list[str]:
    """The names under `required`, or none where the schema is malformed."""
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def definition_bytes(tool: Json) -> int:
    """What a model is shown of a tool: its name, description and input schema, in bytes."""
    shown = {key: tool[key] for key in ("name", "description", "inputSchema") if key in tool}
    return len(compact_json(shown).encode(errors="replace"))
