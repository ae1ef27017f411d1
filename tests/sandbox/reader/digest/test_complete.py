import json
import random

import pytest

from sandbox.reader.digest.writer import complete
from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.rows import lossless
from sandbox.reader.formats.rows.exact import json_value
from sandbox.reader.formats.rows.notation import Verbatim
from tests.sandbox.reader.formats.rows.decoder import decode

WORDS = [
    *(
        "",
        " ",
        "null",
        "true",
        "1",
        "1.0",
        "-0",
        "007",
        "a b",
        "a|b",
        "a,b",
        "a.b",
        "a=b",
        "a: b",
        "*1",
    ),
    *('"', "\\", "[", "{}", "`", "${id}", "(2 rows):", "(key)", "x\ny", "\t", "\ud800", "\u2028"),
    *("é", "…", "id", "name", "a sentence that is long enough to be worth stating only once"),
]
NUMBERS = ["1", "1.10", "-0", "1e400", "1E+2", "18446744073709551617", "NaN"]
PEOPLE = [{"id": n, "name": f"Person {n}", "team": "core", "note": None} for n in range(100, 160)]


def maker(rng, depth):
    """A function that makes values of one kind from a row's number, as a server's field does."""
    kind = rng.randrange(10 if depth else 5)
    if kind < 5:
        scalars = [*WORDS, *map(Verbatim, NUMBERS), None, True, False, [], {}]
        pool = rng.sample(scalars, rng.choice([1, 2, 9]))
        return [
            lambda n: rng.choice(pool),
            lambda n: rng.choice(pool),
            lambda n: Verbatim(n),
            lambda n: f"key-{n}",
            lambda n: f"https://a.example/{n}/x{{/y}}",
        ][kind]
    inner = maker(rng, depth - 1)
    if kind == 5:
        return lambda n: [inner(rng.randrange(99)) for _ in range(rng.randrange(7))]
    if kind == 6:
        other = maker(rng, depth - 1)
        return lambda n: rng.choice([inner, other])(n)
    if kind == 7:
        return lambda n: {key: inner(rng.randrange(99)) for key in rng.sample(WORDS, 5)}
    fields = {key: maker(rng, depth - 1) for key in rng.sample(WORDS, rng.randrange(1, 6))}
    kept = rng.choice([1, 1, 0.7])
    return lambda n: {key: make(n) for key, make in fields.items() if rng.random() < kept}


def typed(value):
    """Tells 1 from "1", and one order of keys from another."""
    if isinstance(value, dict):
        return "object", [(key, typed(item)) for key, item in value.items()]
    return list(map(typed, value)) if isinstance(value, list) else (type(value), value)


def body(text, limit=10_000):
    reply = complete("r_1", len(text.encode()), text, parse(text), 1, limit)
    return reply and reply.partition("\nComplete")[2].partition("\n")[2]


def test_every_value_is_rebuilt_from_its_tables():
    for seed in range(600):
        rng = random.Random(seed)
        make = maker(rng, 3)
        value = make(0) if seed % 3 == 0 else list(map(make, range(rng.randrange(9))))
        assert typed(decode(lossless.write(value))) == typed(value), seed


def test_repetition_is_stated_once_and_ids_stay_whole():
    issues = [
        {"url": f"https://a.example/issues/{n}", "id": n, "user": {"name": f"u{n}", "bot": False}}
        | {"made": f"2026-01-{n}", "edited": f"2026-01-{n}", "tags": [{"id": n, "name": "ui"}]}
        for n in range(10, 30)
    ]
    text = json.dumps({"total": 20, "issues": issues}, indent=2)
    reply = body(text)
    assert typed(decode(reply)) == typed(json_value(text))
    assert [reply.count(word) for word in ("https", "false", "ui", "2026-01-17")] == [1, 1, 1, 1]
    assert "17|u17|2026-01-17|" in reply


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, PEOPLE)),
        repr(PEOPLE),
        json.dumps(json.dumps(PEOPLE)),
        "".join(f"- id: {p['id']}\n  name: {p['name']}\n  team: core\n  note:\n" for p in PEOPLE),
    ],
    ids=["JSON Lines", "Python", "in a string", "YAML"],
)
def test_other_notations_give_the_same_table(text):
    assert typed(decode(body(text))) == typed(json_value(json.dumps(PEOPLE)))


def test_the_lines_around_a_value_stay():
    reply = body(f"Found these:\n{json.dumps(PEOPLE, indent=1)}\nAsk again for more.")
    assert reply.startswith("Found these:\n")
    assert reply.endswith("159|Person 159\nAsk again for more.")


def test_a_padded_table_loses_only_its_padding():
    rows = "".join(f"| {p['id']:<9} | {p['name']:<30} | 1.50 |\n" for p in PEOPLE)
    reply = body(f"| id | name | fee |\n|---|---|---|\n{rows}")
    assert decode(reply)[3] == {"id": "103", "name": "Person 103", "fee": "1.50"}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(PEOPLE, indent=1)[:-40],
        json.dumps(PEOPLE, indent=1).replace('"team"', '"name"', 1),
        "".join(f"- id: {n}  # was {n + 1}\n  team: core\n  of: all\n" for n in range(60)),
        "".join(f"- id: !Ref x{n}\n  team: core\n  of: all\n" for n in range(60)),
    ],
    ids=["cut off", "a key twice", "comments", "tags"],
)
def test_what_its_values_do_not_hold_is_never_called_complete(text):
    assert body(text) is None


def test_what_does_not_fit_is_not_sent():
    assert body(json.dumps(PEOPLE), limit=900) is None
