import json

import pytest

from policies.base.errors import UserError
from sandbox.reader.query import jq_filter
from sandbox.reader.query.sql import Database
from sandbox.reader.texts import Text

ISSUES = [
    {"number": 1, "user": {"login": "ana"}, "labels": ["bug", "ui"], "zip": "01067", "cost": 3},
    {"number": 2, "user": {"login": "bo"}, "labels": ["bug"], "zip": "90210", "cost": 0.5},
    {"number": 3, "user": {"login": "ana"}, "labels": [], "zip": None, "late": 'a\t"b"'},
]


def select(sql, items=ISSUES):
    subject = Text(items if isinstance(items, str) else json.dumps(items, indent=1))
    return Database({"r": subject}, ["r"]).run(sql)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('SELECT "user.login", count(*) n FROM t GROUP BY 1', "user.login\tn\nana\t2\nbo\t1"),
        ("SELECT count(*) n FROM t, json_each(labels) WHERE value = 'bug'", "n\n2"),
        ("SELECT number FROM t WHERE zip = 90210 AND number = '2'", "number\n2"),
        ("SELECT zip, cost / 2 h FROM t WHERE rowid = 1;", "zip\th\n01067\t1.5"),
        ("SELECT zip, late FROM t WHERE number = 3", 'zip\tlate\nNULL\t"a\t""b"""'),
        ("SELECT n FROM lines WHERE text REGEXP 'number\": 1'", "n\n3"),
        ("SELECT max(c1) m FROM t", "m\n3"),
        ("SELECT '\"kept\"' s -- it's \"fine", 's\n"kept"'),
        ("SELECT number FROM t WHERE 0", "number\n(no rows)"),
    ],
)
def test_select(sql, expected):
    assert select(sql).text == expected


@pytest.mark.parametrize(
    ("sql", "is_empty"),
    [
        ("SELECT 1 WHERE 0", True),
        ("SELECT 0", True),
        ("SELECT NULL", True),
        ("SELECT '(no rows)'", False),
        ("SELECT 0, 0", False),
        ("VALUES (1), (0)", False),
    ],
)
def test_an_answer_knows_whether_it_found_nothing(sql, is_empty):
    assert select(sql).is_empty == is_empty


def test_long_integers_and_broken_characters_survive():
    items = [{"id": 2**63 - 1, "big": 2**70, "s": "\ud800"}, {"id": 0.5, "ID": 1, 'a\0`"': 2}]
    assert select("SELECT id, big, s FROM t LIMIT 1", items).text.split("\n")[1].split("\t") == [
        str(2**63 - 1),
        str(2**70),
        "\ufffd",
    ]
    assert select('SELECT sum(ID_2 + "a `""") n FROM t', items).text == "n\n3"


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ('SELECT "user.logn" FROM t', 'Did you mean "user.login"?'),
        ("SELECT user.login FROM t", 'needs double quotes: "user.login"'),
        ('SELECT * FROM t WHERE zip = "90210"', "single quotes"),
        ("SELECT * FROM sources", "no such table: sources"),
        ("SELECT 1; SELECT 2", "one statement"),
    ],
)
def test_an_error_gives_advice_and_the_real_columns(sql, advice):
    with pytest.raises(UserError) as error:
        select(sql)
    assert advice in str(error.value)
    assert 't(number, "user.login", labels, zip, cost, late)' in str(error.value)


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM t",
        "DROP TABLE t",
        "CREATE TABLE u (a)",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA hard_heap_limit = 1",
        "SELECT load_extension('other.db')",
    ],
)
def test_only_reading_is_allowed(sql, scratch):
    with pytest.raises(UserError, match="SELECT"):
        select(sql)
    assert not list(scratch.project.iterdir())


def test_more_columns_than_sqlite_allows_keep_the_common_ones():
    items = [{"extra": {f"k{n}_{i}": 1 for i in range(50)}, "id": n} for n in range(45)]
    assert select("SELECT sum(id) s FROM t", items).text == "s\n990"
    (notice,) = select("SELECT * FROM t LIMIT 0", items).notices
    assert "1,261" in notice


def test_a_word_among_numbers_leaves_them_numbers_and_is_pointed_out():
    cells = ["TBD", "(5.00)", *["5.00", "25.00", "100.00"] * 20]
    table = "id,amount\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    above = select("SELECT count(*) n FROM t WHERE amount > 9", table)
    assert above.text == "n\n40"
    assert "'TBD'" in above.notices[0]
    both = select("SELECT sum(amount > 9), sum(amount = 'TBD') FROM t", table)
    assert all(fact in both.notices[0] for fact in ("'TBD'", 'typeof("amount")'))
    sound = select(
        "SELECT min(amount) a, max(amount) b FROM t WHERE typeof(amount) != 'text'", table
    )
    assert (sound.text, sound.notices) == ("a\tb\n-5.0\t100.0", [])


def test_an_object_that_may_be_null_is_null_only_there():
    issues = [{"id": n, "owner": {"login": "ana"} if n % 3 else None} for n in range(9)]
    assert select("SELECT count(*) n FROM t WHERE owner IS NULL", issues).text == "n\n3"


@pytest.mark.parametrize(
    ("condition", "caution"),
    [
        ("price > 50", None),
        ("zip > 50", "CAST"),
        ("CAST(zip AS REAL) > 50", None),
        ("memory > '1Gi'", "units"),
        ("draft = 'true'", "without quotes"),
        ("draft = true", None),
        ("t.active = TRUE", "such as 'true'"),
        ("active = 'true' AND name > 'a'", None),
    ],
)
def test_a_comparison_that_the_type_defeats_gets_a_notice(condition, caution):
    items = [
        {
            "name": "b",
            "zip": "9",
            "memory": "96Mi",
            "price": f"{n**3}.50",
            "draft": n > 2,
            "active": "true",
        }
        for n in range(9)
    ]
    notices = select(f"SELECT count(*) FROM t WHERE {condition}", items).notices
    assert [caution in notice for notice in notices] == [True] * bool(caution)


def test_jq_gets_the_object_around_a_long_text():
    subject = Text(json.dumps({"state": "open", "body": "It fails on Tuesdays.\n\n" * 200}))
    assert jq_filter.run(".state", subject.json).text == '"open"'
