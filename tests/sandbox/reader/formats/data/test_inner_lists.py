import json
import random

import pytest
import yaml

from sandbox.reader.digest.writer import digest
from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.orders import rows_of
from tests.sandbox.reader.formats.reading import column, shown


def parse_json(value):
    return parse(json.dumps(value))


def tables(document):
    return {table.name: list(table.rows()) for table in document.tables() if not table.is_main}


def scan(targets=6):
    def finding(t, n):
        severity = "CRITICAL" if (t, n) == (4, 1) else "LOW"
        return {"id": f"ADV-{t}{n}", "severity": severity, "links": [f"https://example.com/{n}"]}

    return [
        {"target": f"image-{t}", "flaws": [finding(t, n) for n in range(3)]} for t in range(targets)
    ]


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump, repr])
def test_a_nested_list_is_one_table_across_its_parents(write):
    found = tables(parse(write(scan())))
    assert [row["_parent"] for row in found["flaws"]] == [n // 3 + 1 for n in range(18)]
    assert found["links"][-1] == {"_parent": 18, "value": "https://example.com/2"}


def test_a_severity_below_t_is_named_with_its_owner():
    (line,) = (line for line in shown(parse_json(scan())).split("\n") if "|CRITICAL" in line)
    assert line.startswith("image-4|ADV-41|")


def test_the_digest_names_every_table_and_its_holder():
    lists = {f"list{n}": [{f"a_rather_long_column_{c}": 1 for c in range(9)}] for n in range(9)}
    text = json.dumps([target | lists for target in scan()])
    written = digest("r_a", len(text), parse(text), 1, 4000)
    assert all(f"{name} (6 in t)" in written for name in lists)
    assert "links (18 in flaws)" in written


def test_one_xml_child_is_a_list_of_one():
    note = '<note line="1"/>'
    files = (f'<file name="f{n}.js">{note * (n % 2 + 1)}</file>' for n in range(10))
    notes = tables(parse(f"<report>{''.join(files)}</report>"))["note"]
    assert (len(notes), notes[0]) == (15, {"_parent": 1, "line": 1})


def test_findings_are_t_though_the_metadata_is_larger():
    rules = [{"id": f"R{n}", "help": "Words of advice. " * 9, "level": "error"} for n in range(40)]
    results = [{"rule": "R1", "level": "note"}, {"rule": "R2", "level": "note"}]
    document = parse_json({"runs": [{"tool": {"rules": rules}, "results": results}]})
    assert rows_of(document) == results
    assert len(tables(document)["rules"]) == 40
    assert "Table rules" not in shown(document)


def test_a_tree_keeps_all_its_roots():
    leaves = [{"name": f"{n}.py", "type": "file"} for n in range(50)]
    roots = [{"name": "a.md", "type": "file"}, {"name": "src", "type": "dir", "children": leaves}]
    assert column(parse_json(roots), "path")[:3] == ["a.md", "src", "src/0.py"]


def test_a_plan_names_what_it_destroys():
    actions = {3: ["delete"], 8: ["delete", "create"]}
    planned = [
        {"address": f"db.main[{n}]", "change": {"actions": actions.get(n, ["no-op"])}}
        for n in range(30)
    ]
    assert "db.main[8]|[delete,create]" in shown(parse_json({"changes": planned}), room=400)


@pytest.mark.parametrize("indent", [None, 1])
def test_long_runs_of_plain_items_are_read_as_the_standard_library_reads_them(indent):
    pick = random.Random(1)
    plain = [0, -7, 12.5, None, True, [], [1, 2], [[3], 4]]
    items = [pick.choice(plain if n % 90 else ["a, b", 1e30, {"k": 1}]) for n in range(3000)]
    text = json.dumps(items, indent=indent)
    assert [json.loads(text[r.start : r.end]) for r in parse(text).records] == items
    assert parse(text[:-40]).doubts


def test_positions_past_what_sql_holds_share_one_column():
    (row, *_) = rows_of(parse_json([list(range(1000))] * 12))
    assert (row["c980"], json.loads(row["rest"])) == (979, list(range(980, 1000)))


def test_yaml_merges_take_every_key_once_and_own_keys_win():
    jobs = "".join(f"  - <<: [*base, *more]\n    name: job{n}\n    retries: 9\n" for n in range(9))
    text = f"base: &base\n  retries: 1\n  os: linux\nmore: &more\n  os: mac\njobs:\n{jobs}"
    assert rows_of(parse(text)) == yaml.safe_load(text)["jobs"]


def test_an_xml_child_that_never_repeats_is_a_table_and_still_columns_of_t():
    files = (f'<file name="f{n}.js"><note line="{n}"/></file>' for n in range(10))
    document = parse(f"<report>{''.join(files)}</report>")
    assert tables(document)["note"][3] == {"_parent": 4, "line": 3}
    assert column(document, "note.line") == list(range(10))


def test_a_tree_with_one_root_counts_it():
    mounts = [{"target": f"/mnt/{n}", "type": "tmpfs"} for n in range(20)]
    document = parse_json({"mounts": [{"target": "/", "type": "ext4", "children": mounts}]})
    assert column(document, "type") == ["ext4"] + ["tmpfs"] * 20


def test_a_failing_finding_has_its_place():
    found = [
        {"code": f"W{n}", "severity": "error" if n == 5 else "hint", "file": "a.py", "line": 40 - n}
        for n in range(30)
    ]
    assert "W5|error|a.py|35" in shown(parse_json(found), room=400)


def test_aliases_that_are_not_expanded_raise_a_doubt():
    base = "".join(f"  k{n}: {n}\n" for n in range(500))
    merges = "".join(f"m{n}:\n  <<: *base\n" for n in range(40))
    (doubt,) = parse(f"base: &base\n{base}{merges}").doubts
    assert "aliases" in doubt
