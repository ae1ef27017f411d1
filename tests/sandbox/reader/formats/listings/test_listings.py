import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import column, doubted_numbers, outline, shown
from tests.sandbox.reader.formats.samples import each

LISTINGS = [
    ".\n├── docs\n│\xa0\xa0 └── a.md\n└── src\n    ├── b.py\n    └── c.py\n\n3 files\n",
    ".\n|-- docs\n|   `-- a.md\n`-- src\n    |-- b.py\n    `-- c.py\n",
    "- docs/\n  - a.md\n- src/\n  - b.py\n  - c.py\n",
    "docs\ndocs/a.md\nsrc/\nsrc/b.py\nsrc/c.py\n",
]


@pytest.mark.parametrize("listing", LISTINGS)
def test_entries_have_whole_paths_and_types(listing):
    document = parse(listing)
    assert column(document, "path", "type") == [
        ("docs", "directory"),
        ("docs/a.md", "file"),
        ("src", "directory"),
        ("src/b.py", "file"),
        ("src/c.py", "file"),
    ]
    assert shown(document).split("\n")[1:] == ["docs/ (1): a.md", "src/ (2): b.py, c.py"]


def test_folders_that_do_not_fit_are_folded_with_their_counts():
    deep = each(900, "app/vendor/{name}/index.js\n")
    said = shown(parse(f"README.md\napp/main.js\n{deep}"))
    assert all(name in said for name in ("README.md", "main.js", "app/ (901)", "vendor/ (900)"))


def test_a_long_recursive_listing():
    document = parse(
        "app:\ntotal 8\ndrwxr-xr-x 2 me me 4096 Mar  1 10:00 lib\n"
        "lrwxrwxrwx 1 me me    3 Mar  1  2023 old -> lib\n\n"
        "app/lib:\ntotal 4\n-rw-r--r-- 1 me me  120 Mar  1 10:00 read me.txt\n"
    )
    assert column(document, "path", "type", "size") == [
        ("app/lib", "directory", 4096),
        ("app/old", "link", 3),
        ("app/lib/read me.txt", "file", 120),
    ]


def test_the_filesystem_servers_listing():
    document = parse("[DIR] empty\n[FILE] a.txt\n")
    assert column(document, "path", "type") == [("empty", "directory"), ("a.txt", "file")]


def test_sizes_for_people_are_bytes_and_said_to_be_rounded():
    lines = (
        f"-rw-r--r-- 1 a a {size:>4} Jan  5 10:00 f{size}\n" for size in ("970", "1.5K", "95M")
    )
    document = parse("".join(lines))
    assert column(document, "size") == [970, 1536, 95 * 2**20]
    assert "rounded" in outline(document)["Note"][0]


def test_a_list_that_may_be_all_folders_calls_nothing_a_file():
    document = parse("".join(f"src/p{n}\nsrc/p{n}/unit\n" for n in range(9)))
    assert column(document, "type") == ["directory", None] * 9


@pytest.mark.parametrize("host", ["db{n}.example.com:5432", "db-{name}:5432", "app.py:42"])
def test_an_address_or_a_loggers_place_is_no_match(host):
    assert parse(each(30, host + ": connection refused\n")).format != "grep output"


def test_a_size_is_not_part_of_a_name():
    document = parse(
        "[FILE] a b.js    1.50 KB\n[DIR] lib\n\nTotal: 1 files, 1 directories\nCombined size: 2 KB"
    )
    assert (column(document, "path", "size"), document.doubts) == (
        [("a b.js", 1536), ("lib", None)],
        [],
    )


def test_the_total_of_wc_is_checked_and_is_no_row():
    files = each(9, "{n:4} src/{name}.py\n")
    assert column(parse(f"{files}  45 total\n"), "count") == list(range(1, 10))
    assert doubted_numbers(parse(f"{files}  50 total\n")) == [[50, 45]]


def test_du_warns_that_folders_hold_their_files():
    document = parse(each(9, "{n}K\tsrc/{name}\n") + "45K\tsrc\n")
    assert column(document, "size")[-1] == 45 * 1024
    assert ": src 45K, " in shown(document)
    assert "sum(size)" in outline(document)["Note"][1]


def test_trees_keep_their_roots_and_are_held_to_their_report():
    trees = "".join(f"{root}\n" + each(4, "├── {name}\n") for root in "ab")
    document = parse(f"{trees}\n2 directories, 8 files\n")
    assert (column(document, "path")[3:5], document.doubts) == (["a/aad", "b/aaa"], [])
    assert doubted_numbers(parse(f"{trees}\n3 directories, 7 files\n")) == [[7, 8]]


def test_a_dependency_is_a_node_with_its_parent():
    document = parse("app@1.0.0 /app\n├─┬ @x/a@2.0.1\n│ └── b@3.1.0 deduped\n└── c@1.2.3 invalid\n")
    assert column(document, "name", "version", "depth", "parent") == [
        ("@x/a", "2.0.1", 1, "app"),
        ("b", "3.1.0", 2, "@x/a"),
        ("c", "1.2.3", 1, "app"),
    ]
    assert outline(document)["Problems"] == ["c@1.2.3 invalid"]


def test_the_function_that_git_grep_names_is_no_file():
    hits = "".join(f"{n}=def step_{n}():\n{n + 2}:    raise Stop({n})\n" for n in range(10, 60, 10))
    document = parse(f"src/a.py\n{hits}\nsrc/b.py\n{hits}")
    assert column(document, "file") == ["src/a.py"] * 5 + ["src/b.py"] * 5


@pytest.mark.parametrize("folder", ["/home/ann/My Files/", "./", "docs/", "C:\\Users\\Ann Lee\\"])
def test_names_may_have_spaces_and_commas(folder):
    paths = [f"{folder}Notes on the trip to Oslo, day {n} (final).txt" for n in range(30)]
    assert column(parse("\n".join(paths)), "path") == paths


@pytest.mark.parametrize(
    "line",
    ["Copied src/a{}.c", "src/a{}.c needs b.h", "/srv/a{} is like /srv/b.txt", "/a/{} is up"],
)
def test_a_remark_about_a_path_is_no_path(line):
    assert parse("\n".join(map(line.format, range(30)))).format != "file list"
