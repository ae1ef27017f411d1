"""Mends definitions for which a client or a model provider would refuse the whole tool list.

The causes are malformed schemas, older drafts of JSON Schema, and illegal names of parameters. A
repair never narrows what a schema accepts, and a sound definition comes back equal.
"""

import math
import re
import zlib
from collections.abc import Callable, Collection
from typing import Any

from gateway.catalog import schemas
from policies.base.json_values import Json

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_UNIONS = ("allOf", "anyOf", "oneOf")
_KEYWORD_TYPES: dict[str, type] = {
    "properties": dict,
    "required": list,
    "enum": list,
    "description": str,
    **dict.fromkeys(_UNIONS, list),
}
_FIELD_TYPES: dict[str, type] = {
    "title": str,
    "description": str,
    "annotations": dict,
    "outputSchema": dict,
    "_meta": dict,
}

_MAX_PARAMETER_NAME = 64
_LEGAL_NAME = re.compile(rf"[a-zA-Z0-9_.-]{{1,{_MAX_PARAMETER_NAME}}}")
# Filters such as `sent<` and `sent>` differ in nothing else.
_OPERATOR_WORDS = str.maketrans({"<": " lt ", ">": " gt ", "=": " eq ", "!": " not "})
_ABOUT_THE_SAME_OBJECT = ("not", "if", "then", "else", "allOf", "anyOf", "oneOf")


def repair(tool: Json, keep_unions: bool = False) -> Json:
    """A definition that every client and provider accepts.

    `keep_unions` leaves a union on a root object: valid MCP, which some providers refuse.
    """
    mended = _without_mistyped(tool, _FIELD_TYPES)
    mended["inputSchema"] = _repair_schema(tool.get("inputSchema"), keep_unions)
    if mended.get("outputSchema", {}).get("type") == "object":
        mended["outputSchema"] = _repair_schema(mended["outputSchema"], keep_unions=True)
    else:
        mended.pop("outputSchema", None)
    return mended


def _without_mistyped(fields: Json, types: dict[str, type]) -> Json:
    return {
        key: value for key, value in fields.items() if isinstance(value, types.get(key, object))
    }


def _repair_schema(schema: Any, keep_unions: bool) -> Json:
    if not isinstance(schema, dict) or not schema:
        return {"type": "object", "properties": {}}
    root: Json = schemas.rewrite(schema, lambda node, _: _in_draft_2020(repair_node(node)))
    if _is_composed(root) and not (keep_unions and root.get("type") == "object"):
        root = _flatten(root)
    if root.get("type") != "object":
        root = {"properties": {}, **root, "type": "object"}
    return _without_dangling_references(root)


def _is_composed(schema: Json) -> bool:
    """Whether the schema's top level is a reference or a union."""
    return "$ref" in schema or any(union in schema for union in _UNIONS)


def repair_node(node: Json) -> Json:
    """One node with well-formed `type`, `items`, `required` and `properties`."""
    node = _without_mistyped(node, _KEYWORD_TYPES)
    declared = node.get("type", [])
    types = declared if isinstance(declared, list) else [declared]
    if not types or not all(name in _TYPES for name in types):
        node.pop("type", None)
    elif len(set(types)) < len(types):
        node["type"] = list(dict.fromkeys(types))
    if (
        "type" in node
        and "array" in types
        and not isinstance(node.get("items"), dict | list | bool)
    ):
        node["items"] = {}
    if "required" in node:
        node["required"] = list(dict.fromkeys(schemas.required(node)))
    if "properties" in node:
        node["properties"] = {
            name: value if isinstance(value, dict) else {"not": {}} if value is False else {}
            for name, value in node["properties"].items()
        }
    return node


def _without_dangling_references(root: Json) -> Json:
    dangling = [
        reference
        for reference in schemas.references(root)
        if reference.startswith("#/") and schemas.resolve(root, reference) is None
    ]

    def unlink(node: Json, _: str) -> Json:
        if node.get("$ref") in dangling:
            del node["$ref"]
        return node

    return schemas.rewrite(root, unlink) if dangling else root


def _flatten(root: Json) -> Json:
    """One object in place of a union or reference at the root, which providers refuse."""
    flat = _merge(root, root, ())
    choices = [
        ", ".join(schemas.required(_merge(branch, root, ())))
        for union in ("anyOf", "oneOf")
        for branch in root.get(union, [])
    ]
    if all(choices) and len(set(choices)) > 1:
        hint = "Give either " + " or ".join(f"({names})" for names in dict.fromkeys(choices))
        flat["description"] = f"{hint}. {flat.get('description', '')}".strip()
    return flat


def _merge(node: Any, root: Json, visiting: tuple[str, ...]) -> Json:
    """`node` with the properties of its references and unions drawn into it."""
    if not isinstance(node, dict):
        return {}
    parts = [_merge(part, root, visiting) for part in node.get("allOf", [])]
    reference = node.get("$ref")
    if isinstance(reference, str) and reference not in visiting:
        parts.append(_merge(schemas.resolve(root, reference), root, (*visiting, reference)))
    for union in ("anyOf", "oneOf"):
        if node.get(union):
            parts.append(
                _merge_alternatives([_merge(branch, root, visiting) for branch in node[union]])
            )
    dropped = ("$ref", "unevaluatedProperties", *_UNIONS)
    flat = {keyword: value for keyword, value in node.items() if keyword not in dropped}
    properties, required = dict(schemas.named(node)), schemas.required(node)
    for part in parts:
        for name, value in schemas.named(part).items():
            properties.setdefault(name, value)
        required += schemas.required(part)
    return {**flat, "properties": properties, "required": list(dict.fromkeys(required))}


def _merge_alternatives(branches: list[Json]) -> Json:
    """The properties of an object that accepts whatever any of the branches does."""
    properties = {}
    for name in dict.fromkeys(name for branch in branches for name in schemas.named(branch)):
        options: list[Json] = []
        for branch in branches:
            closed = branch.get("additionalProperties") is False
            closed = closed and "patternProperties" not in branch
            # An open branch that does not mention the property accepts any value for it.
            option = schemas.named(branch).get(name, None if closed else {})
            if option is not None and option not in options:
                options.append(option)
        properties[name] = options[0] if len(options) == 1 else {"anyOf": options}
    required = [
        name
        for name in schemas.required(branches[0])
        if all(name in schemas.required(branch) for branch in branches)
    ]
    return {"properties": properties, "required": required}


def _is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -math.inf < value < math.inf


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value)) and len(set(value)) == len(value)


def _table_of(is_member: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(is_member, value.values()))


_KEYWORD_TESTS: dict[str, Callable[[Any], bool]] = {
    "items contains additionalProperties propertyNames unevaluatedItems unevaluatedProperties "
    "not if then else": _is_schema,
    "allOf anyOf oneOf prefixItems": lambda value: (
        isinstance(value, list) and bool(value) and all(map(_is_schema, value))
    ),
    "patternProperties dependentSchemas": _table_of(_is_schema),
    "dependentRequired": _table_of(_is_names),
    "minimum maximum exclusiveMinimum exclusiveMaximum": _is_number,
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "minLength maxLength minItems maxItems minContains maxContains minProperties "
    "maxProperties": lambda value: _is_number(value) and value >= 0 and value % 1 == 0,
    "uniqueItems deprecated readOnly writeOnly": lambda value: isinstance(value, bool),
    "title format pattern contentEncoding contentMediaType $comment $ref $dynamicRef": _is_text,
    "examples": lambda value: isinstance(value, list),
    "$id": lambda value: _is_text(value) and "#" not in value[:-1],
    "$schema": lambda value: value == "https://json-schema.org/draft/2020-12/schema",
    "$anchor $dynamicAnchor": lambda value: (
        _is_text(value) and value.isascii() and value.replace("-", "_").isidentifier()
    ),
    # Gone from 2020-12, or of no use in a tool's parameters.
    "id additionalItems dependencies $recursiveRef $recursiveAnchor $vocabulary "
    "contentSchema": lambda _: False,
}
_IS_VALID = {
    keyword: test for keywords, test in _KEYWORD_TESTS.items() for keyword in keywords.split()
}


def _translate_old_keywords(node: Json) -> None:
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if node.get(exclusive) is True and bound in node:
            node[exclusive] = node.pop(bound)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.get("additionalItems", {})
    if isinstance(node.get("dependencies"), dict):
        for name, need in node["dependencies"].items():
            keyword = "dependentRequired" if isinstance(need, list) else "dependentSchemas"
            if isinstance(others := node.get(keyword, {}), dict):
                node[keyword] = {**others, name: need}
    for keyword in ("id", "$id"):
        if _is_text(name := node.get(keyword)) and str(name).startswith("#") and name != "#":
            node.setdefault("$anchor", str(name)[1:])


def _in_draft_2020(node: Json) -> Json:
    """Restate one node in JSON Schema 2020-12, the one draft that every provider accepts.

    Older keywords are translated and invalid ones dropped. It may alter `node`.
    """
    _translate_old_keywords(node)
    for keyword in ("$defs", "definitions"):
        if isinstance(members := node.get(keyword), dict):
            node[keyword] = {name: value for name, value in members.items() if _is_schema(value)}
        else:
            node.pop(keyword, None)
    valid = {k: v for k, v in node.items() if k not in _IS_VALID or _IS_VALID[k](v)}
    # Each of these covers whatever the other leaves, so alone it would refuse more.
    if "patternProperties" in node.keys() - valid.keys():
        valid.pop("additionalProperties", None)
    if "prefixItems" in node.keys() - valid.keys() and "items" in valid:
        valid["items"] = {}
    return valid


def with_legal_names(tool: Json) -> tuple[Json, dict[str, str]]:
    """The tool with legal names, and the upstream's name for each one that is new."""
    schema = schemas.named(tool, "inputSchema")
    scopes = schemas.nodes(schema) if _is_composed(schema) else [schema]
    if all(_LEGAL_NAME.fullmatch(name) for scope in scopes for name in schemas.named(scope)):
        return tool, {}
    try:
        schema = repair(tool)["inputSchema"]
        renames: dict[str, str] = {}
        taken = set(properties := schemas.named(schema))
        for name in sorted(properties):
            if not _LEGAL_NAME.fullmatch(name):
                renames[name] = _legal_name(name, taken)
                taken.add(renames[name])
        if not renames:
            return tool, {}
        schema = schemas.rewrite(
            _rename_parameters(schema, renames), lambda n, _: _rename_in_reference(n, renames)
        )
    except RecursionError:
        return tool, {}  # It is listed as an open object.
    for old, new in renames.items():
        about = schema["properties"][new]
        about["description"] = f"`{old}`: {about.get('description', '')}".removesuffix(": ")
    return {**tool, "inputSchema": schema}, {new: old for old, new in renames.items()}


def _legal_name(name: str, taken: Collection[str]) -> str:
    stem = "_".join(re.findall(r"[a-zA-Z0-9_.-]+", name.translate(_OPERATOR_WORDS)))
    legal, checksum = stem, 0
    while legal in taken or not _LEGAL_NAME.fullmatch(legal):
        checksum = zlib.crc32(name.encode(errors="replace") + b".", checksum)
        legal = f"{stem[: _MAX_PARAMETER_NAME - 5] or 'p'}_{checksum & 0xFFFF:04x}"
    return legal


def _rename_parameters(node: Any, renames: dict[str, str]) -> Any:
    if isinstance(node, list):
        return [
            renames.get(n, n) if isinstance(n, str) else _rename_parameters(n, renames)
            for n in node
        ]
    if not isinstance(node, dict):
        return node
    node = dict(node)
    for keyword in node.keys() & {"required", *_ABOUT_THE_SAME_OBJECT}:
        node[keyword] = _rename_parameters(node[keyword], renames)
    for keyword in node.keys() & {"properties", "dependentRequired", "dependentSchemas"}:
        node[keyword] = {
            renames.get(name, name): value
            if keyword == "properties"
            else _rename_parameters(value, renames)
            for name, value in node[keyword].items()
        }
    node.pop("propertyNames", None)  # It describes the old names.
    return node


def _rename_in_reference(node: Json, renames: dict[str, str]) -> Json:
    match schemas.pointer(node.get("$ref", "")):
        case ["properties", name, *_] if name in renames:
            steps = node["$ref"].split("/")
            node["$ref"] = "/".join([*steps[:2], renames[name], *steps[3:]])
    return node
