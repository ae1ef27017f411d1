"""What holds for every format, whatever the input."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.base.utf8 import utf8_length
from sandbox.reader.digest.writer import digest
from sandbox.reader.formats import choose, registry
from sandbox.reader.formats.model import NotThisFormat
from sandbox.reader.formats.rows.values import flatten
from tests.sandbox.reader.formats.orders import SAMPLES, rows_of
from tests.sandbox.reader.formats.reading import outline, shown

PIECES = [*"{}[]()<>,;:|\"'\\\t\n -#&*`01é\0", "\ud800", "😀", "---\n", "```", "1e999", "NaN", "  "]
noise = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(), inner, max_size=5),
    max_leaves=25,
)


@st.composite
def damaged(draw):
    text = draw(st.sampled_from([text for _, text in SAMPLES.values()]))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(noise) + text[at + draw(st.sampled_from([0, 1, 9, 900, 9000])) :]
    return text


def check(document):
    starts = [record.start for record in document.records]
    assert starts == sorted(starts)
    for record in [*document.records, *document.loose]:
        assert 0 <= record.start <= record.end <= len(document.text)
        assert all(isinstance(v, str | int | float | None) for v in record.fields.values())
    outline(document, "order")
    shown(document, "order")


@pytest.mark.parametrize("name", registry.formats())
@settings(max_examples=40)
@given(text=damaged() | values.map(json.dumps) | values.map(repr) | noise)
def test_no_input_crashes_a_format(name, text):
    # Not through `choose.parse`, which would hide a crash behind the next format.
    candidate = registry.formats()[name]
    if candidate.recognise(text) or candidate is registry.FALLBACK:
        try:
            document = choose.parse_as(candidate, text)
        except NotThisFormat:
            return
        check(document)


@given(damaged(), st.integers(300, 2000))
def test_a_digest_fits_its_budget(text, budget):
    written = digest(
        "r_abcdefghjk", utf8_length(text), choose.parse(text), text.count("\n"), budget
    )
    assert utf8_length(written) <= budget


@settings(max_examples=40)
@given(st.lists(values, min_size=1, max_size=3))
def test_json_and_python_give_the_items_that_were_written(some):
    written = [{"value": value} for value in some * 9]
    expected = [flatten(item) for item in written]
    document = choose.parse(json.dumps(written, indent=1))
    assert rows_of(document) == expected
    assert [json.loads(document.text[r.start : r.end]) for r in document.records] == written
    assert rows_of(choose.parse(repr(written))) == expected
