import pytest

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.listings.finding_layouts import LAYOUTS
from tests.sandbox.reader.formats.reading import (
    column,
    doubted_numbers,
    outline,
    shown,
    titles,
)
from tests.sandbox.reader.formats.samples import each

FINDINGS = [(text, *values) for layout in LAYOUTS for text, values in layout.samples.items()]


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.tools)
def test_a_layout_has_samples_that_its_own_pattern_finds(layout):
    assert layout.samples
    assert all(map(layout.pattern.first, layout.samples))


@pytest.mark.parametrize(("finding", "level", "code"), FINDINGS)
def test_each_tool_gives_place_level_and_code(finding, level, code):
    document = parse(finding * 3 + "Found 3 problems.\n")
    assert column(document, "file", "line", "level", "code") == [("src/a.c", 7, level, code)] * 3
    assert titles(document)[0] == "src/a.c:7"
    assert outline(document)["Summary"] == ["Found 3 problems."]


def test_an_error_is_shown_before_many_warnings():
    text = "a.c:1:1: warning: unused\n" * 40 + "b.c:9:1: error: no such type\n"
    assert shown(parse(text)).split("\n")[1] == " no such type @ b.c:9"


def test_grep_does_not_read_levels_into_what_it_matched():
    document = parse("a.py:1:import os\nmy docs/b.md:20:error: see above\nc-2-d.py:3:    x = 1\n")
    assert column(document, "file", "line", "level") == [
        ("a.py", 1, None),
        ("my docs/b.md", 20, None),
        ("c-2-d.py", 3, None),
    ]


def test_context_belongs_to_its_match():
    document = parse("a.py-1-x\na.py:2:hit\na.py-3-d[a:1:2]\n--\nb.py-8-y\nb.py:9:hit\n")
    assert column(document, "text") == [
        "a.py-1-x\na.py:2:hit\na.py-3-d[a:1:2]",
        "b.py-8-y\nb.py:9:hit",
    ]
    assert shown(document).endswith("b.py (1)\n 8-y\n 9:hit")


def test_ripgrep_headings_name_the_file():
    document = parse("src/a.py\n2:hit\n3-near\n7:hit\n\nsrc/b.py\n9:hit\n")
    assert titles(document) == ["src/a.py:2", "src/a.py:7", "src/b.py:9"]


def test_grep_without_line_numbers():
    document = parse("src/a.py:import os\nsrc/b.py:import os\nsrc/b.py:import os.path\n")
    assert shown(document).split("\n")[1:] == [
        "a.py (1)",
        " import os",
        "b.py (2)",
        " import os",
        " import os.path",
    ]


def test_a_compilers_note_is_part_of_its_warning():
    warning = "a.h:1:2: warning: narrow [-Wconversion]\nb.c:9:3: note: in expansion of macro\n"
    document = parse(warning * 2)
    assert column(document, "file", "text") == [("a.h", warning.rstrip())] * 2


def test_a_type_checkers_note_on_another_line_stands_alone():
    document = parse("a.py:1: error: Bad  [misc]\na.py:1: note: Why\na.py:7: note: Revealed\n")
    assert column(document, "line", "level") == [(1, "error"), (7, "note")]


def test_a_finding_is_named_with_the_function_that_gcc_gave_above_it():
    text = (
        "a.c: In function 'load':\na.c:3:1: warning: unused\na.c:4:1: warning: shadowed\n"
        "a.c: At top level:\na.c:9:1: warning: never called\n"
    )
    assert titles(parse(text)) == ["a.c:3 in load", "a.c:4 in load", "a.c:9"]


def test_greps_counts_are_not_matches():
    assert parse("".join(f"src/f{n}.py:{n % 2}\n" for n in range(30))).format == "measured paths"


@pytest.mark.parametrize("wrap", ["\n[no-untyped-def]", "\n [no-untyped-def]"])
def test_a_wrapped_message_keeps_its_code(wrap):
    finding = f"a.py:3: error: Function is missing\na type{wrap}\n    def f(x):\n    ^~~~\n"
    document = parse(finding * 2 + "Found 2 errors in 1 file (checked 1 source file)\n")
    expected = ("no-untyped-def", "Function is missing a type")
    assert (column(document, "code", "message"), document.doubts) == ([expected] * 2, [])


def test_frames_and_a_templates_context_are_no_findings():
    text = (
        "a.cpp:1:2: warning: unused\n" * 6
        + "v.h: In instantiation of 'void f()':\na.cpp:8:12:   required from here\n"
        + "v.h:45:23: error: no match\ntests/a.py:9: AssertionError\n"
    )
    assert column(parse(text), "level") == ["warning"] * 6 + ["error"]


def test_each_tools_total_counts_its_own_findings():
    ruff, mypy = "a.py:1:1: F401 unused\n" * 4, "a.py:2: error: Bad  [misc]\n" * 3
    assert not parse(f"{ruff}Found 4 errors.\n{mypy}Found 3 errors in 1 file\n").doubts
    assert doubted_numbers(parse(f"{mypy}Found 9 errors in 1 file\n")) == [[9, 3]]


def test_a_repeated_message_and_path_are_said_once():
    said = shown(parse(each(300, "a.ts({n},1): error TS2304: Cannot find 'x'.\n")))
    assert said.endswith(f"Cannot find 'x'. @ a.ts:{','.join(map(str, range(1, 301)))}")


def test_a_rare_rule_is_shown_among_too_many_findings():
    common = each(900, "src/{name}.py:{n}:1: F401 `{name}` is unused\n")
    said = shown(parse(f"{common}src/z.py:4:1: S307 Use of eval\n{common}"))
    assert "F401 (1,800)" in said
    assert "Use of eval @ src/z.py:4" in said


def test_findings_under_one_line_of_source_share_its_place():
    marks = "^-- SC2034 (warning): Unused.\n  ^--^ SC2006 (style): Use $().\n"
    document = parse(each(3, "\nIn a.sh line {n}:\nx=`ls`\n" + marks + "\n"))
    assert (column(document, "line"), document.doubts) == ([1, 1, 2, 2, 3, 3], [])


def test_a_file_with_many_matches_leaves_room_for_the_others():
    said = shown(parse(each(900, "a.py:{n}:import {name}\n") + "b.py:7:import last\n"))
    assert "a.py (900)" in said
    assert "b.py (1)\n 7: import last" in said
