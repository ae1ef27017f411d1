"""Search by meaning, with the real model in real workers."""

import json
import re
import threading
import time
from contextlib import closing

import psutil
import pytest

from gateway.catalog.catalog import Catalog
from gateway.catalog.listing import signatures
from gateway.pipeline.workspace import Workspace
from policies.file.model import Policy, SearchSettings
from sandbox.meaning.embedder import Embedder
from sandbox.meaning.model import locate
from store.sources import Hints, Origin
from tests.support.scratch import upstream, write
from tests.support.wire import DEADLINE

SECTIONS = {
    "Refunds": "Customers get their money back within thirty days of a purchase.",
    "Deploying": "Push the image to the registry, then roll the pods one at a time.",
    "Holidays": "Staff may take twenty-five days of paid leave each year.",
    "Limits": "The uploader reads retry_limit from the settings.",
    "Trying again": "How many times a failed request is retried, and the limit on those attempts.",
    "Kitchen": "Rinse the cups, and descale the kettle monthly.",
}
HANDBOOK = "# Handbook\n\n" + "".join(f"## {name}\n\n{text}\n\n" for name, text in SECTIONS.items())
TOOLS = {
    "convert_to_markdown": "Convert a resource described by an http:, https:, file: or data: URI "
    "to markdown",
    "create_issue": "Create a new issue in a repository",
    "get_forecast": "Temperature, wind and precipitation for the coming days",
    "list_pods": "List the pods in a Kubernetes namespace",
    "run_query": "Run a SQL statement against the database",
    "send_message": "Post to a chat channel",
    "git_commit": "Record changes to the repository",
    "browser_click": "Click an element of the page",
}


@pytest.fixture
def workspace(scratch, model_folder):
    policy = Policy(search=SearchSettings(model=str(model_folder)))
    with closing(Workspace(scratch.places, policy)) as workspace:
        yield workspace


@pytest.fixture
def model_policy(model_folder):
    return f"[search]\nmodel = {json.dumps(str(model_folder))}\nthrottle = false\n"


def stored(workspace, text=HANDBOOK, tool="ctx_index", name="handbook.md"):
    return workspace.store.sources.save(text, Origin(tool, name, hints=Hints(file_name=name)))


def search(workspace, query, sources=None):
    """The reply once everything is embedded."""
    workspace.nearby(sources, [query])
    list(workspace.meaning().progress())
    nearby = workspace.nearby(sources, [query])
    return workspace.reader.search(sources, [query], 2_000, nearby=nearby).text


def by_words(workspace, query, sources=None):
    return workspace.reader.search(sources, [query], 2_000).text


def find_tools(workspace, need):
    tools = [{"name": n, "description": text, "inputSchema": {}} for n, text in TOOLS.items()]
    catalog, meaning = Catalog(Policy(), {"up": tools}, []), workspace.meaning()
    finder = catalog.finder
    meaning.prepare_tools(catalog.described)
    list(meaning.progress())
    return signatures(*finder.rank(need, meaning.of_tools(finder.servers, need))).splitlines()


def eventually(ask, wanted):
    deadline = time.monotonic() + DEADLINE
    while wanted not in (reply := ask()):
        assert time.monotonic() < deadline, reply
        time.sleep(0.1)
    return reply


@pytest.mark.parametrize(
    ("need", "tool"),
    [("talk to my colleagues", "send_message"), ("will it rain tomorrow", "get_forecast")],
)
def test_a_tool_is_found_without_a_word_in_common(workspace, need, tool):
    first = find_tools(workspace, need)[0]
    assert first.startswith(f"up__{tool}(")
    assert first.endswith("(by meaning)")


def test_a_converter_is_found_by_what_it_is_wanted_for(workspace):
    assert find_tools(workspace, "pdf to text")[0].startswith("up__convert_to_markdown(")


def test_a_tools_name_finds_it_first(workspace):
    for name in TOOLS:
        first = find_tools(workspace, name)[0]
        assert first.startswith(f"up__{name}(")
        assert "by meaning" not in first


def test_a_hit_by_meaning_says_so_and_is_not_counted(workspace):
    sources = [stored(workspace)]
    count, first, *_ = search(workspace, "vacation allowance", sources).splitlines()
    assert count == by_words(workspace, "vacation allowance", sources)
    assert re.search(r"by meaning.*Holidays", first)


def test_a_search_of_the_project_opens_a_file_that_has_none_of_its_words(workspace):
    stored(workspace, "# Garden\n\nWater the roses at dawn.\n", name="garden.md")
    stored(workspace)
    assert SECTIONS["Holidays"] in search(workspace, "vacation allowance")


@pytest.mark.parametrize(
    "query", ["retry_limit", "how many attempts retry_limit", "retry_limits_v2", "zebra stripes"]
)
def test_names_and_unrelated_queries_are_answered_by_words(workspace, query):
    sources = [stored(workspace)]
    assert search(workspace, query, sources) == by_words(workspace, query, sources)


@pytest.mark.parametrize("query", ["删除文件 空间", "удалить файл", "df 磁盘空间没有释放"])
def test_a_script_that_the_model_cannot_read_is_left_to_words(workspace, query):
    text = "# 手册\n\n## 网络\n\n检查连接。\n\n## Сеть\n\nПроверьте соединение.\n"
    sources = [stored(workspace, text)]
    search(workspace, "network", sources)
    assert workspace.nearby(sources, ["network"]).similarities
    assert not workspace.nearby(sources, [query]).similarities


def test_the_quote_is_the_nearest_passage_of_a_long_record(workspace):
    filler = "The build machine compiles each module and links the results together.\n" * 26
    wanted = "Staff may take twenty-five days of paid leave each year, and time off at Christmas.\n"
    text = f"## First\n\n{filler}{wanted * 12}\n## Second\n\n{filler}"
    assert "paid leave" in search(workspace, "vacation allowance", [stored(workspace, text)])


def test_a_tools_document_is_embedded_but_not_its_table(workspace):
    document = stored(workspace, tool="up__get")
    assert "by meaning" in search(workspace, "vacation allowance", [document])
    rows = json.dumps([{"name": name, "text": text} for name, text in SECTIONS.items()])
    table = stored(workspace, rows, tool="up__get", name="")
    assert "by meaning" not in search(workspace, "vacation allowance", [table])


def test_no_user_finds_or_shares_anothers_vectors(workspace, scratch):
    ann, bob = (workspace.for_user(name, workspace.policy) for name in ("ann", "bob"))
    stored(ann)
    assert "Holidays" in search(ann, "vacation allowance")
    assert "Holidays" not in search(bob, "vacation allowance")
    stored(bob)
    assert "Holidays" in search(bob, "vacation allowance")
    assert scratch.sql("SELECT count(DISTINCT key) FROM vectors") == [(2,)]


def test_a_server_answers_by_words_while_the_background_is_stuck(workspace):
    released = threading.Event()

    def stuck(_):
        released.wait()
        yield

    sources = [stored(workspace)]
    with workspace.serving():
        workspace.meaning()._embedder.add("lane", "stuck", stuck)
        assert not workspace.nearby(sources, ["vacation"]).similarities
        released.set()
        assert "Holidays" in search(workspace, "vacation allowance", sources)


def test_lanes_take_turns(scratch, model_folder):
    steps = []

    def job(name, count):
        def run(_):
            for _ in range(count):
                steps.append(name)
                yield

        return run

    with closing(Embedder(locate(str(model_folder), scratch.places))) as embedder:
        with embedder._changed:
            embedder.add("ann", "long", job("ann", 50))
            embedder.add("bob", "short", job("bob", 2))
        embedder.wait(DEADLINE)
    assert steps[:4] == ["ann", "bob"] * 2


def test_a_worker_that_dies_is_replaced_and_none_outlives_its_workspace(workspace):
    sources = [stored(workspace)]
    search(workspace, "vacation allowance", sources)
    embedder = workspace.meaning()._embedder
    psutil.Process(embedder.running().worker.pid).kill()
    assert "Holidays" in search(workspace, "vacation allowance", sources)
    pid = embedder.running().worker.pid
    workspace.close()
    assert not psutil.pid_exists(pid)


def test_a_gateway_serves_both_searches_and_a_purge_takes_the_vectors(scratch, serve, model_policy):
    write(scratch.project / "handbook.md", HANDBOOK)
    gateway = serve(model_policy + upstream())
    gateway.call("ctx_index", path="handbook.md")
    eventually(lambda: gateway.text("ctx_search", queries=["vacation allowance"]), "Holidays")
    eventually(lambda: gateway.text("ctx_tools", query="reverberation"), "(by meaning)")
    kept = "SELECT count(payload) FROM vectors"
    assert scratch.sql(kept) == [(1,)]
    assert scratch.run("purge", "--yes").returncode == 0
    assert scratch.sql(kept) == [(0,)]


def test_the_commands_embed_once_and_doctor_tries_the_model(scratch, cli, policy, model_policy):
    policy(model_policy)
    cli("index", write(scratch.project / "handbook.md", HANDBOOK))
    made = scratch.sql("SELECT made FROM vectors")
    assert "Holidays" in cli("search", "vacation allowance").stdout
    assert made == scratch.sql("SELECT made FROM vectors") != []
    assert "[OK] meaning" in cli("doctor").stdout


def test_a_damaged_model_leaves_search_by_words(scratch, cli, policy, model_folder):
    write(scratch.project / "model/model.onnx", "not a model")
    write(scratch.project / "model/tokenizer.json", "{}")
    policy('[search]\nmodel = "./model"\n')
    cli("index", write(scratch.project / "handbook.md", HANDBOOK))
    assert "Kitchen" in cli("search", "kettle").stdout
    assert "[WARN] meaning" in cli("doctor").stdout
    refused = cli("fetch-model")
    assert (refused.returncode, "Traceback" in refused.stderr) == (1, False)
