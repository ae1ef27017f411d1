"""Every listed schema is valid under JSON Schema 2020-12, and has legal parameter names."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from jsonschema_specifications import REGISTRY

from gateway.catalog.arguments import why_invalid
from tests.gateway.catalog.samples import catalog, listed

TEXT = {"type": "string"}
KEYWORDS = sorted(
    {word for uri in REGISTRY for word in REGISTRY.contents(uri).get("properties", ())}
)
scalars = st.sampled_from([None, True, False, -1, 0, 1.5, "", "a", "#a", "array", "object"])
nodes = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*KEYWORDS, "a[b]"]), inner, min_size=1, max_size=4)
    ),
    max_leaves=12,
)


def built(schema, mode="full"):
    return catalog({"up": [{"name": "t", "inputSchema": schema}]}, mode)


def shown(schema, mode="full"):
    return listed(built(schema, mode))["up__t"]["inputSchema"]


@pytest.mark.parametrize("mode", ["full", "compact"])
@settings(max_examples=100)
@given(st.dictionaries(st.sampled_from(KEYWORDS), nodes, min_size=3, max_size=8))
def test_whatever_a_schema_holds_it_is_listed_valid(mode, node):
    for schema in (node, {"type": "object", "properties": {"a[b]": node}}):
        Draft202012Validator.check_schema(shown(schema, mode), format_checker=None)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"maximum": 9, "exclusiveMaximum": False}, {"maximum": 9}),
        ({"items": [TEXT], "additionalItems": False}, {"prefixItems": [TEXT], "items": False}),
        (
            {"dependencies": {"a": ["b"], "c": {"required": ["d"]}}},
            {"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"c": {"required": ["d"]}}},
        ),
        ({"id": "#page", "required": True}, {"$anchor": "page"}),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "maxLength": "9"}, {}),
    ],
)
def test_older_drafts_keep_their_meaning(old, new):
    assert shown({"type": "object", "properties": {"p": old}})["properties"]["p"] == new


@pytest.mark.parametrize("mode", ["full", "compact"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_names_are_mapped_and_back(mode, wrapped):
    names = [
        "filter[name]",
        "filter_name",
        "$top",
        "sent<",
        "sent>",
        "名前",
        "",
        "x" * 70,
        "x" * 71,
    ]
    schema = {"type": "object", "properties": dict.fromkeys(names, TEXT), "required": names}
    schema = {"$ref": "#/$defs/all", "$defs": {"all": schema}} if wrapped else schema
    legal = shown(schema, mode)["required"]
    assert legal == list(shown(schema, mode)["properties"])
    assert legal[1:5] == ["filter_name", "top", "sent_lt", "sent_gt"]
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in legal)
    entry = built(schema).entry("up__t")
    for spelling in (legal, names):
        arguments = dict(zip(spelling, names, strict=True))
        assert why_invalid(entry, arguments) is None
        assert entry.upstream_arguments(arguments) == {name: name for name in names}


def test_a_reference_follows_a_renamed_parameter():
    properties = {"a/b": TEXT, "c": {"$ref": "#/properties/a~1b"}}
    assert shown({"type": "object", "properties": properties})["properties"] == {
        "a_b": {**TEXT, "description": "`a/b`"},
        "c": {"$ref": "#/properties/a_b"},
    }
