import contextlib
import os
import re

import pytest

from gateway.pipeline.workspace import Workspace
from gateway.tools.knowledge import tree
from gateway.tools.knowledge.files import find_current, refresh
from gateway.tools.knowledge.indexing import Indexer
from gateway.tools.knowledge.tree import Selection
from gateway.tools.search import sources_for
from policies.base.errors import UserError
from policies.file.model import Permissions, Policy
from store.errors import UnknownSource
from store.sources import MAX_BYTES
from tests.support.wire import handle_of, text_of


@pytest.fixture
def workspace(scratch):
    policy = Policy(permissions=Permissions(deny=("Read(secret*)",)))
    with contextlib.closing(Workspace(scratch.places, policy)) as workspace:
        yield workspace


@pytest.fixture
def write(scratch):
    def write(*names, text="words"):
        for name in names:
            path = scratch.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


def index(workspace, path=".", label="p", **selection):
    return Indexer(workspace).path(path, label, Selection(**selection), lambda *_: None).result


def numbers(reply):
    """Those of its first line."""
    return re.findall(r"\d+(?:,\d+)*", reply.splitlines()[0])


def stored(workspace):
    """Every text by its label, less the label of the folder."""
    sources = workspace.store.sources.newest()
    assert len({source.label for source in sources}) == len(sources)
    return {s.label.removeprefix("p:"): workspace.store.sources.load(s) for s in sources}


def test_a_file_found_by_name_is_current(workspace, write):
    write("a.md", text="old")
    handle = handle_of(index(workspace, "a.md"))
    write("a.md", text="newer")
    assert workspace.store.sources.load(find_current(workspace, "p")) == "newer"
    (workspace.places.project / "a.md").unlink()
    with pytest.raises(UnknownSource, match=handle):
        find_current(workspace, handle)


def test_an_unchanged_file_earns_no_second_credit(workspace, write):
    write("a.md")
    outcomes = [Indexer(workspace).path("a.md", "", Selection(), print) for _ in range(2)]
    assert [outcome.raw for outcome in outcomes] == ["words", None]


def test_a_folder_is_indexed_as_git_sees_it(workspace, write):
    write(".gitignore", text="\ufeff*.txt\r\n/top.md\r\nout/\r\n!\r\n")
    write("docs/.gitignore", text="!kept.txt\n")
    write(".git/info/exclude", text="mine.md\n")
    write("a.md", "top.md", "mine.md", "b.txt", "out/c.md", "node_modules/d.md", "e.png")
    write("docs/top.md", "docs/kept.txt", "docs/other.txt")
    index(workspace)
    assert set(stored(workspace)) == {"a.md", "docs/top.md", "docs/kept.txt"}
    assert "Indexed 2 files" in text_of(index(workspace, "docs", "d"))
    assert "Indexed 1 file " in text_of(index(workspace, "out", "o"))
    assert "Indexed 8 files" in text_of(index(workspace, gitignore=False))


@pytest.mark.parametrize(
    ("selection", "chosen", "note"),
    [
        ({"include": ["*.csv"]}, {"x/c.csv"}, ""),
        ({"exclude": ["y"]}, {"a.md", "x/b.PY"}, ""),
        ({"extensions": ["py,.csv"]}, {"x/b.PY", "x/c.csv"}, ""),
        ({"max_depth": 1}, {"a.md", "x/b.PY"}, "1 folders deeper than 1"),
        ({"max_files": 1}, {"a.md"}, "2 beyond the maximum of 1"),
    ],
)
def test_a_selection_narrows_a_folder_and_limits_are_reported(
    workspace, write, selection, chosen, note
):
    write("a.md", "x/b.PY", "x/c.csv", "x/y/d.md")
    assert note in text_of(index(workspace, **selection))
    assert set(stored(workspace)) == chosen


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café au lait\n", "utf-8-sig"),
        ("café au lait\r\n", "utf-16"),
        ("Größe, déjà vu, “naïve”: 5 €\n", "cp1252"),
        ("Съешь ещё этих мягких французских булок, да выпей же чаю.\n" * 3, "cp1251"),
        ("これは日本語で書かれた説明書です。設定を変更してください。\n" * 3, "shift_jis"),
    ],
)
def test_a_file_reads_the_same_in_any_encoding(workspace, write, text, encoding):
    write("a.txt", text=text.encode(encoding))
    index(workspace, "a.txt", "")
    assert stored(workspace) == {"a.txt": text}


def test_refresh_follows_edits_and_deletions_and_keeps_the_handle(workspace, write, scratch):
    write("a.md", "b.md", "c.md", text="old")
    index(workspace)
    first, untouched = (workspace.store.sources.find(name) for name in ("p:a.md", "p:c.md"))
    write("a.md", text="newer")
    (scratch.project / "b.md").unlink()
    refresh(workspace)
    assert stored(workspace) == {"a.md": "newer", "c.md": "old"}
    assert workspace.store.sources.load(workspace.store.sources.find(first.handle)) == "newer"
    assert workspace.store.sources.find("p:c.md").id == untouched.id
    assert "2 unchanged" in text_of(index(workspace))


def searched(workspace):
    with contextlib.suppress(UserError):
        sources_for(workspace, None)
    return set(stored(workspace))


def test_a_search_takes_in_the_new_files_that_the_selection_and_rules_allow(workspace, write):
    write("a.md")
    write(".gitignore", text="draft.md\n")
    index(workspace, extensions=["md"], exclude=["old/"])
    write("b.md", "x/y/c.md", "d.txt", "old/e.md", "secret.md", "draft.md")
    assert searched(workspace) == {"a.md", "b.md", "x/y/c.md"}
    write(".gitignore", text="")
    assert "draft.md" in searched(workspace)


def test_a_folder_that_is_emptied_and_filled_again_is_followed(workspace, write, scratch):
    write("a.md")
    index(workspace)
    (scratch.project / "a.md").unlink()
    assert not searched(workspace)
    write("b.md")
    assert searched(workspace) == {"b.md"}


def test_what_is_purged_does_not_come_back(workspace, write):
    write("a.md", "b.md")
    index(workspace)
    purges = workspace.store.purges
    purges.execute(purges.of_source("p:a.md"))
    write("c.md")
    assert searched(workspace) == {"b.md", "c.md"}
    purges.execute(purges.of_source("p:"))
    write("d.md")
    assert not searched(workspace)
    assert not workspace.store.indexed.folders()


def test_an_unchanged_folder_is_not_walked(workspace, write, scratch, monkeypatch):
    write("docs/a.md")
    os.utime(scratch.project / "docs", (0, 0))
    index(workspace, "docs")
    monkeypatch.delattr(tree, "walk")
    assert searched(workspace) == {"a.md"}


def test_a_search_says_when_a_folder_has_outgrown_its_maximum(serve, write):
    write("docs/a.md", "docs/b.md")
    gateway = serve()
    gateway.call("ctx_index", path="docs", maxFiles=2)
    assert "maxFiles" not in gateway.text("ctx_search", queries=["walrus"], source="docs:")
    write("docs/c.md", text="walrus")
    assert "maxFiles" in gateway.text("ctx_search", queries=["walrus"], source="docs:")


def test_indexing_again_drops_what_git_now_ignores_and_keeps_the_rest(workspace, write):
    write("a.md", "b.md", "c.txt", "out/d.md")
    index(workspace)
    index(workspace, "b.md", "own")
    write(".gitignore", text="b.md\nout/\n")
    index(workspace, gitignore=False, max_files=1)
    assert "b.md" in stored(workspace)
    reply = text_of(index(workspace, include=["a.md"]))
    assert numbers(reply)[-2:] == ["2", "1"]  # Removed, and kept.
    assert set(stored(workspace)) == {"a.md", "c.txt", "own"}


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("ctx_read", {"source": "a.md"}),
        ("ctx_search", {"queries": ["walrus"]}),
        ("ctx_query", {"source": "a.md", "sql": "SELECT * FROM lines"}),
        ("ctx_execute", {"source": "a.md", "language": "shell", "code": 'echo "$FILE_CONTENT"'}),
    ],
)
def test_a_later_rule_covers_a_file_that_is_already_indexed(serve, write, tool, arguments):
    write("a.md", text="The walrus sleeps.")
    gateway = serve()
    gateway.call("ctx_index", path="a.md")
    assert "sleeps" in gateway.text(tool, **arguments)
    write(".claude/settings.json", text='{"permissions": {"deny": ["Read(./a.md)"]}}')
    assert "sleeps" not in gateway.text(tool, **arguments)


def test_a_label_used_again_replaces_and_unlabelled_content_does_not(workspace):
    for text in ("one", "two"):
        Indexer(workspace).content(text, "notes token=hunter2hunter2")
    assert list(stored(workspace).values()) == ["two"]
    assert "hunter2" not in str(stored(workspace))
    handles = [handle_of(Indexer(workspace).content(text).result) for text in ("a", "b")]
    sources = [workspace.store.sources.find(handle) for handle in handles]
    assert [workspace.store.sources.load(source) for source in sources] == ["a", "b"]


@pytest.mark.skipif(os.name == "nt", reason="needs links and named pipes")
def test_only_permitted_regular_files_are_read(workspace, write, scratch):
    write("a.md", "b.md", "secret.md", "../outside/c.md")
    write("image.md", text=b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    os.mkfifo(scratch.project / "pipe.md")
    for link, target in {"out": "../outside", "leak.md": "secret.md", "loop": "."}.items():
        (scratch.project / link).symlink_to(target)
    reply = text_of(index(workspace, follow_symlinks=True))
    assert set(stored(workspace)) == {"a.md", "b.md"}
    assert numbers(reply)[-3:] == ["3", "1", "1"]  # Refused, binary, and not a regular file.
    refusals = {
        "secret.md": "denied",
        "out/c.md": "outside",
        "no.md": "missing",
        "pipe.md": "regular",
    }
    for path, reason in refusals.items():
        with pytest.raises(UserError, match=reason):
            index(workspace, path)

    (scratch.project / "b.md").unlink()
    (scratch.project / "b.md").symlink_to("../outside/c.md")
    refresh(workspace)
    assert set(stored(workspace)) == {"a.md"}


def test_the_gateways_own_data_is_never_indexed(workspace, write, scratch):
    write("../data/tokens.json")
    with pytest.raises(UserError, match="own data"):
        Indexer(workspace, by_user=True).path(str(scratch.data), "", Selection(), lambda *_: None)


def test_a_file_over_the_limit_is_refused_unread(workspace, scratch):
    with (scratch.project / "huge.txt").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(UserError, match="100 MB"):
        index(workspace, "huge.txt")


def test_an_agent_indexes_with_progress_and_searches_what_is_current(serve, write):
    write("docs/a.md", text="# Pets\n\nThe walrus sleeps.\n")
    write("docs/b.md", text="# Plants\n\nThe fern grows.\n")
    gateway = serve()
    call = {"name": "ctx_index", "arguments": {"path": "docs", "maxFiles": "9"}}
    reply = gateway.request("tools/call", {**call, "_meta": {"progressToken": 1}})
    assert 'source "docs:"' in text_of(reply)
    assert gateway.wait_for("notifications/progress")["params"]["total"] == 2
    assert "sleeps" in gateway.text("ctx_search", queries=["walrus"], source="docs:")
    write("docs/a.md", text="# Pets\n\nThe walrus swims away.\n")
    found = gateway.text("ctx_search", queries=["walrus"])
    assert "swims" in found
    assert "sleeps" not in found
    assert "`path`" in gateway.text("ctx_index")


def test_the_user_indexes_from_a_shell_even_outside_the_project(cli, write):
    write("../notes/a.md", text="# Pets\n\nThe walrus sleeps.\n")
    assert "Indexed 1 file" in cli("index", "../notes", "--source", "mine").stdout
    assert "walrus sleeps" in cli("search", "walrus").stdout
    assert "is missing" in cli("index", "nowhere").stderr


def test_a_folder_is_purged_by_its_label_and_a_colon(cli, write, workspace):
    write("docs/a.md", "docs/b.md", "docs.md")
    for path in ("docs", "docs.md"):
        cli("index", path)
    cli("purge", "--source", "docs:", "--yes")
    assert list(stored(workspace)) == ["docs.md"]


def test_a_folder_named_like_a_secret_keeps_its_files_apart(workspace, write):
    write("tokens/a.md", "tokens/b.md")
    index(workspace, "tokens", "")
    assert set(stored(workspace)) == {"tokens:a.md", "tokens:b.md"}


def test_counting_what_is_left_out_stops_early(workspace, write):
    write(*(f"{number}.md" for number in range(1_100)))
    assert numbers(text_of(index(workspace, max_files=2)))[-2:] == ["1,000", "2"]
