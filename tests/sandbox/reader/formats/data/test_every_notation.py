"""One table gives the same rows however it was written or saved."""

import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.orders import ORDERS, SAMPLES, rows_of
from tests.sandbox.reader.formats.reading import shown

every_sample = pytest.mark.parametrize(("name", "text"), SAMPLES.values(), ids=SAMPLES)


@every_sample
def test_rows_are_exact(name, text):
    document = parse(text)
    assert (document.format, document.unparsed) == (name, 0)
    assert rows_of(document) == ORDERS


@every_sample
def test_a_bom_and_crlf_change_nothing(name, text):
    assert rows_of(parse("\ufeff" + text.replace("\n", "\r\n"))) == ORDERS


@every_sample
def test_a_span_holds_its_record_and_no_other(name, text):
    document = parse(text)
    for order, record in zip(ORDERS, document.records, strict=True):
        span = document.text[record.start : record.end]
        assert [other for other in ORDERS if str(other["id"]) in span] == [order]
        assert order["zip"] in span
        assert record.title == f"{order['id']} {order['name']}"


@every_sample
def test_the_outline_counts_states(name, text):
    assert "state: paid ×20, open ×10" in shown(parse(text))


@pytest.mark.parametrize(
    "kind",
    ["pretty JSON", "nested list", "JSON Lines", "Python repr", "XML", "CSV", "Markdown table"],
)
def test_a_cut_record_raises_a_doubt_and_stays_searchable(kind):
    text = SAMPLES[kind][1]
    document = parse(text[: text.index("order 25") + len("order 25")])
    assert rows_of(document) == ORDERS[:25]
    assert document.doubts
    assert any("order 25" in (record.text or "") for record in document.loose)
