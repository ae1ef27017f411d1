import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.base.utf8 import utf8_length
from sandbox.reader.formats.choose import parse
from sandbox.reader.search.answers import answer
from sandbox.reader.search.index import Index
from sandbox.reader.search.rows import lowest, pack, unpack
from store.sources import Origin

NOTES = [
    "Running the migrations failed twice",
    "NullPointerException in the podIP lookup",
    "Café Zoë moved to Łódź",
    "使用netstat检查监听端口的进程",
    "Prefer C++ here, and a->b over (*a).b",
    "C is enough: a, b",
    "Biochemical synchronizing of TRUSTED_HOSTS",
    "OR NOT NEAR are only words",
    "The import report has status 1500",
    "The port has status 500",
]


@pytest.fixture
def search():
    def search(content, *queries, budget=2000, **options):
        text = content if isinstance(content, str) else json.dumps(content)
        return answer([Index(parse(text))], queries, budget, **options)[0]

    return search


def issues(bodies):
    return [
        {"number": 7000 + n, "title": f"Issue {n}", "body": body} for n, body in enumerate(bodies)
    ]


def numbers(reply):
    """Those of its first line."""
    return [int(number) for number in re.findall(r"\d+", reply.splitlines()[0])]


def quoted(reply):
    return [int(number) - 1 for number in re.findall(r"\[record (\d+)\]", reply)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("run migration", 0),
        ("migartions", 0),
        ("pointer exception", 1),
        ("ip", 1),
        ("null_pointer_exception", 1),
        ("cafe zoe lodz", 2),
        ("Zoe\u0308", 2),
        ("端口", 3),
        ("检查端口", 3),
        ("netstat", 3),
        ("C++", 4),
        ("a->b", 4),
        ("->", 4),
        ("chemi", 6),
        ("syncronize", 6),
        ("trusted-hosts", 6),
        ("TrustedHosts", 6),
        ("NOT NEAR", 7),
        ("port", 9),
        ("500", 9),
        ('Which has "status 500"?', 9),
    ],
)
def test_a_word_is_found_in_any_form_and_only_there(search, query, expected):
    reply = search(issues(NOTES), query)
    assert quoted(reply)[0] == expected
    assert ": 1 of 10 " in reply


def test_the_reply_says_what_it_corrected_and_what_it_did_not_find(search):
    summary = search(issues(NOTES), "migartions zebra").splitlines()[0]
    assert re.search(r"migartions.*migrations.*zebra", summary.rpartition('"')[2])
    assert numbers(nothing := search(issues(NOTES), "zebra")) == [0, 10]
    assert nothing.count("zebra") == 2


def test_a_title_outranks_a_body_and_near_words_outrank_far_ones(search):
    rows = issues(["cache " + "word " * 80 + "expiry", "word " * 80 + "cache expiry", "x", "x"])
    assert quoted(search(rows, "cache expiry")) == [1, 0]
    rows[2]["title"] = "Cache"
    assert quoted(search(rows, "cache"))[0] == 2


def test_every_match_is_named_even_when_the_query_has_a_needless_word(search):
    bodies = ["a timeout in the pool" if n % 5 == 0 else "a plain bug" for n in range(400)]
    reply = search(issues(bodies), "timeout items")
    assert ": 80 of 400" in reply
    assert sorted(set(re.findall(r"\b7\d\d\d\b", reply))) == [
        str(7000 + n) for n in range(0, 400, 5)
    ]
    few = search(issues([*bodies[:40], "a timeout bug"]), "timeout bugs")
    assert all(str(7000 + n) in few for n in range(0, 41, 5))


def test_too_many_matches_are_counted_not_listed(search):
    reply = search(issues(["same thing"] * 3000), "thing")
    assert "3,000 of 3,000" in reply
    assert "2,991 more" in reply


def test_a_field_that_the_query_names_is_shown_from_deep_inside(search):
    padding = {f"option{n}": f"setting number {n}" for n in range(80)}
    pods = [
        {"name": name, **padding, "spec": {"containers": [{"ports": [1], "image": f"img/v{n}"}]}}
        for n, name in enumerate(["alpha", "bravo", "charlie"])
    ]
    assert "spec.containers[0].image: img/v1" in search(pods, "bravo image")


def test_a_passage_of_a_long_section_is_exact_and_carries_its_path(search):
    filler = "".join(f"Sentence {n} says little.\n\n" for n in range(200))
    text = (
        f"# Guide\n\n## Setup\n\n### Proxy\n\n{filler}Set RETRY_LIMIT to nine.\n\n{filler}## End\n"
    )
    _, title, passage = search(text, "retry limit").split("\n", 2)
    assert re.fullmatch(r"\[record \d+\] Proxy \(.*Setup\)", title)
    assert "RETRY_LIMIT to nine" in passage
    assert passage[0] == passage[-1] == "…"
    assert passage.strip("…") in text


def test_queries_share_a_budget_and_repeat_no_hit(search):
    reply = search(issues(NOTES), "migrations", "failed twice", "lookup", budget=900)
    assert (reply.count("Running the migrations"), reply.count("(above)")) == (1, 1)
    assert "podIP" in reply


def test_a_large_log_is_searched_to_its_last_line(search):
    log = "".join(
        f"2026-01-01 10:00:00 INFO request {n} served from the pool\n" for n in range(45_000)
    )
    log += "2026-01-01 10:00:01 ERROR OutOfMemoryError in\0the pool"
    assert "45,001 of 45,001" in search(log, "pool")
    assert "45,000 of 45,001" in search(log, "serving 10:00:00")
    for number in (0, 4_999, 5_000, 22_499, 22_500, 44_999):
        assert quoted(search(log, f'"request {number}"'))[0] == number
    reply = search(log, "memory pool")
    assert quoted(reply)[0] == 45_000
    assert ": 1 of 45,001" in reply


@given(st.sets(st.integers(0, 300)))
def test_sets_of_rows_survive_packing(numbers):
    packed = pack(numbers, 301)
    assert list(unpack(packed)) == sorted(numbers)
    assert lowest(packed) == min(numbers, default=-1)


def test_without_a_source_the_whole_project_is_searched(scratch, store, reader):
    for n in range(60):
        store.sources.save(f"Routine report {n}\n", Origin("tool", f"report{n}"))
    wanted = store.sources.save(json.dumps(issues(NOTES)), Origin("tool", "notes"))
    for query in ("migration", "migartions", "pointer", "chemi", "端口", "lodz"):
        found = reader.search(None, [query], 2000)
        assert found.best == wanted
        assert f"[{wanted.handle} notes record" in found.text
    assert "24 of 60 sources" in reader.search(None, ["routine"], 2000).text

    store.sources.remove([wanted.id])
    assert reader.search(None, ["migration"], 2000).best is None
    assert not store.directory.having(["lodz"])


SYNTAX = st.lists(
    st.sampled_from([*"\"'*()^:-+ \0\\%_\ud800²½", "AND", "NEAR", "port", "端", "É"])
).map("".join)


@settings(max_examples=150)
@given(
    st.lists(st.text() | SYNTAX, min_size=1, max_size=3), st.text() | SYNTAX, st.integers(100, 2000)
)
def test_no_query_or_text_breaks_a_search_or_its_budget(search, queries, text, budget):
    for content in (issues([*NOTES, text]), text):
        assert (
            0 < utf8_length(search(content, *queries, budget=budget, context=budget % 3)) <= budget
        )


def test_listed_matches_show_the_field_asked_for_or_how_they_differ(search):
    rows = [
        {"sku": f"A{n}X", "name": "bolt" if n < 6 else "nut", "price": n + 0.5} for n in range(9)
    ]
    assert "(price: 5.5)" in search(rows, "bolt price")
    log = "".join(f"2026-01-01 10:00:0{n} WARN Login refused for user{n} today\n" for n in range(9))
    assert "10:00:08 WARN …user8" in search(log, "refused")


def test_a_word_that_the_text_writes_as_two_is_found(search):
    reply = search(issues(["Midway is closed", "Delays at O'Hare", "A hare and an o"]), "ohare")
    assert quoted(reply) == [1]


def test_the_last_few_matching_rows_come_with_their_values(search):
    rows = [
        {"id": n, "name": f"Port {n}" if n < 5 else f"Field {n}", "depth": n + 0.5, "berths": n * 7}
        for n in range(25)
    ]
    assert "Port 4 (4.5, 28)" in search(rows, "port")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("2024-01-15", [0, 1]),
        ("10:30:00", [0]),
        ("1.2.3", [3]),
        ("3.11", [5]),
        ("1,234", [6]),
        ("2024-01-17", []),
    ],
)
def test_a_date_or_version_is_found_beside_letters_and_never_in_pieces(search, query, expected):
    notes = ["2024-01-15T10:30:00Z", "app-2024-01-15.log", "2024-01-16T15:17:00Z 2024-01-150"]
    notes += ["tag v1.2.3", "ticket 123 or 311 for 11.2.3 and 1-2-3", "python3.11", "1234 units"]
    assert sorted(quoted(search(issues(notes), query))) == expected


@pytest.mark.parametrize(("query", "expected"), [("deprecated", [3]), ("error", [5]), ("-5", [7])])
def test_a_flag_a_rarely_filled_field_and_a_sign_tell_rows_apart(search, query, expected):
    rows = [{"name": f"api{n}", "deprecated": n == 3, "error": None, "delta": 5} for n in range(20)]
    rows[5]["error"], rows[7]["delta"] = "disk full", -5
    assert quoted(search(rows, query)) == expected


def test_an_opposite_is_no_match_but_a_part_of_a_name_is(search):
    reply = search(issues(["active", "inactive", "inactive", "HyperActive", "off"]), "active")
    assert numbers(reply) == [2, 5]
    assert quoted(reply) == [0, 3]


@pytest.mark.parametrize(
    ("name", "longer"),
    [
        ("get_user", "get_user_by_id"),
        ("getUser", "getUsers"),
        ("body-parser", "body-parser-xml"),
        ("token", "token_count"),
        ("connect", "connection"),
    ],
)
def test_an_exact_word_outranks_longer_ones_however_many_and_prominent(search, name, longer):
    rows = [{"title": longer, "body": f"{longer} {longer}"} for _ in range(700)]
    rows[650] = {"title": "Other", "body": f"{'filler ' * 40} then {name}()"}
    assert quoted(search(rows, name))[0] == 650


def test_a_description_prefers_a_short_record_to_one_that_has_everything(search):
    ragbag = "sort a list, read the length of a file, " + "and much else " * 200
    rows = issues([ragbag, "sort list", *["words"] * 30])
    assert quoted(search(rows, "sort list words length"))[0] == 1


@pytest.mark.parametrize("letters", ["数据库连接失败", "привет", "abcdef"])
def test_a_word_too_long_for_the_index_is_searched_to_its_end(search, letters):
    needle = {"数": "端口监听", "п": "щёлочь", "a": "zebra"}[letters[0]]
    assert quoted(search(issues([*NOTES[:3], f"{letters * 7000}{needle}"]), needle)) == [3]


def test_hits_and_further_matches_carry_their_file(search):
    folder = "packages/" + "a_long_folder/" * 8
    rows = [
        {
            "id": n,
            "title": f"Unused import {n}",
            "file": f"{folder}part{n // 10}.py",
            "x": "y " * 400,
        }
        for n in range(40)
    ]
    _, *lines = search(rows, "unused").splitlines()
    assert all(".py" in line for line in lines if line.startswith("[record"))
    assert all(f"part{n}.py)" in lines[-1] for n in range(4))


def test_a_match_in_a_nested_item_comes_with_that_items_id(search):
    def finding(n):
        return {"RuleID": f"R-{n}", "about": "words " * 50, "package": f"lib{n}x"}

    rows = [{"target": name, "findings": list(map(finding, range(5)))} for name in "ab"]
    assert "findings[3].RuleID: R-3" in search(rows, "lib3x")


LOG = "".join(
    f"2026-01-01 10:00:00 INFO step {n} {'boom' * (n in (0, 20, 22))}\n" for n in range(99)
)


def test_context_shows_the_records_either_side_once(search):
    assert sorted(quoted(search(LOG, "boom", context=2))) == [0, 1, 2, *range(18, 25)]
    assert quoted(search(LOG, '"step 50"', context=1)) == [49, 50, 51]
    assert "body: c" in search(issues(["a", "needle", "c"]), "needle", context=1)


def test_context_that_does_not_fit_keeps_the_nearest_and_marks_the_gap(search):
    reply = search(LOG, '"step 50"', context=10**9, budget=500)
    assert utf8_length(reply) <= 500
    assert quoted(reply) == list(range(min(quoted(reply)), max(quoted(reply)) + 1))
    assert {49, 50, 51} < set(quoted(reply))
    assert reply.splitlines().count("  …") == 2


def test_a_doubted_reading_is_searched_with_its_doubt(search):
    page = "<!doctype html><html><body><h1>Shop</h1><div><p>Tea and"
    (doubt,) = parse(page).doubts
    assert doubt in search(page, "coffee").splitlines()[0]


@pytest.mark.parametrize("count", [300, 30_000])
def test_a_title_is_not_searched_across_its_end_or_its_cut(search, count):
    said = "x" * 60 + " peer 10.0.0.12 sent order 4567"
    items = [{"id": n, "name": f"web server {n % 50}", "note": "y" * 60} for n in range(count)]
    assert search(items, "7-57").partition("\n")[0].count(f"1 of {count:,}") == 0
    rows = "id,message\n" + "".join(f"{n},{said[n % 40 :]}{' z' * 30}\n" for n in range(count))
    index = Index(parse(rows))
    assert any(record.title.endswith("10.0.0.1…") for record in index.document.records[:40])
    assert index.rows_with(["10 0 0 1"]) == 0
    assert index.rows_with(["10 0 0 12"]).bit_count() == count
