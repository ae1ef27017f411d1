import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.orders import ORDERS, rows_of
from tests.sandbox.reader.formats.reading import shown


def parse_json(value):
    return parse(json.dumps(value))


def test_nested_objects_are_dotted_and_lists_are_json():
    item = {"user": {"login": "ana", "org": {"id": 1}}, "tags": ["é", 2], "empty": {}}
    assert rows_of(parse_json([item, item]))[0] == {
        "user.login": "ana",
        "user.org.id": 1,
        "tags": '["é",2]',
        "empty": "{}",
    }


def test_a_number_keeps_its_spelling():
    (first, second) = rows_of(parse('[{"price": 12.50}, {"price": 1e3}]'))
    assert (first["price"], str(first["price"]), str(second["price"])) == (12.5, "12.50", "1e3")


def test_the_envelope_leads_with_totals_and_whole_cursors_and_is_searchable():
    cursor = "c" * 200
    document = parse_json({"ok": True, "items": ORDERS, "page": {"next": cursor}, "total": 812})
    lines = shown(document).split("\n")
    assert lines[:4] == ["ok: true", f"page.next: {cursor}", "total: 812", ".items (30 rows):"]
    assert [record.fields for record in document.loose] == [
        {"ok": True},
        {"next": cursor},
        {"total": 812},
    ]


def test_a_second_list_stays_searchable_item_by_item():
    notes = [{"note": f"remember thing {n}", "about": "x" * 20} for n in range(30)]
    document = parse_json({"notes": notes, "orders": ORDERS})
    assert rows_of(document) == ORDERS
    assert [record.fields for record in document.loose] == notes
    assert document.loose[7].title == "notes[7]"


def test_a_map_of_like_objects_has_a_row_for_each_key():
    packages = {f"lib-{n}": {"version": f"1.{n}", "dev": n > 2} for n in range(8)}
    document = parse_json({"name": "app", "packages": packages})
    assert rows_of(document)[3] == {"key": "lib-3", "version": "1.3", "dev": True}
    assert document.records[3].title == "lib-3"


def test_an_object_with_no_list_has_a_row_for_each_part():
    document = parse_json({"host": "db", "pool": {"size": 4}, "debug": False})
    assert rows_of(document) == [
        {"key": "host", "value": "db"},
        {"key": "pool", "value": '{"size":4}'},
        {"key": "debug", "value": False},
    ]


def test_rows_without_names_are_positional():
    assert rows_of(parse("[(1, 'a'), (2, None)]")) == [{"c1": 1, "c2": "a"}, {"c1": 2, "c2": None}]


def test_a_tree_has_a_row_for_each_node():
    leaf = {"name": "app.py", "type": "file"}
    tree = [{"name": "src", "type": "directory", "children": [leaf, leaf | {"name": "b.py"}]}, leaf]
    paths = [row["path"] for row in rows_of(parse_json(tree))]
    assert paths == ["src", "src/app.py", "src/b.py", "app.py"]


def test_a_base64_file_is_read_as_what_it_holds():
    content = base64.encodebytes(json.dumps(ORDERS).encode()).decode()
    document = parse_json({"sha": "abc123", "encoding": "base64", "content": content})
    assert rows_of(document) == ORDERS
    assert "sha: abc123" in shown(document)


@pytest.mark.parametrize(("depth", "is_json"), [(500, True), (501, False), (50_000, False)])
def test_json_is_read_to_a_depth_of_500(depth, is_json):
    assert (parse('{"a":' * depth + '"x"' + "}" * depth).format == "JSON") == is_json


def test_brackets_in_strings_are_not_depth():
    assert parse_json([{"a": "[" * 600}, {"a": "[" * 600}]).format == "JSON"


def test_python_reprs_are_read_and_never_run():
    row = (
        "{'at': datetime.datetime(2024, 1, 2, 3, 4), 'sum': Decimal('1.50'), 'p': Point(x=1), "
        """'s': "it's \\d" ' here', 'o': <Color.RED: 1>, 'run': exit(1, 2), 'no': 'None'}"""
    )
    assert rows_of(parse(f"[{row}, {row}]"))[0] == {
        "at": "2024-01-02 03:04:00",
        "sum": 1.5,
        "p.x": 1,
        "s": "it's \\d here",
        "o": "<Color.RED: 1>",
        "run": "exit(1, 2)",
        "no": "None",
    }


def test_yaml_is_typed_as_json_would_be_and_merges_anchors():
    text = "- &base\n  country: NO\n  code: 007\n  port: 80\n- <<: *base\n  port: '81'\n"
    assert rows_of(parse(text)) == [
        {"country": "NO", "code": "007", "port": 80},
        {"country": "NO", "code": "007", "port": "81"},
    ]


def test_yaml_aliases_cannot_multiply_without_bound():
    levels = (f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12))
    text = "l0: &l0 [lol]\n" + "".join(levels)
    document = parse(text)
    assert document.format == "YAML"
    assert len(document.whole_json()) < 20 * len(text)


def test_xml_attributes_children_and_text_are_columns():
    item = '<dep id="7" a=">"><tag>x</tag><tag>y</tag><version>1.10</version><n u="m">2</n></dep>'
    document = parse(f"<deps>{item}<dep id='8'/>{item}</deps>")
    first = {"id": 7, "a": ">", "tag": '["x","y"]', "version": "1.10", "n.u": "m", "n.text": 2}
    assert rows_of(document)[:2] == [first, {"id": 8}]
    assert [document.text[r.start : r.end] for r in document.records] == [
        item,
        "<dep id='8'/>",
        item,
    ]


def test_xml_that_declares_entities_is_not_expanded():
    document = parse('<!DOCTYPE a [<!ENTITY e "grown">]>\n<a><b>&e;</b><b>&e;</b></a>')
    assert document.format != "XML"
    assert "<b>&e;</b>" in document.text


@pytest.mark.parametrize(
    "text",
    [
        "".join(f'[2024-01-02 10:00:{n:02}] INFO sent {{"id": {n}}}\n' for n in range(50)),
        '# Usage\n\nSend:\n\n```json\n{"id": 1}\n```\n\n' + "Then wait for the answer.\n" * 30,
        "".join(f"def f{n}(a, b, c):\n    return g(a, b, c)\n" for n in range(30)),
        "Well, that was that, and we went home.\nIt rained, as it does, all the way.\n" * 20,
        "import os\nfrom a import b\n\n\ndef f():\n    return b\n\n\n__all__ = [\n"
        + "".join(f'    "name{n}",\n' for n in range(50))
        + "]\n",
        "".join(f"{n * 16:08x}: 7f45 4c46 0201  .ELF..\n" for n in range(50)),
    ],
    ids=["log", "Markdown", "source", "prose", "names", "hex dump"],
)
def test_other_text_is_not_taken_for_data(text):
    assert not hasattr(parse(text), "whole_json")


def test_the_small_fields_of_a_thing_beside_the_list_are_one_record():
    owner = {"name": "Ana", "email": "ana@example.com", "notes": ["x" * 900, "y" * 900]}
    document = parse_json({"owner": owner, "orders": ORDERS})
    assert (document.loose[0].title, document.loose[0].fields["email"]) == (
        "owner",
        "ana@example.com",
    )
    assert document.loose[0].fields["name"] == "Ana"


def test_a_lock_file_has_a_row_for_each_package():
    packages = (f'[[package]]\nname = "lib-{n}"\nversion = "1.{n}"\n\n' for n in range(5))
    text = f'# Generated.\nversion = 3\n\n{"".join(packages)}[metadata]\nhash = "abc"\n'
    document = parse(text)
    assert document.format == "TOML"
    assert rows_of(document)[4] == {"name": "lib-4", "version": "1.4"}
    loose = "".join(text[record.start : record.end] for record in document.loose)
    assert "version = 3" in loose
    assert 'hash = "abc"' in loose


def test_toml_with_arrays_of_several_names_has_a_table_for_each():
    document = parse("[[bin]]\nname = 'a'\n\n[[test]]\nname = 'b'\nharness = false\n\n" * 3)
    assert rows_of(document) == [{"name": "b", "harness": False}] * 3
    assert [list(t.rows()) for t in document.tables() if t.name == "bin"] == [[{"name": "a"}] * 3]


def test_manifests_with_no_leading_rule_are_yaml():
    manifest = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web-{}\nspec:\n  replicas: 1\n"
    rows = rows_of(parse("---\n".join(manifest.format(n) for n in range(20))))
    assert rows[19]["metadata.name"] == "web-19"


@pytest.mark.parametrize(("key", "count"), [("orderId", 4), ("RequestId", 4 * len(ORDERS))])
def test_values_in_a_row_are_pages_unless_each_is_a_thing(key, count):
    values = (json.dumps({key: n, "lines": ORDERS}, indent=1) for n in range(4))
    assert len(parse("\n".join(values)).records) == count


def test_a_stream_of_yaml_documents_may_have_keys_of_several_words():
    document = parse(
        "---\n".join(f"Net mass (g): {n}\nSold in: Oslo\nKind: pear\n" for n in range(9))
    )
    assert [record.fields["Net mass (g)"] for record in document.records] == [*range(9)]


@given(st.lists(st.sampled_from([", ", ", ", ", ", ",", ",\n  "]), min_size=9, max_size=140))
def test_each_object_is_a_row_at_its_own_place_whatever_stands_between(gaps):
    items = [{"n": n, "note": '}, {"n": 0}'} if n % 7 else {} for n in range(1, len(gaps) + 2)]
    text = "[" + "".join(json.dumps(i) + gap for i, gap in zip(items, [*gaps, "]"], strict=True))
    records = parse(text).records
    assert [record.fields for record in records] == items
    assert [json.loads(text[record.start : record.end]) for record in records] == items
