"""Names and matches that hold colons: the whole output decides the cut, or a doubt is raised."""

import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import column, shown

COLON_NAMES = [
    "a.b:c.txt",
    "man/Text::Wrap.3pm",
    "runs/a:b/output",
    "src/a:b",
    "a.txt:Zone.Identifier",
    "logs/run-10:30:15.log",
    "logs/2026-01-31T10:30:15.log",
]


def read(*lines):
    """Each line stands for six, numbered from 1."""
    document = parse("".join(f"{line.format(n=n)}\n" for line in lines for n in range(1, 7)))
    assert document.format == "grep output"
    return document


def files(document):
    return list(dict.fromkeys(column(document, "file")))


def is_doubted(document):
    return any("colon" in doubt for doubt in document.doubts)


@pytest.mark.parametrize("name", COLON_NAMES)
def test_other_lines_show_that_the_name_runs_to_the_number(name):
    document = read(name + ":{n}:retry: later", "src/a.py:{n}:retry()")
    assert column(document, "file", "line", "match")[:6] == [
        (name, n, "retry: later") for n in range(1, 7)
    ]
    assert f"{name.removeprefix('src/')} (6)" in shown(document)
    assert document.doubts == []


def test_a_line_far_below_the_others_counts_too():
    many = "".join(f"a.b:c.txt:{n}:retry it\n" for n in range(1, 3000))
    document = parse(f"{many}a.py:1:retry()\n")
    assert (files(document), document.doubts) == (["a.b:c.txt", "a.py"], [])


def test_context_stays_with_a_name_that_holds_a_colon():
    document = parse("a.b:c.txt-1-x\na.b:c.txt:2:hit\n--\nsrc/b.py-8-else:\nsrc/b.py:9:hit\n")
    assert (column(document, "file", "line"), document.doubts) == (
        [("a.b:c.txt", 2), ("src/b.py", 9)],
        [],
    )


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        (["Makefile:{n}:part{n}.o: part{n}.c"], ["Makefile"]),
        (["lib{n}/Makefile:3:main.o: main.c"], [f"lib{n}/Makefile" for n in range(1, 7)]),
        (["src/Makefile:part{n}.o: part.c", "src/Makefile:\tcc part{n}.c"], ["src/Makefile"]),
        (["bin/deploy:{n}:retry it"], ["bin/deploy"]),
        (["bin/deploy:{n}:a.c:{n}:x", "bin/deploy:1{n}:retry it"], ["bin/deploy"]),
        (["build.log:{n}:src/a.c:3:retry it"], ["build.log"]),
        (["build.log:src/a.c:{n}:retry it"] * 3 + ["build.log:step {n} done"], ["build.log"]),
        (["C:\\src\\a.py:{n}:retry it"], ["C:\\src\\a.py"]),
    ],
)
def test_a_cut_that_the_output_settles_is_not_doubted(lines, names):
    document = read(*lines)
    assert (files(document), document.doubts) == (names, [])


@pytest.mark.parametrize(
    ("line", "likeliest"),
    [
        ("a.b:c.txt:{n}:retry it", "a.b"),
        ("logs/run-10:30:15.log:{n}:retry it", "logs/run-10:30:15.log"),
        ("man/Foo::Bar.3pm:http://example.com/{n}/page", "man/Foo"),
        ("man/Text::Wrap.3pm:{n}:retry it", "man/Text::Wrap.3pm"),
        ("build.log:src/part{n}.c:3:retry it", "build.log"),
        ("a.b:c.txt:retry {n} of many", "a.b"),
        ("notes/todo:later.md:retry {n} of many", "notes/todo"),
        ("logs/run-10:30:15.log:retry {n} of many", "logs/run-10"),
        ("logs/run-10:3{n}:15.log:7:retry it", "logs/run-10"),
    ],
)
def test_a_cut_that_could_be_elsewhere_is_doubted(line, likeliest):
    document = read(line)
    assert (files(document), is_doubted(document)) == ([likeliest], True)


def test_logs_that_each_name_one_place_keep_their_own_names():
    document = read("ci/run{n}.log:main.go:42: connection refused")
    assert column(document, "file", "line") == [(f"ci/run{n}.log", None) for n in range(1, 7)]


@pytest.mark.parametrize(
    "lines",
    [
        ["x:12:y.txt:{n}:hit", "x:12:y.txt-1{n}-filler", "c.txt:{n}:hit"],
        ["x:12:y.txt:main.go:{n}: hit", "c.txt:main.go:{n}: hit", "d.txt:main.go:{n}: hit"],
    ],
)
def test_a_number_inside_a_name_proves_nothing(lines):
    document = parse("".join(f"{line.format(n=n)}\n" for line in lines for n in range(1, 7)))
    assert document.format == "text" or is_doubted(document)
