import functools
import os
import subprocess
from pathlib import Path

import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import (
    column,
    doubted_numbers,
    outline,
    section,
    shown,
    titles,
)
from tests.sandbox.reader.formats.samples import each

AUTHORS = ["Ana María de Souza", "bot[bot]", "Li Wei"]
SUBJECTS = ["Rename the guide", "Fix a | b", "Add files"]


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    environment |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2024-03-01T10:00Z")

    def run(*arguments):
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, capture_output=True, check=True
        )
        return done.stdout.decode()

    def commit(index, files):
        for name, content in files.items():
            (folder / name).write_bytes(content)
        run("add", "-A")
        identity = ("-c", f"user.name={AUTHORS[index]}", "-c", "user.email=dev@example.com")
        run(*identity, "commit", "-m", SUBJECTS[index], "-m", "Author: not a header")

    run("init")
    commit(2, {"guide.md": b"one\ntwo\nthree\n", "schema.sql": b"-- old\nselect 1;\n"})
    commit(1, {"schema.sql": b"++ new\nselect 1;\n", "caf\u00e9 menu.txt": b"x", "a.bin": b"\0"})
    run("mv", "guide.md", "manual.md")
    commit(0, {})
    return run


@pytest.mark.parametrize("options", ["", "--stat", "-p", "--graph", "--format=fuller"])
def test_full_log(git, options):
    document = parse(git("log", *options.split()))
    assert column(document, "author", "subject") == list(zip(AUTHORS, SUBJECTS, strict=True))
    assert column(document, "hash") == git("log", "--format=%H").split()
    assert titles(document)[0] == git("log", "-1", "--abbrev=8", "--format=%h %s").strip()


@pytest.mark.parametrize(
    "commit",
    [
        "Commit: {0}\nAuthor: Li Wei\nDate: 2024-03-01\nMessage: Add files\n\nWhy\n\n",
        "Commit: '{0}'\nAuthor: <git.Actor \"Li Wei <l@example.com>\">\nDate: 2024-03-01\n"
        "Message: 'Add files\\n\\nWhy\\n'\n\n",
    ],
)
def test_the_layouts_of_mcp_server_git(commit):
    document = parse("Commit history:\n" + commit.format("ab" * 20) + commit.format("cd" * 20))
    assert (
        column(document, "author", "date", "subject") == [("Li Wei", "2024-03-01", "Add files")] * 2
    )


def test_oneline_has_subjects_and_no_authors(git):
    document = parse(git("log", "--oneline", "--decorate", "--graph"))
    assert column(document, "author", "subject") == [(None, subject) for subject in SUBJECTS]


def test_an_author_that_only_spaces_set_apart_is_never_guessed(git):
    document = parse(git("log", "--date=short", "--format=%h %ad %an %s"))
    assert column(document, "date", "author", "subject") == [("2024-03-01", None, None)] * 3
    assert "NULL" in outline(document)["Note"][0]


@pytest.mark.parametrize("layout", ["%h|%an|%ad|%s", "%h%x09%ad%x09%an%x09%s"])
def test_delimited_fields_are_read(git, layout):
    document = parse(git("log", "--date=short", f"--format={layout}"))
    assert column(document, "author", "subject") == list(zip(AUTHORS, SUBJECTS, strict=True))


@pytest.mark.parametrize(
    "command", ["diff HEAD~2 HEAD~", "show HEAD~", "format-patch --stdout -1 HEAD~"]
)
def test_a_diff_counts_lines_as_git_does(git, command):
    assert column(parse(git(*command.split())), "file", "status", "added", "removed") == [
        ("a.bin", "added", 0, 0),
        ("café menu.txt", "added", 1, 0),
        ("schema.sql", "modified", 1, 1),
    ]


def test_a_rename_is_titled_with_both_names(git):
    assert titles(parse(git("diff", "HEAD~"))) == ["guide.md → manual.md"]


def test_a_diff_that_is_not_from_git():
    patch = "--- old/{0}\t2024-03-01\n+++ new/{0}\t2024-03-02\n@@ -1,2 +1 @@\n-a\n-b\n+c\n"
    document = parse(patch.format("x.c") + "Only in new: z.c\n" + patch.format("y.c"))
    assert column(document, "file", "added", "removed") == [("new/x.c", 1, 2), ("new/y.c", 1, 2)]
    assert outline(document)["Lines"] == ["+2", "-4"]
    assert document.loose[0].text == "Only in new: z.c"


def test_a_series_of_patches_is_read_commit_by_commit():
    patch = (
        "From {0} Mon Sep 17 00:00:00 2001\nFrom: =?UTF-8?q?Zo=C3=AB?= <z@example.com>\n"
        "Date: Fri, 1 Mar 2024 10:00:00 +0000\nSubject: [PATCH {1}/2] Fix {1}\n\n---\n"
        "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n\n"
    )
    document = parse(patch.format("a" * 40, 1) + patch.format("b" * 40, 2))
    assert column(document, "author", "subject") == [("Zoë", "Fix 1"), ("Zoë", "Fix 2")]


@pytest.mark.parametrize(
    "below",
    [
        "src/a.py\ndocs/b.md\nMakefile\n",
        "M\tsrc/a.py\nA\tmy notes.md\n",
        "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\n",
    ],
)
def test_one_line_commits_keep_the_files_below_them(below):
    document = parse("".join(f"{n}f3e71a Change {n}\n{below}" for n in range(1, 7)))
    assert column(document, "subject") == [f"Change {n}" for n in range(1, 7)]


def test_a_diff_summary_has_a_row_for_each_file():
    files = "".join(f" src/f{n}.py | {n:3} ++-\n" for n in range(1, 9))
    document = parse(f"{files} a b.png   | Bin 0 -> 9 bytes\n 9 files changed, 30 insertions(+)\n")
    rows = column(document, "file", "changed")
    assert (rows[0], rows[-1], len(rows)) == (("src/f1.py", 1), ("a b.png", None), 9)
    assert section(document, "Totals") == ["9 files changed, 30 insertions(+)"]


@pytest.fixture(scope="module")
def merging(git):
    """The same repository in the middle of a merge, with other changes beside the conflict."""
    folder = Path(git("rev-parse", "--show-toplevel").strip()).joinpath(".git", "merging")
    git("clone", "-q", ".", str(folder))
    run = functools.partial(git, "-C", str(folder), "-c", "user.name=A", "-c", "user.email=a@b")
    for branch in ("left", "right"):
        run("checkout", "-qb", branch, "origin/HEAD")
        (folder / "schema.sql").write_text(f"{branch}\nselect 1;\n")
        run("commit", "-qam", branch)
    with pytest.raises(subprocess.CalledProcessError):
        run("merge", "left")
    run("mv", "manual.md", "book.md")
    (folder / "a.bin").unlink()
    (folder / "new.txt").touch()
    return run


@pytest.mark.parametrize("options", ["--long", "--short"])
def test_status_has_a_row_for_each_change(merging, options):
    document = parse(merging("status", options))
    assert sorted(column(document, "file", "area")) == [
        ("a.bin", "unstaged"),
        ("book.md", "staged"),
        ("new.txt", "untracked"),
        ("schema.sql", "unmerged"),
    ]
    assert not document.doubts


def test_a_conflict_is_no_mere_change(merging):
    document = parse(merging("diff", "schema.sql"))
    assert column(document, "status", "added", "removed") == [("unmerged", 5, 0)]
    assert section(document, "conflict") == ["schema.sql 1"]


def test_numstat_and_blame(git):
    counted = parse(git("diff", "--numstat", "HEAD~2", "HEAD~"))
    assert column(counted, "added", "removed") == [(None, None), (1, 0), (1, 1)]
    blamed = parse(git("blame", "schema.sql"))
    assert column(blamed, "author", "line") == [("bot[bot]", 1), ("Li Wei", 2)]


def test_a_cut_hunk_and_a_diff_of_words_are_doubted(git):
    patch = git("diff", "HEAD~2", "HEAD~", "schema.sql")
    [[stated, read]] = doubted_numbers(parse(patch.removesuffix(" select 1;\n")))
    assert stated - read == 2  # A line of context is in both files.
    words = parse(git("diff", "--word-diff", "HEAD~2", "HEAD~", "schema.sql"))
    assert column(words, "added") == [None]
    assert words.doubts


def test_a_normal_diff_of_two_folders():
    patch = "diff -r old/{0} new/{0}\n1,2c1\n< a\n< b\n---\n> c\n7a7\n> d\n"
    document = parse(patch.format("x.c") + "Only in new: z.c\n" + patch.format("y.c"))
    assert column(document, "file", "added", "removed") == [("new/x.c", 2, 2), ("new/y.c", 2, 2)]
    assert section(document, "Differ") == ["Only in new: z.c"]


def test_a_commit_shown_without_gits_own_headers_is_read_by_file():
    head = f"commit {'ab' * 20}\nAuthor: Li <l@b>\nDate:   2024-03-01\n\n    Fix\n\n"
    patches = "".join(f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-a\n+b\n\n" for name in "xy")
    assert column(parse(head + patches), "file") == ["x", "y"]


@pytest.mark.parametrize("rest", ["Up {n} hours", "web-{name} Exited (0) {n} days ago", "{name}"])
def test_containers_are_no_commits(rest):
    assert parse(each(30, "{sha:.12} " + rest + "\n")).format == "text"
    assert parse(each(30, "{sha:.12} Fix the {name}\n")).format == "git log"


def patch(name, *lines, scope=""):
    old, new = (sum(line[0] != mark for line in lines) for mark in "+-")
    head = f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n"
    return f"{head}@@ -10,{old} +10,{new} @@ {scope}\n" + "".join(f"{line}\n" for line in lines)


def test_a_change_is_shown_with_its_line_and_the_definition_that_it_is_in():
    lines = ["     return 1", " def tax(cart):", "-    return 0.19", "+    return 0.21"]
    said = shown(parse(patch("cart.py", *lines, scope="def total(cart):")))
    assert said.split("\n") == ["cart.py +1 -1", "@12 tax", *lines[2:]]


def test_a_lock_file_comes_last_and_takes_no_room_from_written_changes():
    lock = patch("package-lock.json", *each(900, '+  "{name}": {n},\n').splitlines())
    written = each(40, "+{name} = {n}\n").splitlines()
    said = shown(parse(lock + patch("cart.py", *written)))
    assert said.split("\n")[2:43] == [*written, "package-lock.json +900 -0"]


def test_a_long_diff_names_every_file_and_what_it_touches():
    body = each(80, "+    {name} = {n}\n").splitlines()
    patches = (patch(f"m{n}.py", *body, f"+def last_{n}():", "+    pass") for n in range(30))
    said = shown(parse("".join(patches)))
    assert all(f"m{n}.py +82 -0 in last_{n}" in said for n in range(30))


def test_a_log_has_a_line_for_each_commit_and_then_its_files(git):
    said = shown(parse(git("log", "--stat")))
    lines = [line[9:] for line in said.split("\n") if not line.startswith(" ")]
    assert lines == [f"2024-03-01 {a}: {s}" for a, s in zip(AUTHORS, SUBJECTS, strict=True)]
    assert "schema.sql | 2" in said


def test_a_long_log_keeps_its_ends_and_the_commit_that_the_call_names():
    lines = each(900, "{sha:.8} Fix the {name}\n").splitlines()
    lines[500] += " for postage"
    said = shown(parse("\n".join(lines)), "postage").split("\n")
    assert (said[:50], said[-3], said[-1]) == (lines[:50], lines[500], lines[-1])


def test_a_change_after_an_inner_definition_is_in_the_outer_one():
    lines = [" def outer(", "     x,", " ):", "     def helper(y):", "-        return y"]
    lines += ["+        return -y", " # remark", "-    total = 1", "+    total = 2", " ", "+z = 3"]
    view = shown(parse("--- a/a.py\n+++ b/a.py\n@@ -1,8 +1,9 @@\n" + "\n".join(lines) + "\n"))
    assert [line for line in view.split("\n") if line[0] == "@"] == ["@5 helper", "@7 outer", "@9"]


def test_a_file_without_changed_lines_says_what_happened_to_it():
    patch = (
        "diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n"
        "diff --git a/a b/bb\nsimilarity index 100%\nrename from a\nrename to bb\n"
        "diff --git a/c b/ddd\nsimilarity index 100%\ncopy from c\ncopy to ddd\n"
        "diff --git a/e.png b/e.png\nindex 1..2 100644\nBinary files a/e.png and b/e.png differ\n"
    )
    assert shown(parse(patch)).split("\n") == [
        "run.sh mode 100644 → 100755",
        "a → bb renamed",
        "c → ddd copied",
        "e.png binary",
    ]
