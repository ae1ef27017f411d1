import json
import socket

import pytest

from gateway.catalog.arguments import why_invalid
from gateway.catalog.entries import UpstreamTool
from tests.gateway.catalog.samples import tool


def check(schema, **arguments):
    return why_invalid(UpstreamTool("t", "up", {"name": "t", "inputSchema": schema}), arguments)


def with_parameter(definition, **rest):
    return {**tool("t", a=definition)["inputSchema"], **rest}


def test_a_refusal_shows_the_whole_definition_with_what_it_refers_to():
    point = {"type": "object", "properties": {"x": {"type": "number"}}}
    a = {"$ref": "#/$defs/point", "description": "Where. At length."}
    lines = check(with_parameter(a, **{"$defs": {"point": point, "other": {}}}), a={"x": "1"})
    _, fault, definition, *_ = lines.splitlines()
    assert fault.startswith("a.x: '1'")
    assert "'number'" in fault
    assert json.loads(definition.removeprefix("a: ")) == {**a, "$defs": {"point": point}}


def test_a_misspelt_parameter_is_corrected():
    schema = tool("t", required=["number"], number="integer")["inputSchema"]
    text = check({**schema, "additionalProperties": False}, numbr=1)
    assert 'number: {"type":"integer"}' in text.splitlines()
    [correction] = [line for line in text.splitlines() if "numbr" in line]
    assert '"number"' in correction


def test_a_refusal_does_not_echo_a_large_value():
    assert len(check(with_parameter({"type": "integer"}), a="x" * 100_000)) < 400


def test_a_pattern_is_checked_in_javascript_syntax():
    schema = with_parameter({"pattern": r"^(?<word>\p{L}+)$"})
    assert check(schema, a="été") is None
    assert "\na: '1'" in check(schema, a="1")


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        (with_parameter({"type": "int"}), {"a": 1}),
        (with_parameter({"type": "integer", "minimum": "1"}), {"a": 1}),
        (with_parameter({"type": "string", "default": "x"}, required=["a"]), {}),
        (with_parameter({"type": "string"}, required=["ghost"]), {}),
        (with_parameter({"type": "string", "nullable": True}), {"a": None}),
        (with_parameter({"type": "string", "enum": ["x"], "default": None}), {"a": None}),
        (with_parameter({"oneOf": [{"type": "object"}, {"type": "object"}]}), {"a": {}}),
        (with_parameter({"minimum": 0, "exclusiveMinimum": True}), {"a": 0.5}),
        (with_parameter({"multipleOf": 0.01}), {"a": 0.07}),
        (with_parameter({"format": "uuid"}), {"a": "short"}),
        (with_parameter({"pattern": "("}), {"a": "x"}),
        (with_parameter({"pattern": "^(a|aa)+$"}), {"a": "a" * 80 + "!"}),
        (with_parameter({"$ref": "#/$defs/gone"}), {"a": 1}),
        ({"$ref": "#"}, {}),
        ({"type": "string"}, {}),
        (None, {"a": 1}),
    ],
)
def test_a_sloppy_schema_blocks_nothing(schema, arguments):
    assert check(schema, **arguments) is None


def test_a_remote_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        reference = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        assert check(with_parameter({"$ref": reference}), a=1) is None
        with pytest.raises(BlockingIOError):
            server.accept()
