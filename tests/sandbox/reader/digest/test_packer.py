from itertools import count, pairwise

import pytest

from policies.base.utf8 import utf8_length
from sandbox.reader.digest.packer import pack
from sandbox.reader.digest.writer import digest
from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.model import Rank, Section
from sandbox.reader.formats.registry import formats
from tests.sandbox.reader.formats.samples import samples
from tests.sandbox.reader.formats.test_any_text import SAMPLES

LONG = samples(600)


def written(document, budget):
    return digest("r_abcdefghjk", utf8_length(document.text), document, 2, budget)


def packed(*sections, budget=2000):
    return "\n".join(pack(sections, budget, budget))


@pytest.mark.parametrize("name", formats())
def test_each_doubling_of_the_budget_adds_to_the_digest_of_a_long_text(name):
    document, budgets = parse(LONG[name]), (500, 1000, 2000, 4000)
    sizes = [utf8_length(written(document, budget)) for budget in budgets]
    assert all(used <= budget for used, budget in zip(sizes, budgets, strict=True))
    assert all(smaller < larger for smaller, larger in pairwise(sizes))


@pytest.mark.parametrize("index", range(len(SAMPLES)))
def test_a_digest_grows_until_all_is_said(index):
    document = parse(SAMPLES[index])
    *digests, whole = (written(document, budget) for budget in (500, 2000, 8000, 32_000, 10**6))
    for smaller, larger in pairwise(digests):
        assert smaller == whole or utf8_length(smaller) < utf8_length(larger)


def test_a_low_rank_leaves_room_unused_and_a_high_one_takes_it():
    names = [f"name {n}" for n in range(500)]
    aside, vital = (packed(Section("Names", names, rank)) for rank in (Rank.ASIDE, Rank.VITAL))
    assert utf8_length(aside) < 150 < 800 < utf8_length(vital)
    assert aside.endswith(f"… {500 - aside.count('name ')} more")


def test_the_higher_rank_gets_the_last_of_the_room():
    sections = [Section("Seen", ["a"], Rank.ASIDE), Section("Lost", ["b"], Rank.VITAL)]
    assert pack(sections, 10, 2000) == ["Lost: b"]


def test_items_are_drawn_only_as_far_as_they_are_shown():
    numbers = count()
    shown = packed(Section("", map(str, numbers), inline=True)).split(", ")
    assert next(numbers) == len(shown) + 1


def test_a_long_item_is_cut_less_at_a_larger_budget_and_keeps_its_short_pieces():
    section = Section("", [("a long name " * 100, " ×12")])
    short, longer = packed(section), packed(section, budget=8000)
    assert short.endswith("… ×12")
    assert utf8_length(short) < utf8_length(longer)


def test_a_cursor_is_not_cut():
    cursor = "c3RhcnQ" * 40
    assert packed(Section("", [("next=", cursor)], inline=True)) == f"next={cursor}"


def test_an_outline_that_fails_while_it_is_read_costs_only_itself():
    document = parse(LONG["grep"])
    document.outline = lambda hints: [Section("Ratios", (str(1 / n) for n in (1, 0)))]
    assert "Starts: src/aaa.py:1:" in written(document, 2000)
