"""Times compare by time in any spelling, or the reply says that they do not."""

import pytest

from tests.sandbox.reader.query.test_types import ask, database

DAYS = [f"2025-06-{day:02}T08:00:00Z" for day in range(1, 21)]
SECONDS = [1748764800 + 86400 * day for day in range(20)]
OFFSETS = ["2025-06-02T01:00:00Z", "2025-06-01T22:30:00-04:00", None]
CLOCKS = ["12:10 AM", "8:45 AM", "11:00 am", "12:30 PM", "2:15 PM"]


@pytest.mark.parametrize(
    "in_order",
    [
        ["2025-06-01 11:00:00 EDT", "2025-06-01 09:00:00 PDT"],
        ["2025-06-01 12:00:00.5 +0300 EEST m=+0.01", "2025-06-01 10:00:00 +0000 UTC"],
        ["2025-06-01 12:00:00 +0530 IST", "2025-06-01 10:00:00 -03 -03"],
        ["2025-06-01T11:00:00+02:00[Europe/Paris]", "2025-06-01T10:00:00Z"],
        ["Sun Jun  1 11:00:00 CEST 2025", "Sun Jun  1 10:00:00 UTC 2025"],
        ["Sun Jun 01 2025 11:00:00 GMT+0200 (CEST)", "Sun Jun 01 2025 10:00:00 GMT+0000 (UTC)"],
        CLOCKS,
    ],
)
def test_named_zones_and_times_of_day_sort_by_time(in_order):
    assert ask(in_order[::-1], "SELECT v FROM t ORDER BY v") == (in_order, "")
    assert ask(in_order, "SELECT max(v) FROM t") == (in_order[-1:], "")


@pytest.mark.parametrize(
    "passed",
    [
        "ifnull(v, '')",
        "coalesce(NULL, t.v, '')",
        "nullif(V, '')",
        "iif(id < 5, \"v\", '')",
        "CASE WHEN id < 5 THEN v END",
        "trim(v)",
        "CAST(v AS TEXT)",
    ],
)
def test_a_time_keeps_its_order_through_an_expression(passed):
    assert ask(OFFSETS, f"SELECT max(a) FROM (SELECT {passed} a FROM t)") == ([OFFSETS[1]], "")
    assert ask(OFFSETS, f"SELECT id FROM t ORDER BY {passed} DESC LIMIT 1") == (["1"], "")


@pytest.mark.parametrize(
    "bound",
    ["2025/06/15", "2025-6-15", "June 15, 2025", "15.06.2025", "Sun, 15 Jun 2025 00:00:00 GMT"],
)
@pytest.mark.parametrize(
    "condition",
    ["v > '{}'", "'{}' < v", "date(v) >= '{}'", "v > date('{}')", "v BETWEEN '{}' AND '2026'"],
)
def test_a_bound_may_be_in_another_layout(bound, condition):
    assert ask(DAYS, f"SELECT count(*) FROM t WHERE {condition.format(bound)}") == (["6"], "")


@pytest.mark.parametrize(
    ("values", "condition", "count"),
    [
        (CLOCKS, "v > '12:00'", 2),
        (CLOCKS, "time(v) < '9:00 AM'", 2),
        (["08:00:00", "13:00:00"], "v > '9:30 AM'", 1),
        (DAYS, "time(v) BETWEEN '7:30' AND '9:00'", 20),
        (DAYS, "unixepoch(v) > unixepoch('2025-06-15')", 6),
        (DAYS, "v != 'never' AND v != '' AND id > '3'", 16),
        (DAYS, "substr(v, 1, 7) = '2025-06' AND 'v > 5' != ''", 20),
        (DAYS, "julianday('2025-06-21') - julianday(v) < 2", 2),
        (DAYS, "strftime('%s', '2025-06-21') - strftime('%s', v) < 86400", 1),
        (DAYS, "iif(id, v, NULL) > '2025-06-15'", 6),
        (SECONDS, "datetime(v, 'unixepoch') > '2025-06-15'", 6),
        (SECONDS, "v > strftime('%s', '2025-06-15')", 6),
    ],
)
def test_a_sound_comparison_has_no_notice(values, condition, count):
    assert ask(values, f"SELECT count(*) FROM t WHERE {condition}") == ([str(count)], "")


@pytest.mark.parametrize(
    ("values", "condition"),
    [
        (DAYS, "v > unixepoch('2025-06-15')"),
        (DAYS, "v > strftime('%s', 'now')"),
        (DAYS, "1749945600 < ifnull(t.v, '')"),
        (DAYS, "v > 2025-06-15"),
        (DAYS, "v > '06/07/2025'"),
        (DAYS, "v = '06/07/2025'"),
        (DAYS, "v BETWEEN '2025-06-01' AND 'yesterday'"),
        (DAYS, "v > '2025-06-15 10:00 CST'"),
        (DAYS, "v > '9:30'"),
        (DAYS, "v > id"),
        (DAYS, "strftime('%Y', v) = 2025"),
        (DAYS, "unixepoch(v) > '2025-06-15'"),
        (DAYS, "strftime('%s', v) > 1749945600"),
        (SECONDS, "v < '2020-01-15'"),
        (SECONDS, "v / 1000 < date('now', '-1 day')"),
        (SECONDS, "(SELECT max(v) FROM t) < 'June 15, 2020'"),
        (CLOCKS, "v > 12"),
    ],
)
def test_sides_of_different_kinds_are_named(values, condition):
    assert "not compared by time" in ask(values, f"SELECT count(*) FROM t WHERE {condition}")[1]


@pytest.mark.parametrize(
    ("values", "expression", "said"),
    [
        ([*DAYS, "2025-06-20 09:00:00 IST"], "max(v)", "IST"),
        (OFFSETS, "max(v || '')", "iso("),
        (OFFSETS, "max(substr(v, 1, 19))", "iso("),
        (DAYS, "max(v - 1)", "unixepoch"),
        (["9:30", "10:15"], "max(v)", "'9:30' > '10:15'"),
        (["$4.00", "(2.00)", "€7.50"], "sum(v)", "replace()"),
        (["$4.00", "(2.00)", "€7.50"], "max(v)", "replace()"),
        (["$4.00", "1,200.00"], "sum(CAST(v AS REAL))", "replace()"),
        (["about 4", "some"], "avg(v)", "replace()"),
        (["about 4", "some"], "id * v", "replace()"),
    ],
)
def test_text_that_is_taken_for_a_time_or_an_amount_is_named(values, expression, said):
    assert said in ask(values, f"SELECT {expression} FROM t")[1]


def test_columns_in_different_layouts_compare_by_time():
    rows = [{"a": at, "b": "30/05/2025", "c": "05/31/2025"} for at in OFFSETS]
    one = database([{"a": row["a"], "b": row["b"]} for row in rows])
    assert one.run("SELECT count(*) n FROM t WHERE a > t.b").text == "n\n2"
    two = database(rows)
    assert two.run("SELECT max(ifnull(a, '')) m FROM t").text == f"m\n{OFFSETS[1]}"
    assert two.run("SELECT count(*) FROM t WHERE b < c").notices
    assert two.run("SELECT count(*) n FROM t WHERE iso(b) < iso(c)").text == "n\n3"
