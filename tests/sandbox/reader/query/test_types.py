"""Numbers in strings and dates compare as they were meant, or the reply says that they do not."""

import json

import pytest

from policies.base.errors import UserError
from sandbox.reader.formats.model import NamedTable
from sandbox.reader.query.sql import Database
from sandbox.reader.texts import Text


def database(value):
    return Database({"r": Text(json.dumps(value))}, ["r"])


def ask(values, sql, name="v"):
    answer = database([{"id": n, name: value} for n, value in enumerate(values)]).run(sql)
    return answer.text.split("\n")[1:], " ".join(answer.notices)


@pytest.mark.parametrize(
    ("values", "sql", "expected"),
    [
        (["98.99", "1489.20", "7.00"], "SELECT max(v) FROM t", "1489.2"),
        (["98.99", "1489.20", "7.00"], "SELECT count(*) FROM t WHERE v > 1000", "1"),
        (["98.99", "1489.20", "7.00"], "SELECT count(*) FROM t WHERE v = '7.00'", "1"),
        (["9", 10, "11"], "SELECT count(*) FROM t HAVING min(v) < 10", "3"),
        (["9007199254740993", "5"], "SELECT max(v) FROM t", "9007199254740993"),
    ],
)
def test_numbers_sent_as_strings_are_numbers(values, sql, expected):
    assert ask(values, sql) == ([expected], "")


@pytest.mark.parametrize(
    "values", [["1.9", "1.10"], ["007", "12"], ["1712345678.120000"] * 2, [str(2**64), "1"]]
)
def test_what_would_change_as_a_number_stays_as_written(values):
    assert ask(values, "SELECT v FROM t")[0] == values


@pytest.mark.parametrize(
    "in_order",
    [
        ["Wed Jan 3 10:00:00 2024 +0000", "Fri Feb 2 09:00:00 2024 +0000"],
        ["2024-01-31T23:30:00+00:00", "2024-01-31T20:00:00-05:00"],
        ["31/01/2024", "01/02/2024"],
        ["9/30/2023 1:05 PM", "10/1/2024 9:00 AM"],
        ["28.12.2023", "03.02.2024"],
        ["30/Dec/2023:10:00:00 +0000", "02/Feb/2024:10:00:00 +0000"],
        ["Mon, 01 Jan 2024 00:00:00 GMT", "Fri, 02 Feb 2024 00:00:00 GMT"],
    ],
)
def test_dates_compare_by_time_and_stay_as_written(in_order):
    assert in_order != sorted(in_order)
    assert ask(in_order[::-1], "SELECT v FROM t ORDER BY v") == (in_order, "")
    assert ask(in_order, "SELECT min(v), max(v) FROM t") == (["\t".join(in_order)], "")
    assert ask(in_order, "SELECT id FROM t WHERE iso(v) >= '2024-02-01'") == (["1"], "")


def test_a_date_compares_with_an_iso_one_in_the_query():
    days = ["31/01/2024", "01/02/2024", "15/03/2024"]
    assert ask(days, "SELECT id FROM t WHERE v >= '2024-02' AND v < '2024-03-01'") == (["1"], "")
    assert ask(days, "SELECT strftime('%m', v) FROM t") == (["01", "02", "03"], "")
    assert "iso(" in ask(days, "SELECT substr(v, 1, 7) FROM t")[1]


def test_times_keep_their_nanoseconds_and_take_a_bound_that_is_no_time():
    times = [f"2026-02-28T10:00:00.00000000{n}Z" for n in (2, 1, 0)] + ["2026-02-28 10:00 UTC"]
    assert ask(times, "SELECT count(DISTINCT v), max(v) FROM t")[0] == [f"3\t{times[0]}"]
    assert ask(times, "SELECT count(*) FROM t WHERE v < '2026-02-31'")[0] == ["4"]


def test_a_time_without_a_zone_is_said_to_be_utc_beside_offsets():
    rows, said = ask(["2026-03-01T01:00:00+02:00"] * 2, "SELECT id FROM t WHERE v < '2026-03-01'")
    assert rows == ["0", "1"]
    assert "UTC" in said


@pytest.mark.parametrize("values", [["12", "n/a", "7", "9"], [12, "", 7, 9], [12, "none", 7, 9]])
def test_a_word_is_no_amount(values):
    rows, said = ask(values, "SELECT min(v), max(v), avg(v) * 3 FROM t")
    assert rows == ["7\t12\t28.0"]
    assert repr(values[1]) in said


def test_the_extremes_of_two_columns_compare_by_time():
    rows = [{"a": "2026-03-28T10:00:00Z", "b": "2026-03-28 11:00:00"}] * 3
    assert database(rows).run("SELECT max(a) < max(b) FROM t").text == "max(a) < max(b)\n1"


def test_a_long_literal_keeps_its_digits():
    values = ["0.1234567890123456789", "0.1234567890123456788"]
    assert ask(values, f"SELECT id FROM t WHERE v = {values[1]}") == (["1"], "")


def test_a_sum_that_takes_in_a_total_says_so():
    assert "total" in ask([*range(9), 36], "SELECT sum(v) FROM t")[1]
    assert ask([*range(9), 37], "SELECT sum(v) FROM t") == (["73"], "")


def test_arithmetic_on_long_decimals_is_said_to_round():
    assert "rounds" in ask(["0.1234567890123456789", "2"], "SELECT sum(v) FROM t")[1]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (["01/02/2024", "03/01/2024"], "not by time"),
        (["Dec 31 10:00:00", "Jan  1 09:00:00"], "not by time"),
        (["2 days ago", "10 days ago"], "not by time"),
        (["12", "<5", "7", "9"], "take a word for 0"),
        ([12, "<5", 7], "text among its numbers"),
        (["1.9.0", "1.10.0"], "'1.9.0' > '1.10.0'"),
        ([None, None], "NULL in every row"),
    ],
)
@pytest.mark.parametrize("column", ["v", "c2"])
def test_an_order_that_misleads_is_named(values, said, column):
    assert said in ask(values, f"SELECT max({column}) FROM t")[1]


def test_iso_dates_and_words_need_no_notice():
    for values in (["2024-01-05T10:00:00Z", "2023-12-01T10:00:00.5Z"], ["pear", "apple"]):
        assert ask(values, "SELECT max(v) FROM t") == ([values[0]], "")


REPORT = {"results": [{"file": f"f{n}", "messages": [{"line": n}] * n} for n in range(4)]}


@pytest.mark.parametrize(
    ("path", "expected"), [(".results[].messages[]", "6\t14"), (".results[3].messages", "3\t9")]
)
def test_a_path_chooses_t_for_one_query(path, expected):
    report = database(REPORT)
    assert report.run("SELECT count(*), sum(line) FROM t", path).text.endswith(f"\n{expected}")
    assert report.run("SELECT count(file) FROM t").text.endswith("\n4")


@pytest.mark.parametrize(("path", "said"), [(".nope", "leads to nothing"), ("a b", "a jq path")])
def test_a_wrong_path_is_an_error_not_an_empty_table(path, said):
    with pytest.raises(UserError, match=said):
        database(REPORT).run("SELECT count(*) FROM t", path)


def test_other_tables_load_when_named_and_errors_point_to_them():
    text = Text(json.dumps([{"file": "a"}, {"file": "b"}]))
    notes = NamedTable("Notes", ["_parent", "says"], 1, lambda: [{"_parent": 2, "says": "hi"}])
    text.document.tables = lambda: [notes]
    joined = Database({"r": text}, ["r"])
    with pytest.raises(UserError, match=r"Notes\b.*Notes\(_parent, says\)"):
        joined.run("SELECT says FROM t")
    answer = joined.run("SELECT file, says FROM t JOIN notes ON _parent = t.rowid")
    assert answer.text == "file\tsays\nb\thi"


def test_rows_of_many_shapes_keep_their_order_beside_values_that_sqlite_refuses():
    rows = [{"id": n, f"k{n % 3}": n} for n in range(2_500)]
    rows[1_500]["k0"], rows[1_501]["k1"] = 2**64, "half \ud800"
    sql = "SELECT count(*), sum(rowid = id + 1), max(k0), max(k1 || ''), count(k2) FROM t"
    assert database(rows).run(sql).text.split("\n")[1] == f"2500\t2500\t{2**64}\thalf \ufffd\t833"
