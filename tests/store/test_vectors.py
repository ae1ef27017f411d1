"""Vectors belong to one owner, and last no longer than their text."""

from policies.file.model import Retention
from store.sources import Origin


def test_vectors_are_kept_by_owner_and_version(store):
    store.vectors.save("1", "tools", None, b"old")
    store.vectors.save("2", "tools", None, b"new")
    assert store.vectors.load("2", ["tools", "other"]) == {"tools": b"new"}
    assert not store.vectors.keys("1", ["tools"])
    assert not store.of("ann").vectors.load("2", ["tools"])


def test_vectors_expire_with_their_text_and_are_not_saved_after_it(store):
    source = store.sources.save("text", Origin("ctx_index"))
    store.vectors.save("1", "text", source.payload, b"vector")
    assert store.vectors.payloads() == {source.payload}
    store.apply_retention(Retention(days=0))
    assert not store.vectors.keys("1", ["text"])
    store.vectors.save("1", "text", source.payload, b"late")
    assert not store.vectors.keys("1", ["text"])
