import pytest

from store.formats import parse
from tests.text_formats.reading import column, outline, titles

NAMES = ["alpha", "beta", "gamma", "delta"]
ITEMS = {
    "mail": (
        "From a@example.com Fri Mar  1 10:00:00 2024\n"
        "From: Ann\nSubject: {0}\n\nHi,\n\nFrom now on.\n\n",
        "{0}",
    ),
    "ini": ("[{0}]\n# why\nport = 1\n\nhost = x\n", "[{0}]"),
    "describe": (
        "Name:  {0}\nNode:  n1\nContainers:\n  app:\n    Ready:  True\n\n\n",
        "Name:  {0}",
    ),
    "threads": ('"{0}" #1 prio=5\n   State: RUNNABLE\n\tat a.B.c(B.java:1)\n\n', '"{0}"'),
    "metrics": ('# HELP {0} Count.\n# TYPE {0} counter\n{0}{{code="200"}} 1\n', "{0}"),
    "changelog": ("{0} (1.0) stable\n\n  * Fix.\n\n -- Ann\n\n", "{0} (1.0) stable"),
    "plan": (
        '  # {0} will be created\n  + resource "a" "b" {{\n'
        "      + id = 1\n\n      + x = 2\n    }}\n\n",
        "# {0} will be created",
    ),
    "subtitles": ("1\n00:00:01,000 --> 00:00:02,000\n{0}\n\n", "00:00:01,000 --> 00:00:02,000"),
    "sql": ("CREATE TABLE {0} (\n  id int,\n  n text\n);\n", "CREATE TABLE {0} ("),
}


@pytest.mark.parametrize("kind", ITEMS)
def test_each_item_is_one_block(kind):
    item, title = ITEMS[kind]
    document = parse("".join(map(item.format, NAMES)))
    assert titles(document) == list(map(title.format, NAMES))
    assert column(document, "text") == [item.format(name).rstrip() for name in NAMES]


def test_keys_that_stanzas_share_become_columns():
    stanza = "Package: p{0}\nStatus: {1}\nSize: {0}\nSerial: 00{0}\n\n"
    document = parse("".join(stanza.format(n, "held" if n == 2 else "ok") for n in range(6)))
    assert column(document, "Package", "Size", "Serial")[2] == ("p2", 2, "002")
    assert outline(document)["Status"] == ["ok 5", "held 1"]


def test_an_option_in_a_long_manual_stands_under_its_heading():
    options = "".join(
        f"    --flag{n}\n        Does thing {n}.\n\n        More.\n\n" for n in range(60)
    )
    document = parse(f"NAME\n    tool\n\nOPTIONS\n{options}FILES\n    None.\n")
    option = next(record for record in document.records if "thing 7." in record.text)
    assert (option.title, option.path) == ("--flag7", "OPTIONS")
    assert option.text.endswith("More.")
    assert outline(document)["Headings"] == ["NAME", "OPTIONS", "FILES"]


def test_a_paragraph_of_prose_is_known_by_its_chapter():
    paragraph = (
        "  It was late when the boat came in and nobody was there to see it\n"
        "except for the dog, who had been waiting since the morning tide.\n\n"
    )
    other = paragraph.replace("It was", "Rather").replace("except for", "but for all")
    document = parse(f"CHAPTER I\n\n{paragraph}{other}CHAPTER II\n\n{paragraph}")
    assert titles(document) == ["CHAPTER I", "CHAPTER I", "CHAPTER II"]


def test_the_block_that_differs_from_the_rest_is_shown():
    usual = "".join(ITEMS["plan"][0].format(f"a.b{n}") for n in range(40))
    odd = '  # a.db must be replaced\n-/+ resource "a" "db" {\n      ~ size = 2\n    }\n\n'
    document = parse(
        f"These are the actions:\n\n{usual}{odd}{usual}Plan: 81 to add, 1 to destroy.\n"
    )
    sections = outline(document)
    assert sections["Commonest patterns"] == ["80× # a.b0 will be created"]
    assert "# a.db must be replaced" in sections["Others"]
    assert odd.rstrip() in column(document, "text")


def test_a_failure_in_the_middle_of_a_build_is_shown():
    steps = "".join(f"Compiling unit{n} now\n" for n in range(300))
    sections = outline(parse(f"{steps}make: *** [all] Error 2\n{steps}"))
    assert sections["Trouble"] == ["make: *** [all] Error 2"]
    assert sections["Commonest patterns"] == ["600× Compiling unit0 now"]


def test_a_large_listing_is_counted_exactly_and_says_what_it_surveyed():
    document = parse(
        "".join(f"item {n} was copied\n" for n in range(120_000)) + "error: full\n  x\n"
    )
    assert len(document.records) == len(list(document.records.starts)) == 120_001
    assert document.records[-1].text == "error: full\n  x"
    sections = outline(document)
    assert sections["Trouble (first and last MB)"] == ["error: full"]
    assert "Commonest patterns (first 5000 blocks)" in sections
