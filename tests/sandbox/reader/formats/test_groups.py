from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.reader.formats.groups import Group, in_a_row, show_groups

WORDS = st.text("abcä", min_size=1, max_size=30)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(WORDS, st.lists(WORDS), st.booleans()), max_size=8), st.integers(30, 900))
def test_groups_fit_their_room_and_mark_what_is_missing(rows, room):
    groups = [Group(heading, in_a_row(names), is_urgent) for heading, names, is_urgent in rows]
    shown = show_groups(groups, len(groups), room, "groups")
    whole = "\n".join(heading + "".join(in_a_row(names)) for heading, names, _ in rows)
    assert len(shown.text.encode()) <= room
    assert shown.is_whole == (shown.text == whole) == ("…" not in shown.text)


def test_an_urgent_group_is_whole_before_another_has_its_second_item():
    groups = [Group("minor", in_a_row("abcdefghij")), Group("grave", in_a_row("klmnop"), True)]
    assert show_groups(groups, 2, 61, "groups").text == "minor: a …\ngrave: k, l, m, n, o, p"
