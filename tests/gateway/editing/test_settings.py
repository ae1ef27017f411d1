"""Splices change the data asked for, and no other text."""

import copy
import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.editing.settings import SettingsError, SettingsFile, value_at
from policies.base.errors import UserError

JSONC = """\
// top
{
\t"theme": "a // not a comment", /* beside */
\t"servers": {
\t\t// above
\t\t"one": { "command": "x", "args": ["a", "b"] }, // after
\t\t"empty": {},
\t\t"two": {
\t\t\t"args": [],
\t\t},
\t},
\t"last": [1, 2] // end
}
"""
JSON5 = (
    "// top\n{\n  mcp: { servers: { one: { command: 'it\\'s \"x\"' } } }, // after\n  n: [1],\n}\n"
)
TOML = '''\
# top
model = "a # not a comment"
dotted.key = 1
text = """
[not.a.header]
"""

[servers.one]
command = 'x'
args = [
  "a",
  "b]",
]

# above
[servers."t.w=o".env]
A = "1"

[[hooks]]
event = "Stop"

[[hooks]]
event = "Start"

[inline]
table = { a = { b = 1 }, c = [] }
# end
'''
YAML = """\
# top
model: "a # not a comment"
text: |
  kept: as it is
servers:
    one:
        command: x
        args: [a, b]
    empty: {}
    nothing:
# above
plugins:
  enabled:
  - a
  - b
# end
"""
SAMPLES = {
    "a.json": JSONC,
    "compact.json": '{"a":{"b":[1,{"c":2}],"d":{}}}',
    "blank.json": "// top\n",
    "openclaw.json": JSON5,
    "a.toml": TOML,
    "blank.toml": "# top",
    "a.yaml": YAML,
    "blank.yaml": "# top",
}

words = st.text("ab \"'\\#/:,={[-é\n", max_size=5)
names = st.text('ab "#.=é', min_size=1, max_size=3)
values = st.recursive(
    words | st.booleans() | st.integers(-9, 9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=4,
)


def opened(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return SettingsFile(folder / name, json5=name == "openclaw.json")


def tables_and_lists(data, place=()):
    """Those that an installer may edit: none lies inside a list."""
    if isinstance(data, dict | list):
        yield place
    if isinstance(data, dict):
        for key, value in data.items():
            yield from tables_and_lists(value, (*place, key))


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=40)
@given(data=st.data())
def test_any_run_of_edits_gives_the_intended_data(tmp_path_factory, name, data):
    file = opened(tmp_path_factory.mktemp("edit"), name, SAMPLES[name])
    model = copy.deepcopy(file.get())
    for _ in range(4):
        place = data.draw(st.sampled_from(list(tables_and_lists(model))))
        node = value_at(model, place)
        keys = list(range(len(node))) if isinstance(node, list) else list(node)
        keys = [key for key in keys if node[key] is not None]
        if keys and data.draw(st.booleans()):
            key = data.draw(st.sampled_from(keys))
            file.drop((*place, key))
            del node[key]
        elif isinstance(node, list):
            item = data.draw(st.fixed_dictionaries({"k": words}))
            file.put((*place, len(node)), item)
            node.append(item)
        else:
            key = data.draw(names | st.sampled_from(keys) if keys else names)
            file.put((*place, key), value := data.draw(values))
            node[key] = copy.deepcopy(value)
        assert file.parse(file.text) == model
    assert ("top" in file.text) == ("top" in SAMPLES[name])


@pytest.mark.parametrize("name", ["a.json", "openclaw.json", "a.toml", "a.yaml"])
def test_adding_then_removing_leaves_the_same_bytes(tmp_path, name):
    file = opened(tmp_path, name, SAMPLES[name])
    file.put(("servers", "new"), {"command": "y", "args": ["z"], "env": {"A": "b"}})
    assert file.get(("servers", "new", "env")) == {"A": "b"}
    file.drop(("servers", "new"), prune=True)
    assert file.encoded() == SAMPLES[name].encode()


@pytest.mark.parametrize("name", ["a.json", "a.toml", "a.yaml"])
def test_removing_a_server_keeps_every_comment(tmp_path, name):
    file = opened(tmp_path, name, SAMPLES[name])
    file.drop(("servers", "one"))
    comments = r"(?:#|//|/\*) \w+"
    assert re.findall(comments, file.text) == re.findall(comments, SAMPLES[name])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "model = 1\n",
        "[servers.a]\nc = 1\n\n# about p\n[p]\nx = 1\n",
        "[servers.a]\nc = 1\n[p]\nx = 1\n\n[servers.b]\nc = 2\n",
        "servers = { a = { c = 1 } }\n",
        "servers.a.c = 1\nz = 2\n",
    ],
)
def test_a_toml_server_comes_and_goes_however_its_table_is_written(tmp_path, text):
    file = opened(tmp_path, "a.toml", text)
    file.put(("servers", "new"), {"command": "y", "env": {"A": "b"}})
    assert ("# about p\n[p]" in file.text) == ("about" in text)
    file.drop(("servers", "new"), prune=True)
    assert file.text == text


def test_a_repeated_comment_outlives_the_toml_table_above_it(tmp_path):
    file = opened(tmp_path, "a.toml", "# --\n[a]\nx = 1\n\n[b]\ny = 1\n\n# --\n[c]\n")
    file.drop(("b",))
    assert file.text == "# --\n[a]\nx = 1\n\n# --\n[c]\n"


def test_additions_follow_the_indentation_of_the_file(tmp_path):
    file = opened(tmp_path, "a.json", json.dumps({"a": {"b": 1}}, indent=4))
    file.put(("a", "c"), {"d": [1]})
    assert file.text == json.dumps({"a": {"b": 1, "c": {"d": [1]}}}, indent=4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encoding_and_line_ends_survive(tmp_path, encoding, newline):
    file = opened(tmp_path, "a.toml", f"# café{newline}a = 1{newline}".encode(encoding))
    file.put(("b",), "é")
    assert file.encoded() == '# café\na = 1\nb = "é"\n'.replace("\n", newline).encode(encoding)


@pytest.mark.parametrize(
    ("name", "text"), [("a.json", '{\n"a": }'), ("a.toml", "\na = = 1"), ("a.yaml", "a: 1\n b: 2")]
)
def test_a_file_that_does_not_parse_is_named_with_the_line(tmp_path, name, text):
    with pytest.raises(SettingsError, match=rf"{name}.*line 2"):
        opened(tmp_path, name, text).put(("b",), 1)


def test_an_unclosed_quote_is_not_taken_for_an_empty_file(tmp_path):
    with pytest.raises(SettingsError, match=r"a\.json"):
        opened(tmp_path, "a.json", '// note\n"').get()


def test_an_edit_that_would_change_other_data_is_refused(tmp_path):
    text = "servers: &shared\n  a: 1\nothers: *shared\n"
    file = opened(tmp_path, "a.yaml", text)
    with pytest.raises(SettingsError, match=r"servers\.b"):
        file.put(("servers", "b"), 2)
    assert yaml.safe_load(file.text) == yaml.safe_load(text)


def test_a_value_of_the_wrong_kind_is_not_overwritten(tmp_path):
    with pytest.raises(SettingsError, match=r"a\.json: servers"):
        opened(tmp_path, "a.json", '{"servers": [1]}').put(("servers", "a"), 1)


def test_a_comma_in_an_empty_object_stops_only_an_edit_there(tmp_path):
    (path := tmp_path / "a.json").write_text('{"servers": {,}, "more": [,]}', encoding="utf-8")
    file = SettingsFile(path)
    file.put(("other",), 1)
    assert file.get() == {"servers": {}, "more": [], "other": 1}
    with pytest.raises(UserError, match=r"servers\.new"):
        file.put(("servers", "new"), 1)
