from hypothesis import given
from hypothesis import strategies as st

from policies.base.utf8 import utf8_length
from sandbox.reader.formats.excerpt import excerpt


def test_pieces_come_in_the_texts_order_and_gaps_are_counted():
    shown = excerpt(100, lambda n: f"row {n}", [50, 99, 0, 51, 50], 200, "rows")
    assert shown.splitlines() == ["row 0", "… 49 rows", "row 50", "row 51", "… 47 rows", "row 99"]


def test_all_pieces_are_shown_when_they_fit():
    assert excerpt(3, "abc".__getitem__, [2, 0, 1], 100, "rows") == "a\nb\nc"


@given(st.lists(st.text(max_size=300), max_size=40), st.randoms(), st.integers(0, 2000))
def test_an_excerpt_fits_its_room(pieces, random, room):
    wanted = random.sample(range(len(pieces)), len(pieces))
    assert utf8_length(excerpt(len(pieces), pieces.__getitem__, wanted, room, "rows")) <= room
