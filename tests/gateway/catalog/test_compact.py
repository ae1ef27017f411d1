import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator, Draft202012Validator, validators

from gateway.catalog import schemas
from gateway.catalog.arguments import why_invalid
from gateway.catalog.listing import signatures
from gateway.catalog.schemas import definition_bytes
from tests.gateway.catalog.samples import catalog, listed, tool

# Parameters named like keywords, to catch a walk that goes by name.
names = st.sampled_from(["a", "title", "description", "default"])
scalars = st.sampled_from([None, True, 0, 1, 2**53, "", "x"])
values = st.recursive(
    scalars, lambda v: st.lists(v, max_size=2) | st.dictionaries(names, v), max_leaves=3
)
types = st.sampled_from(["string", "integer", "null", "object", "array", "boolean"])
noise = {"title": st.just("Some Title"), "description": st.just("The a."), "default": scalars}
leaves = st.one_of(
    st.fixed_dictionaries({"type": types}, optional={**noise, "maximum": st.just(2**53 - 1)}),
    st.fixed_dictionaries({"enum": st.lists(values, min_size=1, max_size=2)}, optional=noise),
    st.sampled_from([{"$ref": "#/$defs/tree"}, {"$ref": "#/$defs/tree", "type": "string"}, {}]),
)


def objects(inner):
    optional = {
        "type": st.just("object"),
        "required": st.lists(names, max_size=1),
        "additionalProperties": st.booleans() | inner,
    }
    properties = st.dictionaries(names, inner, max_size=3)
    return st.fixed_dictionaries({"properties": properties}, optional=optional)


def unions(inner):
    keywords = st.sampled_from(["anyOf", "oneOf", "allOf"])
    return st.dictionaries(
        keywords, st.lists(inner, min_size=1, max_size=2), min_size=1, max_size=1
    )


parameters = st.recursive(
    leaves,
    lambda inner: st.one_of(
        objects(inner),
        unions(inner),
        inner.map(lambda schema: {"anyOf": [schema, {"type": "null"}], "default": None}),
        inner.map(lambda schema: {"not": schema}),
        inner.map(lambda schema: {"type": "array", "items": schema}),
    ),
    max_leaves=4,
)
DEFINITIONS = {
    "tree": {"type": ["object", "null"], "properties": {"a": {"$ref": "#/$defs/tree"}}},
    "unused": {"type": "string"},
}


def compacted(definition, mode="compact"):
    return listed(catalog({"up": [definition]}, mode, up={"prefix": ""}))[definition["name"]]


def compact_schema(schema, mode="compact"):
    return compacted({"name": "t", "inputSchema": schema}, mode)["inputSchema"]


def accepts(schema, arguments):
    return validators.validator_for(schema, Draft202012Validator)(schema).is_valid(arguments)


@settings(max_examples=150)
@given(
    objects(parameters) | unions(objects(parameters)),
    st.sampled_from([Draft7Validator, Draft202012Validator]),
    st.lists(st.dictionaries(names, values, max_size=3), min_size=5, max_size=5),
)
def test_the_compact_schema_accepts_whatever_the_original_does(schema, dialect, calls):
    original = {"$schema": dialect.META_SCHEMA["$schema"], "$defs": DEFINITIONS, **schema}
    untouched = copy.deepcopy(original)
    compact = compact_schema(original)
    assert original == untouched
    Draft202012Validator.check_schema(compact)
    exact = "properties" in schema and str(2**53 - 1) not in str(schema)
    for arguments in calls:
        before, after = accepts(original, arguments), accepts(compact, arguments)
        assert after == before if exact else after >= before


def test_noise_goes_and_a_parameter_named_title_stays():
    optional = {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None, "title": "Title"}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$defs": DEFINITIONS,
        "title": "createArguments",
        "type": "object",
        "properties": {"title": optional, "tree": {"$ref": "#/$defs/tree"}},
        "required": ["title"],
        "additionalProperties": False,
    }
    assert compact_schema(schema) == {
        "type": "object",
        "properties": {"title": {"type": ["string", "null"]}, "tree": {"$ref": "#/$defs/tree"}},
        "required": ["title"],
        "additionalProperties": False,
        "$defs": {"tree": DEFINITIONS["tree"]},
    }


def test_a_reference_into_the_layout_still_resolves():
    first = {"anyOf": [{"type": "string"}, {"type": "null"}]}
    schema = tool("t", a=first, b={"$ref": "#/properties/a/anyOf/0"})["inputSchema"]
    compact = compact_schema(schema)
    assert schemas.resolve(compact, compact["properties"]["b"]["$ref"]) == {"type": "string"}


def test_a_bound_under_not_is_kept():
    schema = tool("t", a={"not": {"type": "integer", "maximum": 2**53 - 1}})["inputSchema"]
    assert accepts(compact_schema(schema), {"a": 2**53})


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("repo", "Repository name", None),
        ("issue_key", "The issue key (e.g. 'AB-1')", "e.g. 'AB-1'"),
        ("timeout", "Timeout in milliseconds", "Timeout in milliseconds"),
        ("since", "Start of the window. Very handy. ISO 8601.", "Start of the window. ISO 8601."),
        ("kind", "The kind. Valid values:\n- bug\n- task", "Valid values: - bug - task"),
        ("force", "Force. This cannot be undone.", "This cannot be undone."),
        ("city", "都市の名前", "都市の名前"),
    ],
)
def test_a_parameter_keeps_what_its_name_does_not_say(name, before, after):
    definition = tool("t", **{name: {"type": "string", "description": before}})
    assert compacted(definition)["inputSchema"]["properties"][name].get("description") == after


def test_a_tool_keeps_its_purpose_its_warnings_and_its_documented_arguments():
    docstring = """Empty a queue of all
    its jobs. It is a powerful and flexible tool. Purged jobs are lost permanently.

    Args:
        queue (str): The queue.
        age: Only jobs older than this,
            in seconds.

    Returns:
        A count.
    """
    compact = compacted(tool("purge", docstring, read_only=False, queue="string", age="integer"))
    assert (
        compact["description"] == "Empty a queue of all its jobs. Purged jobs are lost permanently."
    )
    assert compact["inputSchema"]["properties"] == {
        "queue": {"type": "string"},
        "age": {"type": "integer", "description": "Only jobs older than this, in seconds."},
    }
    assert compact["annotations"] == {"readOnlyHint": False}


def test_a_wordy_tool_loses_plain_prose_on_optional_parameters_only():
    def described(text):
        return {"type": "string", "description": text}

    prose = "Whichever flavour the operator happens to prefer for this particular occasion"
    optional = {f"option{n}": described(prose) for n in range(8)}
    definition = tool(
        "t", required=["head"], head=described(prose), wait=described("In seconds"), **optional
    )
    compact = compacted(definition)
    properties = compact["inputSchema"]["properties"]
    assert definition_bytes(compact) <= 0.75 * definition_bytes(definition)
    assert (properties["head"], properties["wait"]) == (described(prose), described("In seconds"))


@pytest.mark.parametrize(
    ("broken", "mended"),
    [
        (None, {}),
        ({"properties": {"a": {"type": "array"}}}, {"a": {"type": "array", "items": {}}}),
        ({"properties": {"a": {"type": "int", "required": True}, "b": True}}, {"a": {}, "b": {}}),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, {"a": {}}),
        ({"properties": None, "required": None}, {}),
    ],
)
def test_a_schema_that_would_break_a_client_is_repaired_in_every_mode(broken, mended):
    for mode in ("full", "compact"):
        assert compact_schema(broken, mode) == {"type": "object", "properties": mended}


def test_a_union_at_the_root_becomes_one_object():
    by_id = tool("t", required=["id"], id="integer")["inputSchema"]
    by_url = tool("t", required=["url"], url="string")["inputSchema"]
    branches = [{**branch, "additionalProperties": False} for branch in (by_id, by_url)]
    assert compact_schema({"oneOf": branches}) == {
        "type": "object",
        "description": "Give either (id) or (url).",
        "properties": {"id": {"type": "integer"}, "url": {"type": "string"}},
    }


def test_full_mode_keeps_a_union_on_a_root_object():
    schema = {"type": "object", "properties": {"a": {}}, "allOf": [{"required": ["a"]}]}
    assert compact_schema(schema, "full") == schema
    assert compact_schema(schema) == {"type": "object", "properties": {"a": {}}, "required": ["a"]}


keywords = st.sampled_from(
    ["type", "properties", "items", "anyOf", "oneOf", "allOf", "$ref", "$defs", "required", "enum",
     "description", "title", "default", "examples", "const", "format", "a"]
)  # fmt: skip
garbage = st.recursive(
    scalars | types | st.sampled_from(["#", "#/$defs/a", "#/properties/a", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keywords, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=150)
@given(garbage, garbage)
def test_no_definition_breaks_listing_search_or_the_check(schema, other):
    odd = dict.fromkeys(["description", "annotations", "title", "outputSchema"], other)
    tools = [{"name": "t", "inputSchema": schema, **odd}, tool("u", a=schema), other]
    built = catalog({"up": [*tools, tool("v", a=schema, b="string") | odd]})
    for name in ("up__t", "up__u"):
        assert listed(built)[name]["inputSchema"]["type"] == "object"
        assert signatures(built.finder.find(name)).startswith(f"{name}(")
        # Whether this call is refused depends on the schema, but checking it never raises.
        why_invalid(built.entry(name), {"a": 1})
    assert '\nb: {"type":"string"}' in why_invalid(built.entry("up__v"), {"b": 1})


def test_a_schema_too_deep_to_walk_is_listed_open():
    schema = {}
    for _ in range(400):
        schema = {"type": "object", "properties": {"a": schema}}
    built = catalog({"up": [{"name": "t", "inputSchema": schema}]})
    assert listed(built)["up__t"]["inputSchema"] == {"type": "object", "properties": {}}
    assert built.sizes["up"][0] > built.sizes["up"][1]
