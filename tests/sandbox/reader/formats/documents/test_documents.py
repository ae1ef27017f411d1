import argparse
import ast
import inspect

import pytest

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.pages.html_page import render
from tests.sandbox.reader.formats.reading import column, outline, shown, titles

GUIDE = """\
# Guide

Use `brew` as [shown](a.md).

## Install

````sh
# not a heading
```
# nor this
````

### On [Linux](linux.md) ###

Steps.

Remove
------

Done.
"""


def test_markdown_sections_know_their_place():
    document = parse(GUIDE)
    assert titles(document) == ["Guide", "Install", "On Linux", "Remove"]
    assert document.records[2].path == "Install"
    assert shown(document).endswith("### On Linux\nSteps.\n## Remove\nDone.")


def test_front_matter_holds_no_heading():
    document = parse(
        "---\ntitle: 'Brewing'\n---\n\n## Heat\n\nUse `water`.\n\n## Pour\n\nSlowly.\n"
    )
    assert titles(document) == ["", "Heat", "Pour"]
    assert "Brewing" in shown(document)


def test_restructuredtext_levels_follow_first_use():
    document = parse(
        "=====\nGuide\n=====\n\nHeat\n~~~~\n\n.. note:: Hot\n\nKettle\n======\n\nOn.\n"
    )
    assert column(document, "title", "level") == [("Guide", 1), ("Heat", 2), ("Kettle", 3)]


HTML = """<!DOCTYPE html><html><head><title>Tea &amp; more</title><script>var hidden</script></head>
<body><nav><a href="/shop" title="tip">Shop</a></nav><h1>Teas<a href="#top">¶</a></h1>
<h2>Green</h2><p>Steamed &lt;briefly&gt;.</p><h2>Black</h2><p>Oxidised.</p></body></html>"""


def test_html_is_read_as_its_rendering():
    document = parse(HTML)
    assert titles(document)[1:] == ["Teas", "Green", "Black"]
    assert outline(document)["Title"] == ["Tea & more"]
    green = document.records[2]
    assert document.text[green.start : green.end] == "## Green\n\nSteamed <briefly>."
    assert "hidden" not in document.text


def test_links_are_resolved_against_the_pages_address():
    assert "[Shop](http://localhost/shop)" in render(HTML, "http://localhost/a/").markdown


def test_python_definitions_are_those_that_python_finds():
    code = inspect.getsource(argparse)
    nodes = ast.walk(ast.parse(code))
    lines = [node.lineno for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    document = parse(code)
    assert document.is_code
    assert column(document, "line") == sorted(lines)
    assert "ArgumentParser.parse_args" in column(document, "title")


PROGRAMS = [
    'import x from "x";\nexport class Cart {\n  total(a) {\n    if (a) {\n    }\n  }\n}\n'
    "const pay = async (a) => {\n};\n",
    "package shop;\npublic class Cart {\n  int total(int a) throws Bad {\n    return f(a);\n  }\n"
    "}\ninterface pay {\n}\n",
    "use std::io;\npub struct Cart {\n    pub fn total(&self) {\n    }\n}\nfn pay<T>() {\n}\n",
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_definitions_in_other_languages(program):
    assert column(parse(program), "title") == ["Cart", "Cart.total", "pay"]


def test_go_and_c():
    go = (
        "package shop\n\ntype Cart struct {\n}\n\n// Total sums.\nfunc (c *Cart) Total() int {\n}\n"
    )
    assert titles(parse(go)) == ["Cart:3", "Cart.Total:7"]
    assert parse(go).records[1].text.startswith("// Total sums.")
    c = "#include <stdio.h>\nint pay(void);\nstatic char *\ntotal(int a,\n  int b)\n{\n  f(a);\n}\n"
    assert titles(parse(c)) == ["pay:2", "total:4"]


@pytest.mark.parametrize("gutter", ["{:6}\t", "{:4}→", "{}: ", "{} | "])
def test_a_gutter_gives_the_line_numbers(gutter):
    lines = ["import os", "", "def pay(a):", "    return os.f(a)", "def total():", "    pass"]
    document = parse("\n".join(gutter.format(n) + line for n, line in enumerate(lines, 100)))
    assert (document.is_code, titles(document)) == (True, ["pay:102", "total:104"])


def test_source_says_what_it_is_for_and_where_it_defines_what():
    code = (
        '# Copyright Ann, under some licence\n"""Adds up a cart.\n\nAt length."""\nimport os\n\n'
        "def pay(a):\n    return os.f(a)\nclass Cart:\n    def total(self):\n        pass\n"
    )
    assert outline(parse(code))["About"] == ["Adds up a cart."]
    lines = ["7: def pay(a):", "9: class Cart:", "10:     def total(self):"]
    assert shown(parse(code)).splitlines()[1:] == lines


def test_a_long_module_gives_names_and_the_code_that_is_asked_for():
    code = "import os\n" + "".join(
        f"def step{n}(cart, user):\n    return {n}\n" for n in range(200)
    )
    view = shown(parse(code), "step150")
    assert all(f"step{n}:{2 * n + 2}" in view for n in range(200))
    assert "303:     return 150" in view


def test_a_section_whose_title_repeats_is_named_with_its_parent():
    release = "## {0}\n\n### Fixed\n\n- A `leak`.\n\n"
    document = parse("# Changes\n\n" + release.format("2.0") + release.format("1.0"))
    assert titles(document)[1:] == ["2.0", "2.0 > Fixed", "1.0", "1.0 > Fixed"]


def test_control_characters_do_not_stop_a_page_from_rendering():
    assert render("<!DOCTYPE html><p>Tea" + "\x0e" * 200).markdown.strip() == "Tea"


def test_a_power_is_not_run_into_its_base():
    assert "10^6" in render("<p>About 10<sup>6</sup> rows.</p>").markdown
