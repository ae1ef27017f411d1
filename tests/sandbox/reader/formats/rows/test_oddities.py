import json

import pytest

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.rows.values import spell
from tests.sandbox.reader.formats.reading import shown


def jobs(count, usual, odd):
    rows = [{"name": f"job-{n}", "note": odd if n == 317 else usual(n)} for n in range(count)]
    return shown(parse(json.dumps(rows)))


@pytest.mark.parametrize("count", [700, 25_000])
@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (lambda n: None, "disk full"),
        (lambda n: 0, 137),
        (lambda n: True, False),
        (lambda n: f"Up {n} hours", "Paused 2 hours"),
        (lambda n: f"w{n} was sent in {n} ms", "w317 was sent in vain today"),
        (lambda n: f"{'xyz' * (n % 50)} {n}th", "ERROR: no room"),
    ],
)
def test_a_rare_cell_in_a_regular_column_is_shown(count, usual, odd):
    lines = jobs(count, usual, odd).split("\n")
    assert any("job-317" in line and spell(odd) in line for line in lines)


def test_a_cell_of_another_shape_is_shown():
    assert "never" in jobs(700, lambda n: f"{n}ms", "never")


def test_the_odd_end_of_a_long_cell_is_shown():
    address = "https://a.example/" + "x" * 300
    assert "[502]" in jobs(700, lambda n: f"GET {address}{n} [200]", f"GET {address} [502]")


@pytest.mark.parametrize("odd", ["[502]", "[failed - 502]"])
@pytest.mark.parametrize("heading", ["", "## Network requests\nShowing 1-150 of 150.\n"])
def test_one_failed_request_is_shown(heading, odd):
    ends = [odd if n == 88 else f"[{(200, 200, 204, 304)[n % 4]}]" for n in range(150)]
    lines = (f"reqid={n} GET https://shop.example/api/p{n} {end}" for n, end in enumerate(ends))
    assert f"p88 {odd}" in shown(parse(heading + "\n".join(lines)))


def test_a_reply_says_when_not_every_row_was_checked():
    assert "Not every row" in jobs(110_000, str, "x")
    assert "Not every row" not in jobs(700, str, "x")
