import pytest

from policies.base.errors import UserError
from sandbox.reader.query import jq_filter
from sandbox.reader.texts import Text

REPLY = '{"total": 9, "items": [{"id": 9007199254740993, "v": 1.10}, {"id": 2, "v": "é"}]}'


def run(program, text=REPLY):
    return jq_filter.run(program, Text(text).json).text


@pytest.mark.parametrize(
    ("text", "program", "expected"),
    [
        (REPLY, ".total # a comment", "9"),
        (REPLY, ".items[] | [.id, .v]", '[9007199254740993,1.10]\n[2,"é"]'),
        (REPLY, "def twice: . * 2; .total | twice", "18"),
        (REPLY, "empty", "(no output)"),
        ('{"a": {"b": 1}}\n' * 4, "map(.a.b) | add", "4"),
        ('{"a": "raw\ttab" "b": [1, 2,]}', ".a", '"raw\\ttab"'),
        ('{"a": "raw\ttab"},\n' * 4, ".[3].a", '"raw\\ttab"'),
        ("name: x\nspec:\n  ports: [80, 443]\n", ".spec.ports[1]", "443"),
        ("name,size,kind\na,1,x\nb,2,y\n", "map(.size)", "[1,2]"),
    ],
)
def test_filter(text, program, expected):
    assert run(program, text) == expected


@pytest.mark.parametrize(
    ("program", "is_doubted"),
    [
        (".items[0].id + 1", True),
        (".items[0].id % 10", True),
        ("[.. | numbers] | add", True),
        (".total + 9007199254740993 - 9007199254740992", True),
        (".total * 1e17", True),
        (".items[0].id", False),
        (".total + 1", False),
        ('.items[] | select(.v != "a-b") | .id // 0', False),
        (".items[] | select(.v > 1)", True),
        (".items[] | select(.v | numbers > 1)", False),
    ],
)
def test_an_answer_that_may_be_rounded_or_misordered_says_so(program, is_doubted):
    assert bool(jq_filter.run(program, REPLY).notices) == is_doubted


@pytest.mark.parametrize(
    ("bound", "notices"), [("2026-03-28 12:00", 1), ("2026-03-28T12:00:00Z", 0)]
)
def test_times_in_two_spellings_are_said_to_compare_as_text(bound, notices):
    answer = jq_filter.run(f'.at > "{bound}"', '{"at": "2026-03-28T10:00:00Z"}')
    assert len(answer.notices) == notices


def test_errors_show_the_place_or_the_input():
    with pytest.raises(UserError, match=r"nope/0.* line 1\b"):
        run("nope")
    with pytest.raises(UserError, match=r'{"total": 9'):
        run(".[0]")


def test_the_environment_is_empty():
    assert run("[env, $ENV]") == "[{},{}]"


@pytest.mark.parametrize(
    "program",
    [
        'import "mine" as $m {search: "./"}; $m',
        '# hidden\nimport "mine" as $m {search: "./"}; $m',
        '"mine" | modulemeta',
    ],
)
def test_files_cannot_be_loaded_as_modules(program, scratch):
    (scratch.project / "mine.json").write_text('"private"', encoding="utf-8")
    with pytest.raises(UserError, match=r"not available|syntax error"):
        run(program)


ORDERS = """[
    {"n": 123456789, "q": 3, "who": "\\u00d6zil", "at": "2025-06-01T08:00:00Z", "day": "9/30/2024"},
    {"n": 987654321, "q": 2, "who": "bo", "at": "2025-06-02T08:00:00Z", "day": "10/1/2024"}
]"""


@pytest.mark.parametrize(
    ("program", "is_doubted"),
    [
        ("(.[0].n * .[1].n) % 10", True),
        (".[0].n * .[1].n | tostring", True),
        ('.[] | "is \\(.n * .n)"', True),
        (".[0].n as $x | $x * $x % 7", True),
        ("reduce range(1; 25) as $i (1; . * $i) | . % 7", True),
        ("pow(3; 40) % 10", True),
        ("map(.n * .q * 1000) | add | tostring", False),
        ('map(select(.who | ascii_downcase == "özil")) | length', True),
        ("group_by(.who | ascii_downcase) | length", True),
        ('map(select(.who | ascii_downcase == "bo")) | length', False),
        ('map(select(.who | test("özil"; "i"))) | length', False),
        ('map(select(.at > "2025/06/01"))', True),
        ("map(select(.at > now))", True),
        ('map(select(.n > "2025-06-01"))', True),
        ("max_by(.day)", True),
        ("map({d: .day}) | max_by(.d)", True),
        ('.[] | .day as $d | select($d > "2024-10-01")', True),
        ('map(select(.at > "2025-06-02")) | max_by(.at)', False),
    ],
)
def test_hidden_rounding_other_alphabets_and_other_layouts_are_named(program, is_doubted):
    assert bool(jq_filter.run(program, ORDERS).notices) == is_doubted
