"""What saves the agent a turn: asking with the call, reading whole, loading in scripts."""

import difflib
import json
import shutil

import pytest

from tests.support.scratch import upstream
from tests.support.wire import handle_of, text_of

ROWS = json.dumps([{"id": n, "team": "ab"[n % 2], "pad": f"{n:04}" * 10} for n in range(400)])


@pytest.fixture(scope="module")
def wire(module_scratch):
    takes_sql = {"name": "run", "inputSchema": {"type": "object", "properties": {"sql": {}}}}
    (listed := module_scratch.root / "tools.json").write_text(json.dumps([takes_sql]))
    database = upstream("db").replace('"]', f'", {json.dumps(str(listed))}]')
    with module_scratch.serve(upstream() + database) as wire:
        yield wire


def ask(wire, text, **question):
    return wire.call("ctx_call", name="up__echo", arguments={"text": text}, **question)


def diff_of(lines):
    old = [f"    total_{n} = price * {n}\n" for n in range(lines)]
    new = [line.replace("price", "cost") if n % 4 == 0 else line for n, line in enumerate(old)]
    return "diff --git a/m.py b/m.py\n" + "".join(
        difflib.unified_diff(old, new, "a/m.py", "b/m.py")
    )


@pytest.mark.parametrize(
    ("text", "question", "answer"),
    [
        (ROWS, {"sql": "SELECT count(*) n FROM t WHERE team = 'a'"}, "n\n200"),
        ('{"a": [1, 2]}', {"jq": ".a | add"}, "3"),
    ],
    ids=["large", "small"],
)
def test_a_query_is_answered_with_the_call(wire, text, question, answer):
    result = ask(wire, text, **question)
    head, _, rest = text_of(result).partition("\n")
    assert rest == answer
    assert handle_of(result) in head
    assert wire.read_whole(handle_of(result)) == text


@pytest.mark.parametrize("sql", ["SELECT squad FROM t", "SELECT id FROM t WHERE team = 'A'"])
def test_a_query_that_misses_brings_the_handle_and_the_real_columns(wire, sql):
    result = ask(wire, ROWS, sql=sql)
    assert not result.get("isError")
    assert all(column in text_of(result) for column in ("id", "team", "pad"))
    assert wire.read_whole(handle_of(result)) == ROWS


def test_the_query_may_join_an_earlier_result(wire):
    earlier = handle_of(wire.call("up__echo", text=ROWS))
    sql = f"SELECT e.team FROM t JOIN {earlier} e USING (id)"
    assert text_of(ask(wire, '[{"id": 3}, {"id": 4}]', sql=sql)).endswith("team\nb\na")


def test_an_upstreams_error_is_shown_and_not_queried(wire):
    failure = {"content": [{"type": "text", "text": "no such repo"}], "isError": True}
    assert wire.call("ctx_call", name="up__reply", arguments={"result": failure}, jq=".") == failure


def test_a_spread_sql_goes_to_a_tool_that_takes_one(wire):
    arrived = json.loads(wire.text("ctx_call", name="db__run", sql="SELECT 1"))
    assert arrived["arguments"] == {"sql": "SELECT 1"}
    assert wire.text("ctx_call", name="db__run", sql="SELECT 1", jq=".name").endswith('"run"')


def test_a_question_that_cannot_be_asked_stops_the_call(wire, serve):
    both = wire.call("ctx_call", name="up__crash", sql="x", jq="y")
    assert both["isError"]
    assert all(name in text_of(both) for name in ("sql", "jq", "intent", "raw"))
    denying = serve(upstream() + "[tools.ctx_query]\ndeny = true\n")
    denied = ask(denying, ROWS, jq="length")
    assert denied["isError"]
    assert "up__echo" in text_of(denied)


@pytest.mark.parametrize("lead", ["", "commit 0123abcd\nAuthor: A <a@example.com>\n\n    Fix\n\n"])
def test_a_diff_passes_whole_and_can_be_queried(wire, lead):
    text = lead + diff_of(650)
    assert 20_000 < len(text) < 32_000
    result = wire.call("up__echo", text=text)
    assert text_of(result) == text
    sql = "SELECT count(*) n FROM lines WHERE text LIKE '+ %'"
    assert wire.text("ctx_query", source=handle_of(result), sql=sql) == "n\n163"


def test_a_long_diff_is_read_in_the_pages_that_its_digest_names(wire):
    text = diff_of(6_900)
    assert 255_000 < len(text) < 275_000
    digest = wire.call("up__echo", text=text)
    assert text_of(digest).endswith("limit=40000.")
    pages, offset = [], 0
    while offset is not None:
        page = wire.call("ctx_read", source=handle_of(digest), offset=offset, limit=40_000)
        pages.append(page["content"][0]["text"])
        offset = page.get("_meta", {}).get("ctx-gateway/next")
    assert (len(pages), "".join(pages)) == (7, text)


def test_the_digest_says_when_one_read_gives_everything(wire):
    digest = wire.call("up__echo", text=ROWS)
    assert f"limit={len(ROWS)}" in text_of(digest)
    assert wire.text("ctx_read", source=handle_of(digest), limit=len(ROWS)) == ROWS


def test_a_limit_past_the_clients_is_cut_with_a_notice(wire):
    source = handle_of(wire.call("up__echo", text=ROWS * 2))
    page, notice = wire.call("ctx_read", source=source, limit=100_000)["content"]
    assert len(page["text"]) == 40_000
    assert notice["text"].count("40000") == 2  # The next offset, and the largest limit.


def test_a_text_sent_twice_counts_once(wire):
    text = "A line of notes.\n" * 500
    twice = {"content": [{"type": "text", "text": text}], "structuredContent": {"content": text}}
    assert wire.call("up__reply", result=twice) == twice
    twice["structuredContent"] = {"content": text.upper()}
    assert text.upper()[:15] in wire.read_whole(handle_of(wire.call("up__reply", result=twice)))


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "print(len(load('A')) + len(load('B')))"),
        ("javascript", "console.log(load('A').length + load('B').length)"),
        ("shell", 'cat "$CTX_SOURCES/A" "$CTX_SOURCES/B" | wc -c | tr -d " "'),
    ],
)
def test_a_script_reads_several_results(wire, language, code):
    if language == "javascript" and not shutil.which("node"):
        pytest.skip("Node.js is not installed")
    a, b = (handle_of(wire.call("up__echo", text=ROWS * n)) for n in (1, 2))
    given = {"source": [a, b]} if language == "shell" else {}
    code = code.replace("'A'", repr(a)).replace("'B'", repr(b))
    code = code.replace("/A", f"/{a}").replace("/B", f"/{b}")
    assert wire.text("ctx_execute", language=language, code=code, **given).strip() == str(
        3 * len(ROWS)
    )


def test_loading_what_is_not_stored_raises_in_the_script(wire):
    failed = wire.call("ctx_execute", language="python", code="load('r_aaaaaaaaaa')")
    assert failed["isError"]
    assert "r_aaaaaaaaaa" in text_of(failed)


def test_found_tools_show_whether_a_script_may_call_them(wire):
    assert "up__echo() [s]" in wire.text("ctx_tools", query="echo")
    assert "up__crash() The" in wire.text("ctx_tools", query="crash")
