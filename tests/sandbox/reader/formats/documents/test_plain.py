import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import column, outline, titles
from tests.sandbox.reader.formats.samples import each

NAMES = ["alpha", "beta", "gamma", "delta"]
ITEMS = {
    "mail": (
        "From a@example.com Fri Mar  1 10:00:00 2024\n"
        "From: Ann\nSubject: {0}\n\nHi,\n\nFrom now on.\n\n",
        "{0} (Ann)",
    ),
    "lock": (
        '[[package]]\nname = "{0}"\nversion = "1.0"\n\n[package.more]\nx = ~\n\n',
        "{0} (1.0)",
    ),
    "bibliography": (
        "@book{{{0},\n  title = {{On\n    Tea}},\n  year = 1990\n}}\n\n",
        "{0} (On Tea)",
    ),
    "translations": ('#: a.c:1\nmsgid ""\n"{0}"\nmsgstr "x"\n\n', "{0}"),
    "certificates": ("Certificate:\n  Data:\n    Serial: {0}\n  Signed: yes\n", "{0}"),
    "release notes": ("Changes in {0} 1.0\n- One\n- Two\n\n", "Changes in {0} 1.0"),
    "dump": ("--\n-- A table\n--\n\nDROP TABLE {0};\n\n", "DROP TABLE {0}"),
    "describe": (
        "Name:  {0}\nNode:  n1\nContainers:\n  app:\n    Ready:  True\n\n\n",
        "{0}",
    ),
    "threads": ('"{0}" #1 prio=5\n   State: RUNNABLE\n\tat a.B.c(B.java:1)\n\n', "{0}"),
    "metrics": ('# HELP {0} Count.\n# TYPE {0} counter\n{0}{{code="200"}} 1\n', "{0}"),
    "changelog": ("{0} (1.0) stable\n\n  * Fix.\n\n -- Ann\n\n", "{0} (1.0) stable"),
    "plan": (
        '  # {0} will be created\n  + resource "a" "b" {{\n'
        "      + id = 1\n\n      + x = 2\n    }}\n\n",
        "# {0} will be created",
    ),
    "sql": ("CREATE TABLE {0} (\n  id int,\n  n text\n);\n", "CREATE TABLE {0}"),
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
    assert "Status: ok 5, held 1" in outline(document)["Counts"]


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
    assert titles(document) == ["CHAPTER I", "CHAPTER II"]


def test_the_block_that_differs_from_the_rest_is_shown():
    usual = "".join(ITEMS["plan"][0].format(f"a.b{n}") for n in range(40))
    odd = '  # a.db must be replaced\n-/+ resource "a" "db" {\n      ~ size = 2\n    }\n\n'
    document = parse(
        f"These are the actions:\n\n{usual}{odd}{usual}Plan: 81 to add, 1 to destroy.\n"
    )
    sections = outline(document)
    assert sections["Commonest patterns"] == ["80× like # a.b0 will be created"]
    assert "# a.db must be replaced" in sections["Others"]
    assert odd.rstrip() in column(document, "text")


def test_a_failure_in_the_middle_of_a_build_is_shown():
    steps = "".join(f"Compiling unit{n} now\n" for n in range(300))
    sections = outline(parse(f"{steps}make: *** [all] Error 2\n{steps}"))
    assert sections["Trouble"] == ["make: *** [all] Error 2"]
    assert sections["Commonest patterns"] == ["600× like Compiling unit0 now"]


def test_a_large_listing_is_counted_exactly_and_says_how_much_it_read():
    document = parse(
        "".join(f"item {n} was copied\n" for n in range(120_000)) + "error: full\n  x\n"
    )
    assert len(document.records) == len(list(document.records.starts)) == 120_001
    assert document.records[-1].text == "error: full\n  x"
    sections = outline(document)
    assert [items for label, items in sections.items() if "MB" in label] == [["error: full"]]
    assert "Commonest patterns (first 5000 blocks)" in sections


def test_a_cue_is_known_by_its_number_and_time():
    cues = "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\nHello.\n\n" for n in range(1, 5))
    assert titles(parse(cues))[1] == "2 00:00:02,000"


def test_an_event_keeps_its_alarm_and_is_known_by_its_summary():
    event = (
        "BEGIN:VEVENT\nDTSTART;VALUE=DATE:2024030{0}\nSUMMARY:Tea {0}\n"
        "BEGIN:VALARM\nACTION:AUDIO\nEND:VALARM\nEND:VEVENT\n"
    )
    document = parse(f"BEGIN:VCALENDAR\n{''.join(map(event.format, '123'))}END:VCALENDAR\n")
    assert titles(document) == [f"Tea {n} (2024030{n})" for n in "123"]


def test_entries_show_one_in_full_and_what_they_share():
    entry = "@article{{key{0},\n  journal = {{Tea Times}},\n  pages = {{{0}}}\n}}\n\n"
    sections = outline(parse("".join(map(entry.format, range(9)))))
    assert sections["One block"] == entry.format(0).strip().split("\n")
    assert sections["Counts"] == ["journal: Tea Times 9"]


def test_rules_divide_lessons_and_neither_notes_nor_steps_do():
    lesson = (
        "~" * 60 + "\n      Lesson {0}\n\n  1. Open the lid of the pot\n\n"
        "  2. Pour the water over the leaves and wait for as long as you can bear it.\n\n"
        "NOTE: the water should be hot but it should not be at a boil when you pour.\n\n"
        "  Then drink it all up before it has had the time to go cold in the cup.\n\n"
    )
    document = parse("Welcome\n\n" + "".join(map(lesson.format, range(5))))
    assert titles(document) == ["Welcome", *(f"Lesson {n}" for n in range(5))]


def test_a_heading_that_repeats_is_named_with_the_one_above():
    release = "* Release {0}\n\n** Fixes\n\n  It no longer leaks.\n\n"
    assert titles(parse(release.format(2) + release.format(1))) == [
        "Release 2 > Fixes",
        "Release 1 > Fixes",
    ]


def test_bullets_belong_to_the_release_above_them():
    release = "Version 1.{0} (May)\n\n- Fix the lid\n- Add a spout\n\n- Drop the tray\n\n"
    document = parse("".join(map(release.format, "321")))
    assert titles(document) == [f"Version 1.{n} (May)" for n in "321"]


def test_a_page_break_divides_nothing():
    words = "   the kettle must be full before it is put on, and it may not be left alone.\n\n"
    footer = "Ann      Draft      [Page 1]\n\f\nMemo 7      Tea      May\n\n"
    other = words.replace("the kettle", "a pot")
    document = parse(f"1. Boiling\n\n{words}{footer}{other}2. Pouring\n\n{words}")
    assert titles(document) == ["1. Boiling", "2. Pouring"]
    assert "[Page 1]" in document.records[0].text


def test_a_long_line_is_titled_by_its_unusual_words():
    line = 'open(HERE, "/lib/{0}.so", ' + "READ_ONLY " * 9 + "0) = 3\n"
    assert titles(parse("".join(map(line.format, range(20)))))[7] == 'open…"/lib/7.so",…'


def test_a_long_text_without_a_gap_is_still_divided():
    lines = (f"w{n} and then the boat came in and nobody was there to see it\n" for n in range(400))
    document = parse("".join(lines))
    assert 1 < len(document.records) < 20


def test_counts_set_flush_right_are_a_line_each():
    text = "".join(f"{9000 // n:7} word{n}\n" for n in range(1, 300))
    assert [record.text for record in parse(text).records] == text.splitlines()


def test_mail_addresses_are_not_files():
    assert parse("".join(f"user{n}@example.com\n" for n in range(40))).format == "text"


def test_rare_codes_are_counted_beside_the_usual_one():
    codes = {7: 401, 50: 404, 90: 500}
    text = "".join(f"[GET] https://a.example/{n} => [{codes.get(n, 200)}]\n" for n in range(99))
    [pattern] = outline(parse(text))["Commonest patterns"]
    assert pattern.endswith("[200 ×96, 401 ×1, 404 ×1, 500 ×1]")


@pytest.mark.parametrize(("head", "between"), [("{}:\n", "\n---\n"), ("==> {} <==\n", "\n")])
def test_files_read_together_stay_apart(head, between):
    files = {"/p/a.md": "# Guide\n\n## One\n\nWalrus.\n", "/p/b.md": "## Two\n\nYak.\n"}
    files["/p/c.csv"] = "id,name,n\n1,gnu,5\n2,emu,6\n"
    document = parse(between.join(head.format(name) + text for name, text in files.items()))
    rows = column(document, "file", "text")
    assert [file for file, text in rows if "Yak" in text] == ["/p/b.md"]
    assert ("/p/c.csv", "2,emu,6") in rows
    assert all(text in files[file] for file, text in rows)


def test_a_file_that_could_not_be_read_is_named():
    document = parse("/p/a.txt:\nWalrus.\n\n---\n/p/b.txt: Error - ENOENT")
    assert document.notices == ["Not read: /p/b.txt: Error - ENOENT"]


def test_a_line_that_closes_each_item_divides_the_text():
    item = "SF:src/{name}.py\nDA:1,1\nDA:2,0\nLF:2\nend_of_record\n"
    assert column(parse(each(9, item)), "SF")[-2:] == ["src/aah.py", "src/aai.py"]


def test_two_keys_may_share_a_line():
    item = ">> Issue: {name}\n   Severity: Low   Confidence: High\n   Place: {name}\n\n"
    assert set(column(parse(each(9, item)), "Severity", "Confidence")) == {("Low", "High")}


def test_a_kind_of_block_is_a_whole_token():
    document = parse(each(30, "f5f0f3e74 {name} (\n2e6186cb5 {name} (\n"))
    assert "e6186cb5 30" not in outline(document).get("Open with", [])
