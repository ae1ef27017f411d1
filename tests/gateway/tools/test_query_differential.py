"""Generated tables, in several formats, answer through the gateway as they do in plain Python."""

import csv
import io
import json
import random
import re
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from tests.support.scratch import upstream
from tests.support.wire import handle_of

NAMES = ["Émile", "ÖZIL", "özil", "Ζωή", "Иван", "ana", "Total", "sum", "O'Neil", "a_b", "50%"]
WORDS = ["none", "N/A", "pending"]
START = datetime(2026, 3, 27, tzinfo=UTC)


def spell_time(moment, rng):
    zone = timezone(timedelta(minutes=rng.choice([-480, 120, 330])))
    return rng.choice(
        [
            moment.isoformat().replace("+00:00", "Z"),
            moment.isoformat(" ", "milliseconds").removesuffix("+00:00"),
            moment.astimezone(zone).isoformat(),
            moment.astimezone(zone).strftime("%Y-%m-%d %H:%M:%S.%f %z"),
        ]
    )


def time_of(row):
    moment = datetime.fromisoformat(re.sub(r" (?=[-+])", "", row["at"]))
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def generate(rng):
    return [
        {
            "name": rng.choice(NAMES),
            "id": n,
            "Id": rng.randrange(10**18, 2 * 10**18),
            "score": rng.choice(WORDS) if rng.random() < 0.06 else rng.randrange(-50, 1000),
            "code": f"{rng.randrange(10_000, 99_999)}{rng.choice('e0')}{rng.randrange(10)}",
            "exact": Decimal(f"{rng.choice([9, 10])}.{rng.randrange(1, 999):018}1"),
            "at": spell_time(START + timedelta(milliseconds=500 * rng.randrange(500_000)), rng),
        }
        for n in range(rng.randrange(200, 260))
    ]


def cells_of(rows, has_total):
    total = dict.fromkeys(rows[0], "") | {"name": "Total of all", "score": sum(scores(rows))}
    body = [*rows, total] if has_total else rows
    return [list(rows[0]), *([str(value) for value in row.values()] for row in body)]


def as_csv(rows, has_total):
    csv.writer(out := io.StringIO()).writerows(cells_of(rows, has_total))
    return out.getvalue()


def as_json(rows, _):
    return re.sub(r'"<(.*?)>"', r"\1", json.dumps(rows, default="<{}>".format))


def as_markdown(rows, has_total):
    header, *body = cells_of(rows, has_total)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *body])


def as_aligned(rows, has_total):
    table = cells_of(rows, has_total)
    widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)]
    return "".join("".join(map(str.ljust, cells, widths)).rstrip() + "\n" for cells in table)


def scores(rows):
    return [row["score"] for row in rows if row["score"] not in WORDS]


def conditions(rows, rng):
    """Each in SQL, with the same in Python."""
    some = rng.choice(rows)
    moment, name = time_of(some), some["name"]
    written, other_case = spell_time(moment, rng), name.swapcase().replace("'", "''")
    utc = moment.isoformat()
    return {
        f"at > '{written}'": lambda row: time_of(row) > moment,
        f"at = '{written}'": lambda row: time_of(row) == moment,
        f"coalesce(at, '') <= '{written}'": lambda row: time_of(row) <= moment,
        f"at >= datetime('{utc}')": lambda row: time_of(row) >= moment.replace(microsecond=0),
        "at < '2026-03-28'": lambda row: time_of(row) < START + timedelta(days=1),
        "date(at) = '2026-03-28'": lambda row: time_of(row).astimezone(UTC).day == 28,
        f"name = '{other_case}' COLLATE NOCASE": lambda row: row["name"].lower() == name.lower(),
        "name LIKE '%éMI%'": lambda row: row["name"] == "Émile",
        "name LIKE 'öz_l'": lambda row: row["name"].lower() == "özil",
        "name LIKE '%!%' ESCAPE '!'": lambda row: row["name"].endswith("%"),
        "upper(name) = 'ИВАН'": lambda row: row["name"] == "Иван",
        "score > 500": lambda row: row["score"] not in WORDS and row["score"] > 500,
        "score = 'none'": lambda row: row["score"] == "none",
        f"Id > {some['Id']}": lambda row: row["Id"] > some["Id"],
        f"code = '{some['code']}'": lambda row: row["code"] == some["code"],
        f"exact > '{some['exact']}'": lambda row: row["exact"] > some["exact"],
    }


@pytest.fixture(scope="module")
def wire(module_scratch):
    with module_scratch.serve(upstream()) as wire:
        yield wire


@pytest.mark.parametrize("write", [as_csv, as_json, as_markdown, as_aligned])
@pytest.mark.parametrize("seed", range(4))
def test_a_table_answers_as_its_data_does(wire, write, seed):
    rng = random.Random(seed)
    rows = generate(rng)
    source = handle_of(wire.call("up__echo", text=write(rows, seed % 2)))

    def ask(**query):
        return wire.call("ctx_query", source=source, **query)["content"][0]["text"].split("\n")

    def column(sql):
        return ask(sql=sql)[1:]

    assert ask(sql="SELECT * FROM t LIMIT 50") == [*map("\t".join, cells_of(rows, False)[:51])]
    for condition, holds in conditions(rows, rng).items():
        ids = [str(row["id"]) for row in rows if holds(row)] or ["(no rows)"]
        assert column(f"SELECT id FROM t WHERE {condition}") == ids, condition
    for name, key in (("at", time_of), ("exact", lambda row: row["exact"])):
        ids = [str(row["id"]) for row in sorted(rows, key=key)]
        assert column(f"SELECT id FROM t ORDER BY {name}, id") == ids
    numbers = scores(rows)
    assert column("SELECT count(*), sum(score), max(score), avg(score) FROM t") == [
        f"{len(rows)}\t{sum(numbers)}\t{max(numbers)}\t{sum(numbers) / len(numbers)}"
    ]
    for name in ("Id", "score", "code"):
        assert [*map(json.loads, ask(jq=f".[].{name}"))] == [row[name] for row in rows]
    assert ask(jq=".[].exact") == [str(row["exact"]) for row in rows]
