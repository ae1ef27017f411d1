import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.base.errors import UserError
from store.api import open_store
from store.errors import UnknownSource
from store.sources import Origin

ANY_TEXT = st.text(st.characters() | st.sampled_from("\r\n\0\ud800😀é\ufeff"))


@given(ANY_TEXT)
def test_any_text_reads_back_from_another_connection(scratch, store, text):
    handle = store.sources.save(text, Origin("tool")).handle
    reopened = open_store(scratch.places, url=scratch.store_url)
    assert reopened.sources.load(reopened.sources.find(handle)) == text


def test_equal_texts_share_a_payload_until_the_last_handle_goes(scratch, store):
    first, second = (store.sources.save("same " * 9000, Origin("tool")) for _ in range(2))
    assert first.handle != second.handle
    assert scratch.sql("SELECT count(*), max(stored) < 999 FROM payloads")[0] == (1, 1)
    for source, left in ((first, 1), (second, 0)):
        store.sources.remove([source.id])
        assert scratch.sql("SELECT count(*) FROM payloads")[0] == (left,)


def test_a_label_means_its_newest_and_a_part_of_one_must_be_clear(store):
    for label, text in (("docs:a", "old"), ("docs:a", "new"), ("docs:b%", "other")):
        store.sources.save(text, Origin("tool", label))
    assert store.sources.load(store.sources.find("docs:a")) == "new"
    assert store.sources.load(store.sources.find("%")) == "other"
    assert len(store.sources.find_all("docs")) == 2
    with pytest.raises(UserError, match="part of 2 labels"):
        store.sources.find("docs")


def test_a_name_with_a_colon_prefers_the_labels_that_start_with_it(store):
    store.sources.save("text", Origin("tool", "api/docs:b.md"))
    assert store.sources.find("docs:").label == "api/docs:b.md"
    store.sources.save("text", Origin("tool", "docs:a.md"))
    assert store.sources.find("docs:").label == "docs:a.md"


def test_an_unknown_handle_says_so_and_names_real_ones(store):
    real = store.sources.save("text", Origin("tool")).handle
    with pytest.raises(UnknownSource, match=f"r_aaaaaaaaaa.*{real}"):
        store.sources.find("r_aaaaaaaaaa")


@pytest.mark.sqlite
def test_what_was_read_from_a_deleted_store_is_not_taken_for_the_new_ones(store, scratch, reader):
    old = store.sources.save("old text", Origin("tool"))
    assert reader.jq([old], ".[0].text").text[1:-1] == "old text"
    shutil.rmtree(scratch.places.store)
    new = store.sources.save("new text", Origin("tool"))
    assert (new.payload, reader.jq([new], ".[0].text").text[1:-1]) == (old.payload, "new text")
    with pytest.raises(UnknownSource):
        store.sources.load(old)


@pytest.mark.sqlite
def test_reading_creates_no_store(store, scratch):
    assert (store.sources.newest(), store.sessions.latest(None)) == ([], None)
    assert not scratch.data.exists()
