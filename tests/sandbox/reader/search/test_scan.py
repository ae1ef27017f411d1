"""A large text is scanned, and must give the words and rows that FTS5 gives a small one."""

from hypothesis import given
from hypothesis import strategies as st

from sandbox.reader.search.fts import FtsTable
from sandbox.reader.search.scan import Scan
from sandbox.reader.search.words import indexable, words_of

PIECES = ["time", "Timeout", "timed", "out", "a", "7", "404", "v1", "é", "日本", "Ж", "\ud800"]
MARKS = [" ", "  ", "\n", "-", "_", ".", "\0", "—", "*", ""]
TEXTS = st.lists(st.sampled_from(PIECES + MARKS), max_size=12).map("".join)


@given(st.lists(TEXTS, min_size=1, max_size=8), st.lists(TEXTS, min_size=1, max_size=5))
def test_it_finds_what_fts5_finds(rows, queries):
    scan = Scan(map(indexable, rows))
    table = FtsTable(("", indexable(row)) for row in rows)
    for words in filter(None, map(words_of, queries + rows)):
        for phrases in (words, [" ".join(words[:2])], [" ".join(words[:2]) + "*"]):
            assert set(scan.rows_with(phrases)) == set(table.rows_with(phrases))
        for word in (*words, words[0][:2], words[0][1:] or "x"):
            assert (word in scan.vocabulary) == (word in table.vocabulary)
            for ask in ("starting", "containing", "relatives", "splits", "corrections"):
                assert getattr(scan.vocabulary, ask)(word) == getattr(table.vocabulary, ask)(word)


def test_rows_keep_their_numbers_across_batches():
    scan = Scan(f"w{number} common" for number in range(12_000))
    edges = [0, 4_999, 5_000, 10_000, 11_999]
    assert list(scan.rows_with([f"w{number}" for number in edges])) == edges
    assert list(scan.rows_with(["common"])) == list(range(12_000))
    assert not list(scan.rows_with(["common w1"]))


def test_a_rare_word_and_a_repeated_one_score_higher():
    scan = Scan(["disk", "disk disk", "quota", "disk", "other"])
    scores = scan.bm25(["disk", "quota"], [0, 1, 2, 4])
    assert sorted(scores, key=scores.get, reverse=True) == [2, 1, 0]


def test_many_phrases_are_found_together_and_only_as_asked():
    scan = Scan(f"db 2024 {number}x a{number} b{number}" for number in range(1_000))
    even = range(0, 1_000, 2)
    for shape in ("2024 {0}x", "a{0} b{0}", "{0}x"):
        assert sorted(scan.rows_with([shape.format(number) for number in even])) == list(even)
    assert not list(scan.rows_with(["a1 b2", "a2 b1"]))
