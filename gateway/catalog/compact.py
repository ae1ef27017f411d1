"""The compact form of a tool definition.

Invariant: whatever the original schema accepts, the compact one accepts. Types, enums, required
fields and closed objects stay. The only constraints dropped are two that generators add: the bounds
of a safe integer, and a long pattern that spells out the `format` beside it.
"""

from functools import partial
from typing import NamedTuple

from gateway.catalog import prose, schemas
from gateway.catalog.prose import content_stems
from gateway.catalog.schemas import definition_bytes
from policies.base.json_values import Json

_SAFE_INTEGER = 2**53 - 1
_LONG_PATTERN = 60
_KEY_BYTES = len(',"description":""')
# A tool with no more plain prose on its parameters than this is not wordy, and keeps it.
_PLAIN_ALLOWANCE = 60
# A required parameter keeps plain prose that has more new words than this.
_FEW_NEW_WORDS = 1
# Keywords at the value that they have when absent.
_NO_OPS: Json = {
    "additionalProperties": (True, {}),
    "propertyNames": ({"type": "string"},),
    "required": ([],),
    "default": (None,),
    "deprecated": (False,),
    "format": ("int32", "int64", "float", "double"),
}
# Under these, loosening a part can tighten the whole.
_NEGATING = frozenset({"not", "if", "oneOf", "maxContains"})
# With these, a schema's meaning depends on its exact layout or on its dialect.
_LAYOUT_BOUND = frozenset(
    {"$id", "id", "$anchor", "$dynamicRef", "$dynamicAnchor", "$recursiveRef"}
    | {"unevaluatedProperties", "unevaluatedItems"}
)
_DIALECT_BOUND = frozenset(
    {"prefixItems", "additionalItems", "dependencies", "dependentRequired", "dependentSchemas"}
    | {"minContains", "maxContains"}
)
_ANNOTATIONS = frozenset({"title", "description", "default", "examples", "$comment"})
# These constrain one type only, so they hold unchanged when null is allowed beside it.
_PER_TYPE = _ANNOTATIONS.union(
    {"type", "format", "pattern", "minLength", "maxLength", "minimum", "maximum"},
    {"items", "minItems", "maxItems", "properties", "required", "additionalProperties"},
)


class _Cut(NamedTuple):
    """Plain prose that may be cut from a parameter's description."""

    new_words_per_byte: float
    saving: int
    node: Json
    rest: str


def compact(tool: Json, target: int | None) -> Json:
    """A repaired definition without its noise.

    Given a `target`, descriptions are shortened too, and more so while it is above that many bytes.
    """
    tool = {**tool, "inputSchema": _without_noise(tool["inputSchema"])}
    return tool if target is None else _shorten_descriptions(tool, target)


def _without_noise(schema: Json) -> Json:
    if any(_LAYOUT_BOUND.intersection(node) for node in schemas.nodes(schema)):
        return schema
    schema = schemas.without_unused(schema)
    nodes = list(schemas.nodes(schema))
    if not any(map(_depends_on_dialect, nodes)):
        schema.pop("$schema", None)
    if not all(map(_names_a_definition, schemas.references(schema))):
        return schema
    loosen = not any(_NEGATING.intersection(node) for node in nodes)
    tidy: Json = schemas.rewrite(schema, partial(_node_without_noise, loosen=loosen))
    return tidy


def _names_a_definition(reference: str) -> bool:
    steps = schemas.pointer(reference)
    return reference == "#" or (len(steps) == 2 and steps[0] in schemas.DEFINITIONS)


def _depends_on_dialect(node: Json) -> bool:
    return bool(
        _DIALECT_BOUND.intersection(node)
        or isinstance(node.get("items"), list)
        or any(isinstance(node.get(key), bool) for key in ("exclusiveMinimum", "exclusiveMaximum"))
        or ("$ref" in node and node.keys() - _ANNOTATIONS - {"$ref"})
    )


def _node_without_noise(node: Json, name: str, loosen: bool) -> Json:
    node.pop("$comment", None)
    for keyword in _NO_OPS.keys() & node.keys():
        if node[keyword] in _NO_OPS[keyword]:
            del node[keyword]
    if loosen:
        if node.get("maximum") == _SAFE_INTEGER:
            del node["maximum"]
        if node.get("minimum") == -_SAFE_INTEGER:
            del node["minimum"]
        if "format" in node and len(str(node.get("pattern"))) > _LONG_PATTERN:
            del node["pattern"]
    title = node.pop("title", "")
    # A title of several words that the name does not hold is a description by another keyword.
    is_phrase = isinstance(title, str) and " " in title
    if is_phrase and name and set(content_stems(title)) - set(content_stems(name)):
        node.setdefault("description", title)
    return _fold_nullable(node)


def _fold_nullable(node: Json) -> Json:
    """Rewrite `anyOf: [{type: X}, {type: null}]` as `type: [X, null]`."""
    match node.get("anyOf"):
        case [{"type": str(kind)} as branch, other] if other == {"type": "null"} != branch:
            rest = {keyword: value for keyword, value in node.items() if keyword != "anyOf"}
            if kind != "null" and branch.keys() <= _PER_TYPE and rest.keys() <= _ANNOTATIONS:
                return {**branch, **rest, "type": [kind, "null"]}
    return node


def _shorten_descriptions(tool: Json, target: int) -> Json:
    schema = tool["inputSchema"]
    properties = schemas.named(schema)
    description, documented = prose.trim_tool(tool.get("description", ""), frozenset(properties))
    if documented:
        properties = {
            name: {"description": documented.get(name, ""), **value}
            for name, value in properties.items()
        }
        schema = {**schema, "properties": properties}
    if "description" in tool:
        tool["description"] = description
    context = frozenset(content_stems(f"{tool['name']} {prose.summary(description)}"))
    required = {name for node in schemas.nodes(schema) for name in schemas.required(node)}
    cuts: list[_Cut] = []

    def trim_node(node: Json, name: str) -> Json:
        if isinstance(node.get("examples"), list):
            node["examples"] = node["examples"][:1]
        known = context.union(content_stems(f"{name} {node.get('enum', '')}"))
        if text := prose.trim_parameter(node.pop("description", ""), known, "default" in node):
            node["description"] = text
            short = prose.without_plain_prose(text)
            new_words = prose.count_new_words(text, known.union(content_stems(short)))
            if short != text and (name not in required or new_words <= _FEW_NEW_WORDS):
                saving = len(text) - len(short) + (0 if short else _KEY_BYTES)
                cuts.append(_Cut(new_words / max(saving, 1), saving, node, short))
        return node

    tool["inputSchema"] = schemas.rewrite(schema, trim_node)
    _cut_least_informative(cuts, definition_bytes(tool) - target)
    return tool


def _cut_least_informative(cuts: list[_Cut], excess: int) -> None:
    """Apply cuts until `excess` bytes are gone, those with the fewest new words first."""
    excess = min(excess, sum(cut.saving for cut in cuts) - _PLAIN_ALLOWANCE)
    for cut in sorted(cuts, key=lambda cut: cut.new_words_per_byte):
        if excess <= 0:
            break
        excess -= cut.saving
        if cut.rest:
            cut.node["description"] = cut.rest
        else:
            del cut.node["description"]
