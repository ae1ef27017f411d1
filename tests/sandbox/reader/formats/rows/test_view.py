import base64
import json
import random
import re

import pytest

from sandbox.reader.digest.writer import complete
from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.rows.profile import Profile
from sandbox.reader.formats.rows.titles import Titles
from sandbox.reader.formats.rows.view import RowsView
from tests.sandbox.reader.formats.reading import column, shown


def table(make, count):
    return parse(json.dumps([make(n) for n in range(count)]))


def test_every_row_is_named_and_what_is_left_out_is_said():
    def issue(n):
        links = {f"link{k}": f"https://a.example/{k}/{n}/{'x' * 60}" for k in range(4)}
        return {"id": n, "title": f"Bug {n}", "state": "open", "body": f"Step {n} " * 90} | links

    text = shown(table(issue, 25))
    assert all(f"\n{n}|Bug {n}|Step {n} " in text for n in range(25))
    assert text.count("…") >= 25
    assert "state=open" in text
    assert "link3" in text.rpartition("\n")[2]


def test_some_rows_keep_their_order_and_the_gaps_add_up():
    text = shown(table(lambda n: {"name": f"team-{n}", "score": 9000 - n}, 5000), "team-3210")
    numbers = [int(n) for n in re.findall(r"team-(\d+)", text)]
    gaps = [int(n.replace(",", "")) for n in re.findall(r"… ([\d,]+) rows", text)]
    assert numbers == sorted(numbers)
    assert {0, 1, 2, 3210, 4999} <= set(numbers)
    assert len(numbers) + sum(gaps) == 5000


@pytest.mark.parametrize("count", [900, 110_000])
@pytest.mark.parametrize(("usual", "odd"), [("ok", "failed"), ("up", "down")])
def test_the_one_odd_row_is_found_however_many_there_are(count, usual, odd):
    document = table(lambda n: {"id": n, "status": odd if n == 777 else usual}, count)
    assert f"777|{odd}" in shown(document)


def test_a_rare_severity_in_an_inner_list_has_its_file_and_line():
    def report(n):
        severity, said = (2, "x is unknown") if n == 77 else (1, "Add a comma")
        notes = [{"rule": "style", "severity": severity, "message": said, "line": n + 3}]
        return {"filePath": f"src/f{n}.js", "messages": notes}

    assert "src/f77.js|80|x is unknown" in shown(table(report, 400))


def test_the_findings_inside_a_few_files_get_most_of_the_room():
    def report(n):
        notes = [{"rule": f"R{n}{k}", "severity": k % 2 + 1, "line": k} for k in range(7)]
        return {"filePath": f"f{n}.js", "messages": notes, "source": f"let x = {n}; " * 200}

    assert len(re.findall(r"\nf\d.js\|R\d\d\|", shown(table(report, 9)))) == 63


def test_any_rows_fit_their_room():
    rng = random.Random(0)
    values = [None, "", 1, 2.5, True, "a|b", "é" * 500, "one two " * 40, "failed"]
    for _ in range(150):
        names = rng.sample(["id", "name", "status", "a.b", "a.name", "path", "x" * 300], 3)
        rows = [{name: rng.choice(values) for name in names} for _ in range(rng.randrange(1, 60))]
        room = rng.randrange(3000)
        profile = Profile(rows.__getitem__, len(rows), 0)
        view = RowsView(profile, Titles(profile, None), rows.__getitem__)
        assert len(view.write("", room).encode()) <= room


def test_one_object_shows_its_values_and_a_blob_only_its_size():
    image = base64.b64encode(random.Random(0).randbytes(9000)).decode()
    document = parse(json.dumps({"kind": "png", "data": image, "remark": "Captured"}))
    assert document.format == "JSON"
    assert re.fullmatch(r"kind: png\ndata: .{,70}12,000.*\nremark: Captured", shown(document))


SHEET = [["Item", "Price"], *([f"Part {n}", n * 10] for n in range(1, 20))]


def test_a_list_of_cells_is_a_grid():
    cells = [
        {"address": f"{'AB'[x]}{y}", "value": value, "row": y, "column": x + 1, "locked": False}
        for y, row in enumerate(SHEET, 1)
        for x, value in enumerate(row)
    ]
    document = parse(text := json.dumps({"cells": cells, "has_more": True}))
    assert document.notices
    assert column(document, "row", "Item", "Price")[2] == (4, "Part 3", 30)
    reply = complete("r_1", len(text), text, document, 1, 10_000)
    assert "\n4|Part 3|30\n" in reply
    assert "locked=false" in reply


def test_a_google_sheet_is_a_grid_of_what_it_shows():
    def cell(value):
        if isinstance(value, str):
            return {"formattedValue": value}
        return {"formattedValue": f"${value}", "effectiveValue": {"numberValue": value}}

    area = {"startRow": 4, "rowData": [{"values": list(map(cell, row))} for row in SHEET]}
    text = json.dumps({"sheets": [{"properties": {"title": "Parts"}, "data": [area]}]})
    document = parse(text)
    reply = complete("r_1", len(text), text, document, 1, 10_000)
    assert "\n8|Part 3|$30\n" in reply
    assert "A5:B5 A6:A24" in reply
    assert column(document, "row", "Item", "Price")[2] == (8, "Part 3", 30)
    assert "8|Part 3|$30" in shown(document)


RUNS = [{"type": "text", "text": "Ship "}, {"type": "text", "text": "it"}]


@pytest.mark.parametrize(
    "rich",
    [
        [{"plain_text": "Ship ", "href": None}, {"plain_text": "it", "href": None}],
        {"type": "doc", "version": 1, "content": [{"type": "paragraph", "content": RUNS}]},
        [
            {
                "type": "rich_text",
                "block_id": "b",
                "elements": [{"type": "rich_text_section", "elements": RUNS}],
            }
        ],
    ],
    ids=["Notion", "Atlassian", "Slack"],
)
def test_rich_text_is_its_text(rich):
    assert column(table(lambda n: {"id": n, "body": rich}, 12), "body")[0] == "Ship it"


def atlassian(*nodes):
    return {"type": "doc", "version": 1, "content": [{"type": "paragraph", "content": nodes}]}


def slack(*nodes):
    section = {"type": "rich_text_section", "elements": nodes}
    return [{"type": "rich_text", "block_id": "b", "elements": [section]}]


def marked(mark, **attrs):
    return atlassian({"type": "text", "text": "it", "marks": [{"type": mark, "attrs": attrs}]})


@pytest.mark.parametrize(
    ("rich", "meaning"),
    [
        ([{"plain_text": "it", "annotations": {"strikethrough": True}}], "~~it~~"),
        ([{"plain_text": "it", "href": "https://a.example"}], "[it](https://a.example)"),
        ([{"plain_text": "it", "author": "Ana"}], "Ana"),
        (marked("strike"), "~~it~~"),
        (marked("link", href="https://a.example"), "[it](https://a.example)"),
        (marked("subsup", type="sup"), '"sup"'),
        (atlassian({"type": "date", "attrs": {"timestamp": "1700000000000"}}), "2023-11-14"),
        (atlassian({"type": "taskItem", "attrs": {"state": "DONE"}, "content": RUNS}), "[x] Ship"),
        (atlassian({"type": "taskItem", "attrs": {"state": "TODO"}, "content": RUNS}), "[ ] Ship"),
        (atlassian({"type": "panel", "attrs": {"panelType": "error"}, "content": RUNS}), "error"),
        (atlassian({"type": "novel", "attrs": {"size": 41}}), '"size":41'),
        (slack({"type": "text", "text": "it", "style": {"strike": True}}), "~~it~~"),
        (slack({"type": "link", "text": "it", "url": "https://a.example"}), "(https://a.example)"),
        (atlassian({"type": "novel", "content": RUNS}), "novel"),
        (atlassian({"type": "mention", "attrs": {"id": "u7", "text": ""}}), "u7"),
        (slack({"type": "broadcast", "range": "here"}), "here"),
    ],
)
def test_rich_text_keeps_its_meaning(rich, meaning):
    assert meaning in column(table(lambda n: {"id": n, "body": rich}, 12), "body")[0]


def test_a_list_that_has_a_table_is_not_previewed_too():
    people = [{"name": f"P{n}", "notes": [f"Note {n} " * 20]} for n in range(90)]
    links = [{"from": f"A{n}", "to": f"B{n}"} for n in range(90)]
    text = shown(parse(json.dumps({"people": people, "links": links})))
    assert "A0|B0" in text
    assert "{A0" not in text
