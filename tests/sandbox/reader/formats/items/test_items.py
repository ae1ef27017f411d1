"""Lists in layouts that servers invent, on made-up items."""

import json
from itertools import accumulate

import pytest

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.model import ReadingHints
from tests.sandbox.reader.formats.reading import column, doubted_numbers

COUNT = 9
PAGE = "It is so.\n\n## More\n\n1. One\n2. Two\n\n```js\nlet a = {\n  size: 1,\n}\n```"
LAYOUTS = {
    "stanzas": ("Name: {name}\nStatus: {status}\nSize: {n}", "\n\n"),
    "numbered": ("{n}. {name}\n   Status: {status}\n   URL: https://example.com/{n}", "\n\n"),
    "bullets": ("- **{name}** (ID: `{n}`)\n  Status: {status}", "\n"),
    "headings": ("## {name}\n\n**Status**: {status}\n**URL**: https://example.com/{n}", "\n\n"),
    "pages": ("Title: {name}\nStatus: {status}\nContent: {page}", "\n\n"),
    "separated": ("[a{n}] {name}\nOwner: Ann | Status: {status} | +4 -2", "\n---\n"),
    "captions": ("--- Result {n} (score: 0.{n}, status: {status}) ---\n{name}\n{page}", "\n\n"),
    "symbols": ("✅ {name}\n   📅 Day: {n}\n   🏷 Status: {status}", "\n\n"),
    "tags": ('<doc id="{n}" status="{status}">\n{name} & co\n\n{page}\n</doc>', "\n"),
    "unmarked titles": ("{name}\nStatus: {status}\nSize: {n}", "\n"),
    "lines": ("• {name} (ID: {n}, Status: {status})", "\n"),
    "cells": ("ID: {n} | Name: {name} | Status: {status}", "\n"),
    "sqlite3 -line": ("    id = {n}\n  name = {name}\nstatus = {status}\n  note = ", "\n\n"),
    "values in lines": ('Row {n}: {{"name": "{name}", "status": "{status}"}}', "\n"),
}
FRAMES = {
    "bare": ("", ""),
    "counted": (f"Found {COUNT} things:\n\n", ""),
    "paged": (f"# Things\n\nShowing {COUNT} of 400\n\n", "\n\nNext cursor: zzz"),
    "totalled": ("", f"\n\nTotal: {COUNT} items"),
}
STATUSES = ["open" if n % 3 else "closed" for n in range(1, COUNT + 1)]


def written(template):
    return [
        template.format(n=n, name=f"Thing q{n}q", status=status, page=PAGE)
        for n, status in enumerate(STATUSES, 1)
    ]


def parse_blocks(blocks):
    borders = tuple(accumulate(len(block) + 1 for block in blocks[:-1]))
    return parse("\n".join(blocks), ReadingHints(borders=borders))


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_item_is_a_row_and_nothing_else_is(layout, frame):
    (template, between), (header, footer) = LAYOUTS[layout], FRAMES[frame]
    document = parse(header + between.join(written(template)) + footer)
    rows = [{name.lower(): v for name, v in record.fields.items()} for record in document.records]
    assert [row["status"] for row in rows] == STATUSES
    assert all(f"q{n}q" in str(row) for n, row in enumerate(rows, 1))
    assert not any(word in str(rows) for word in ("Found", "zzz", "Total"))
    assert not document.doubts


@pytest.mark.parametrize("template", ["{name}\n{page}", "{name} is {status}"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_content_blocks_are_borders(template, line_end):
    blocks = [block.replace("\n", line_end) for block in written(template)]
    document = parse_blocks(["Here is what I found:", *blocks, "Ask again for more."])
    assert len(document.records) == COUNT


@pytest.mark.parametrize("indent", [None, 2])
def test_a_value_in_each_content_block_is_json(indent):
    blocks = [json.dumps({"id": n, "tags": ["a"]}, indent=indent) for n in range(COUNT)]
    document = parse_blocks(["The things:", *blocks])
    assert (document.format[:4], column(document, "id")) == ("JSON", [*range(COUNT)])


def test_a_count_that_disagrees_is_a_doubt():
    text = "Found 12 things:\n\n" + "\n\n".join(written(LAYOUTS["stanzas"][0]))
    assert doubted_numbers(parse(text)) == [[12, COUNT]]


def test_blocks_of_text_are_doubted_as_the_items_that_a_header_counts():
    assert parse("Found 40 notes\n\n# One\n\nTea.\n\n## Two\n\nMore **tea**.\n").doubts


def test_values_are_typed_and_a_rare_label_is_a_column():
    stanza = "Package: p{0}\nSize: {0}\nSerial: 00{0}\nVersion: 1.{0}0\n{1}\n"
    document = parse("".join(stanza.format(n, "Held: yes\n" * (n == 2)) for n in range(9)))
    expected = {"Package": "p2", "Size": 2, "Serial": "002", "Version": "1.20", "Held": "yes"}
    assert document.records[2].fields == expected


def test_a_body_keeps_its_paragraphs():
    document = parse("\n\n".join(written(LAYOUTS["pages"][0])))
    assert set(column(document, "Content")) == {PAGE}


def test_tags_are_named_by_what_they_hold():
    lines = (f"{n}. [GET] https://a.example/{n} => [{200 + n}] OK\n" for n in range(3, 12))
    assert column(parse("".join(lines)), "n", "method", "status")[0] == (3, "GET", 203)


def test_the_titles_of_groups_are_a_column():
    items = written(LAYOUTS["bullets"][0])
    text = "\n".join(["## Mine (4)", *items[:4], "", "## Yours (5)", *items[4:]])
    document = parse(text)
    assert column(document, "section") == ["Mine (4)"] * 4 + ["Yours (5)"] * 5
    assert not document.doubts


@pytest.mark.parametrize(
    "section",
    [
        "## Option {n}\n\n{prose}\n\nType: number\nDefault: {n}\n\n{prose}\n\n",
        "## {n}. Step\n\n{prose}\n\nNote: be careful.\n\n",
        "=" * 40 + "\nChapter {n}\n\n{prose}\n\n{prose}\n\n{prose}\n\n{prose}\n\n",
        " * Change {n} is this one.\n   {prose}\n\n",
    ],
)
def test_a_manual_is_no_table(section):
    prose = "This says at some length what the thing is for, and when you would want to use it."
    text = "".join(section.format(n=n, prose=prose) for n in range(1, 12))
    assert parse(text).format != "list"


@pytest.mark.parametrize(
    ("item", "name"),
    [
        (
            "From a@b.example Fri Mar  1 10:00:00 2024\nFrom: Ann\nSubject: {0}\n\nFrom now.\n\n",
            "Subject",
        ),
        (
            "BEGIN:VEVENT\nDTSTART;VALUE=DATE:2024\nSUMMARY:{0}\nBEGIN:VALARM\nEND:VALARM\nEND:VEVENT\n",
            "SUMMARY",
        ),
        ("@book{{key,\n  name = {{{0}}},\n  year = 1990\n}}\n\n", "name"),
        ("Certificate:\n  Data:\n    Serial: {0}\n  Signed: yes\n", "Serial"),
        ("Name:  {0}\nNode:  n1\nContainers:\n  app:\n    Ready:  True\n\n\n", "Name"),
        ("SF:{0}\nDA:1,1\nDA:2,0\nLF:2\nLH:1\nend_of_record\n", "SF"),
        (">> Issue: x\n   Severity: Low   Place: {0}\n\n", "Place"),
    ],
    ids=["mail", "calendar", "bibliography", "certificates", "describe", "lcov", "two in a line"],
)
def test_stanzas_of_tools_and_files(item, name):
    names = ["alpha", "beta", "gamma", "delta"]
    assert column(parse("".join(map(item.format, names))), name) == names
