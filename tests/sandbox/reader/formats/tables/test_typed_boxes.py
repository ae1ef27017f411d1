import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import column

BOX = """\
┌───────┬──────────┐
│  id   │   name   │
│ int64 │ varchar  │
├───────┼──────────┤
│     1 │ pot      │
│     2 │ NULL     │
{}│     9 │ lid      │
{}"""
END = "└───────┴──────────┘\n"
DOTS = "│     · │  ·       │\n" * 3
INSIDE = "├───────┴──────────┤\n│ {} │\n└──────────────────┘\n"


@pytest.mark.parametrize(
    ("middle", "footer", "is_part"),
    [
        ("", END, False),
        ("", END + "  3 rows   2 columns\n", False),
        ("", INSIDE.format("3 rows 2 columns"), False),
        (DOTS, END + "  9 rows (3 shown)  2 columns\n", True),
        (DOTS, INSIDE.format("9 rows │\n│ (3 shown)"), True),
    ],
)
def test_types_dots_and_counts_are_not_rows(middle, footer, is_part):
    document = parse(BOX.format(middle, footer))
    assert column(document, "id", "name") == [(1, "pot"), (2, None), (9, "lid")]
    assert (bool(document.notices), document.doubts) == (is_part, [])
