import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import column

TABLE = "orders[9]{id,note}:\n" + "".join(f'  {n},"a, b"\n' for n in range(9)) + "next: abc"
NESTED = "orders[9]:\n" + "".join(f'  - id: {n}\n    by:\n      name: "A {n}"\n' for n in range(9))


@pytest.mark.parametrize("frame", ["{}", "Here they are:\n\n```toon\n{}\n```\n"])
def test_a_table_has_its_rows(frame):
    document = parse(frame.format(TABLE))
    assert (document.format, document.doubts) == ("TOON", [])
    assert column(document, "id", "note") == [(n, "a, b") for n in range(9)]


def test_a_cut_text_gives_what_came_before_with_a_doubt():
    document = parse(NESTED[: NESTED.index('A 7"')] + "\n---\n## Too long")
    assert column(document, "id") == [*range(8)]
    assert document.doubts
    assert any("Too long" in record.text for record in document.loose)
