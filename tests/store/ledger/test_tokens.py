import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.base.errors import UserError
from policies.base.utf8 import utf8_length
from sandbox.workers import token_counter
from store.ledger import exact_counts, tokens
from store.ledger.charges import Charge

# Read before the scratch home hides it.
CACHE = os.environ.get(tokens.CACHE_VARIABLE, "")

LOG = "".join(
    f"2026-03-{n % 28 + 1:02} 10:{n % 60:02}:07,{n % 997} INFO worker-{n % 9} took {n * 37} ms\n"
    for n in range(2000)
)
RECORDS = json.dumps([{"id": n * 7919, "state": "open", "title": "Fix it"} for n in range(2000)])
PROSE = "The gateway keeps large results out of the context, and it loses nothing. " * 500
CHINESE = "网关把过大的结果保存起来，并且不会丢失任何内容。" * 500
# With their o200k_base counts, which the test below confirms where the vocabulary is present.
SAMPLES = {
    "log": (LOG, 47_972),
    "json": (RECORDS, 41_874),
    "prose": (PROSE, 7_501),
    "chinese": (CHINESE, 8_500),
}


@pytest.fixture
def vocabulary(monkeypatch):
    if not (Path(CACHE) / tokens.VOCABULARY_FILE).is_file():
        pytest.skip(f"{tokens.CACHE_VARIABLE} does not hold {tokens.ENCODING}")
    monkeypatch.setenv(tokens.CACHE_VARIABLE, CACHE)


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """The URLs that tiktoken asked for. It is never let out."""
    asked = []

    def refuse(url):
        asked.append(url)
        raise OSError("offline")

    monkeypatch.setattr("tiktoken.load.read_file", refuse)
    monkeypatch.setattr("tiktoken.registry.ENCODINGS", {})
    return asked


def record(store, scratch, text):
    with store:
        store.ledger.count_exactly(token_counter.TokenCounter(scratch.data))
        store.ledger.record(Charge("s", None, "t", raw_bytes=utf8_length(text), raw_text=text))


@pytest.mark.parametrize("kind", SAMPLES)
def test_estimates_follow_the_format(kind):
    text, exact = SAMPLES[kind]
    assert tokens.estimate(text, utf8_length(text)) == pytest.approx(exact, rel=0.25)


@given(st.text(st.characters()))
def test_any_text_has_a_sane_estimate(text):
    size = utf8_length(text)
    assert bool(size) <= tokens.estimate(text, size) <= 2 * size


@pytest.mark.parametrize("text", [LOG, " " * 100_000, "", CHINESE * 9], ids=len)
def test_slices_are_bounded_and_add_up(text):
    parts = list(token_counter.slices(text))
    assert "".join(parts) == text
    assert all(len(part) <= 40_000 for part in parts)


def test_counts_are_tiktokens(vocabulary, scratch):
    encoding = token_counter.load_encoding(scratch.data)
    for text, exact in SAMPLES.values():
        assert token_counter.count(encoding, text) == len(encoding.encode_ordinary(text)) == exact
    assert token_counter.count(encoding, " " * 1_000_000 + "<|endoftext|>\ud800") > 0


def test_exact_counts_replace_estimates(vocabulary, store, scratch, report, monkeypatch, downloads):
    monkeypatch.setattr(exact_counts, "CLOSING_SECONDS", 90)
    # Loading it in the gateway's own process would stall calls.
    monkeypatch.delattr(token_counter, "_open_encoding")
    record(store, scratch, LOG)
    total = report().total
    assert (total.raw_tokens, total.estimated_rows, downloads) == (SAMPLES["log"][1], 0, [])


def test_without_the_vocabulary_nothing_is_fetched(store, scratch, report, downloads):
    record(store, scratch, LOG)
    assert (report().total.estimated_rows, downloads) == (1, [])


def test_a_damaged_vocabulary_is_not_fetched_again(store, scratch, report, capfd, monkeypatch):
    monkeypatch.setattr(exact_counts, "CLOSING_SECONDS", 90)
    damaged = tokens.vocabulary_folder(scratch.data) / tokens.VOCABULARY_FILE
    damaged.parent.mkdir(parents=True)
    damaged.write_bytes(b"half a downlo")
    record(store, scratch, LOG)
    assert (report().total.estimated_rows, damaged.exists()) == (1, True)
    assert "is damaged" in capfd.readouterr().err


def test_asking_offline_says_what_to_do(scratch, downloads):
    with pytest.raises(UserError, match=tokens.CACHE_VARIABLE):
        token_counter.fetch_vocabulary(scratch.data)
    assert len(downloads) == 1
    assert tokens.CACHE_VARIABLE not in os.environ


def test_asking_keeps_the_vocabulary_with_the_data(vocabulary, scratch, monkeypatch):
    served = (Path(CACHE) / tokens.VOCABULARY_FILE).read_bytes()
    monkeypatch.delenv(tokens.CACHE_VARIABLE)
    monkeypatch.setattr("tiktoken.load.read_file", lambda _: served)
    assert not tokens.has_vocabulary(scratch.data)
    token_counter.fetch_vocabulary(scratch.data)
    assert tokens.has_vocabulary(scratch.data)
