"""The policy file's JSON Schema, for editors, derived from the model."""

from collections.abc import Mapping
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from policies.base.json_values import Json
from policies.file.model import Policy
from policies.file.validation import keys_of

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}
# Validation reads an unquoted port or switch as text.
_TEXT = {"type": ["string", "integer", "boolean"]}


def policy_schema() -> Json:
    """The JSON Schema of the whole file."""
    about = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "ctx-gateway policy"}
    return about | _schema(Policy)


def _schema(kind: Any) -> Json:
    origin, options = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return {"anyOf": list(map(_schema, options))}
    if origin is Literal:
        return {"enum": list(options)}
    if origin is tuple:
        return {"type": "array", "items": _TEXT}
    if origin is Mapping:
        values = _TEXT if options[1] is str else _schema(options[1])
        return {"type": "object", "additionalProperties": values}
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    properties = {}
    for key in keys_of(kind):
        properties[key.name] = entry = {"description": key.help, **_schema(key.kind)}
        if key.minimum is not None:
            entry["minimum"] = key.minimum
        if type(default := kind._field_defaults[key.name]) in _SCALARS:
            entry["default"] = default
    return {"type": "object", "properties": properties, "additionalProperties": False}
