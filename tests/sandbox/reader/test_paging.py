import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.base import utf8
from policies.base.utf8 import utf8_length
from sandbox.reader import paging
from sandbox.reader.formats import cleaning

ANY_TEXT = st.text(st.characters() | st.sampled_from("\r\n\0\ud800😀é\ufeff"))


@given(ANY_TEXT, st.integers(4, 20))
def test_pages_join_to_the_text_and_keep_their_size(text, limit):
    selection, pages, offset = paging.whole(utf8.encode(text)), [], 0
    while offset is not None:
        page, offset = paging.page(selection, offset, limit)
        pages.append(page)
    assert "".join(pages) == text
    assert max(map(utf8_length, pages)) <= limit


@pytest.mark.parametrize(
    ("first", "last"), [(1, 1), (9_000, 21_000), (29_999, 40_000), (30_000, None)]
)
def test_lines_are_counted_from_one(first, last):
    lines = [f"line {n}\r\n".encode() for n in range(30_000)]
    data, start, end, *_ = paging.lines(b"".join(lines), first, last)
    assert data[start:end] == b"".join(lines[first - 1 : last])


@given(st.lists(st.sampled_from(["a", "é", "\r\n", "\n", "\x1b[31m", "\x1b[0m"])), st.data())
def test_a_span_of_cleaned_text_maps_back(pieces, data):
    text = "\ufeff" + "".join(pieces) + "z"
    cleaned = cleaning.clean(text)
    start = data.draw(st.integers(0, len(cleaned) - 1))
    end = data.draw(st.integers(start + 1, len(cleaned)))
    low, high = cleaning.original_span(text, start, end)
    assert cleaning.clean(text[low:high]) == cleaned[start:end]
