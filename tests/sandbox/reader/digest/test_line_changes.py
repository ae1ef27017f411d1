import json

from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.reader.digest.line_changes import MOST_COMPARED, line_changes
from tests.sandbox.reader.formats.reading import items

ROWS = [f"- row {n}: item number {n}\n  - cell\n" for n in range(200)]
PAGE = "".join(ROWS)


def test_the_same_text_says_so():
    assert "same" in line_changes(PAGE, PAGE).items[0]


def test_another_text_is_not_a_repeat():
    assert line_changes(PAGE, PAGE.replace("item", "thing")) is None
    assert line_changes(PAGE, "") is None


def test_changes_come_with_their_line_numbers():
    after = "".join([*ROWS[:5], "- alert: Saved\n", *ROWS[5:90], *ROWS[91:]])
    section = line_changes(PAGE, after.replace("number 2\n", "number two\n"))
    assert "+2 -3" in section.label
    assert items(section)[:2] == [
        "5: - row 2: item number 2 → - row 2: item number two",
        "11: added - alert: Saved",
    ]
    assert "removed - row 90: item number 90" in "\n".join(items(section))


def test_new_words_are_shown_before_new_scaffolding():
    after = "".join([*ROWS[:50], "  - cell\n" * 60, *ROWS[50:100], "- Checkout\n", *ROWS[100:]])
    section = line_changes(PAGE, after)
    assert section.total == 61
    assert [item.partition(": ")[2] for item in items(section)] == [
        "added - Checkout",
        "added - cell",
    ]


def test_one_line_json_is_compared_item_by_item():
    rows = [{"id": n, "body": "words " * 30, "state": "open"} for n in range(300)]
    before = json.dumps(rows)
    rows[150]["state"] = "closed"
    (item,) = items(line_changes(before, json.dumps(rows)))
    assert item.startswith('{"id": 150,')
    assert item.index('"open"') < item.index("→") < item.index('"closed"')


def test_a_large_text_is_compared_only_where_its_changes_lie_close():
    large = "a line that repeats\n" * (MOST_COMPARED // 10)
    assert items(line_changes(large, large + "end\n")) == [f"{MOST_COMPARED // 10 + 1}: added end"]
    assert line_changes(large, "start\n" + large + "end\n") is None


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(PAGE)), st.integers(0, 30), st.text("ab \n", max_size=8))
def test_the_counts_explain_the_difference_in_lines(start, length, patch):
    after = PAGE[:start] + patch + PAGE[start + length :]
    if after != PAGE:
        added, removed = line_changes(PAGE, after).label.split("(")[1].split()[:2]
        assert int(added) + int(removed) == len(after.splitlines()) - len(PAGE.splitlines())
