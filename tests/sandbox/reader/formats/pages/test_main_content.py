import re
from itertools import count
from textwrap import indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import outline, shown


def node(role, *children):
    """A node of Playwright's snapshot, whose `@` is a ref still to be numbered."""
    return f"- {role}{':' if children else ''}\n" + indent("".join(children), "  ")


def snapshot(*nodes):
    refs = count(1)
    return parse(re.sub("@", lambda _: f"[ref=e{next(refs)}]", "".join(nodes)))


def menu(name):
    return node("list @", *(node("listitem @", node(f'link "{name} {n}" @')) for n in range(80)))


def card(n):
    return node(
        "article @",
        node("heading [level=2] @", node(f'link "Lamp {n}" @')),
        node(f"paragraph @: A brass lamp with a linen shade for a desk or a bedside, model m{n}x."),
        node(f"paragraph @: ${n}.50"),
        node('button "Add" @'),
    )


def shop(cards, has_main=True):
    content = [node('heading "Lamps" [level=1] @'), *map(card, range(cards))]
    content += [node("paragraph @: Total $99"), node('button "Check out" @')]
    return snapshot(
        node("banner @" if has_main else "generic @", menu("Shelf")),
        node("main @" if has_main else "generic @", *content),
        node("contentinfo @" if has_main else "generic @", menu("Legal")),
    )


@pytest.mark.parametrize("has_main", [True, False])
def test_the_content_comes_first_with_a_line_for_each_card(has_main):
    *content, around = shown(shop(5, has_main)).splitlines()
    assert content[1] == "# Lamps"
    card_line = r'- Lamp \d \[ref=e\d+\] \| A brass .* \| \$\d.50 \| button "Add" \[ref=e\d+\]'
    assert all(re.fullmatch(card_line, line) for line in content[2:7])
    assert content[7] == "Total $99"
    assert content[8].startswith('button "Check out" [ref=')
    assert len(re.findall(r"\[ref=", around)) + int(re.search(r"… (\d+)", around)[1]) == 160


def test_descriptions_give_way_so_that_every_card_is_shown():
    assert re.findall(r"\$(\d+)\.50", shown(shop(45))) == list(map(str, range(45)))


def test_a_long_list_hides_neither_what_follows_it_nor_the_card_asked_for():
    view = shown(shop(500), "m321x")
    assert all(words in view for words in ("Lamp 0 ", "model m321x.", "Total $99", "Check out"))
    left_out = sum(map(int, re.findall(r"^… (\d+) lines", view, re.M)))
    assert view.count("- Lamp") + left_out == 500


def test_a_form_has_its_values_and_errors_and_a_dialog_comes_first():
    email = node('textbox "Email" [invalid] @: ann.example'), node("text: Not an address")
    sizes = node('option "S"'), node('option "M" [selected]')
    form = node("generic @", node("text: Email"), *email), node('combobox "Size" @', *sizes)
    dialog = node('dialog "Leave?" @', node('button "Stay" @'))
    lines = shown(snapshot(node("main @", *form), dialog)).splitlines()
    assert lines[0] == 'dialog "Leave?": button "Stay" [ref=e6]'
    assert lines[2:] == [
        'textbox "Email" [ref=e3] [invalid]: "ann.example" | Not an address',
        'combobox "Size" [ref=e4]: M (options: S, M)',
    ]


def test_the_pager_is_shown_after_any_number_of_sections():
    story = node(f"paragraph @: {'It rained. ' * 90}")
    stories = (node(f'heading "Story {n}" [level=2] @') + story for n in range(300))
    pager = node("navigation @", node("text: Page 2 of 9"), node('link "Next" @'))
    assert "Page 2 of 9 Next [ref=" in shown(snapshot(node("main @", *stories), pager))


def test_a_huge_page_says_how_much_of_it_was_read_and_still_gives_its_alert():
    paragraphs = (node(f"paragraph @: Line {n}") for n in range(21_000))
    view = shown(snapshot(node("main @", *paragraphs, node("alert @: Signed out"))))
    assert view.startswith("alert: Signed out\n")
    assert "first 20,000 elements" in view


def test_an_empty_cell_keeps_its_column():
    row = node("row @", node('cell "Tea" @'), node("cell @"), node('cell "4" @'))
    assert "- Tea | | 4" in shown(snapshot(node("table @", row)))


def test_a_page_of_links_is_its_own_content():
    view = shown(snapshot(node('heading "Index" [level=1] @'), menu("Topic")))
    assert "Topic 79 " in view
    assert "Around" not in view


def test_devtools_pieces_of_a_sentence_are_joined():
    texts = ['heading "Use" level="1"', '"Run "', '"make"', '". Then see "', 'link "help"', '"End"']
    lines = "".join(f"  uid=1_{n} {text}\n" for n, text in enumerate(texts, 1))
    view = shown(parse(f'uid=1_0 RootWebArea "Guide"\n{lines}'))
    assert view.splitlines()[1:] == ["# Use", "Run make. Then see help uid=1_5", "End"]


def test_a_very_deep_page_is_shown_as_far_as_it_can_be():
    deep = "".join(f"{'  ' * n}- generic [ref=e{n}]:\n" for n in range(1500))
    assert "Top" in shown(parse(f'- heading "Top" [ref=e9999]\n{deep}'))


@pytest.mark.parametrize("main", ["main", "div"])
def test_html_shows_its_content_with_a_line_for_each_card(main):
    links = "".join(f'<li><a href="/{n}">Shelf {n}</a>' for n in range(90))
    item = '<div class="card"><h2><a href="/p{0}">Lamp {0}</a></h2><p>${0}.50</p></div>'
    document = parse(
        f'<html><title>Shop</title><nav><ul>{links}</ul></nav><p role="alert">Card declined</p>'
        f"<{main}><h1>Lamps</h1>{''.join(map(item.format, range(4)))}<p>Total $99</p></{main}>"
        f"<footer><ul>{links}</ul></footer></html>"
    )
    rows = [f"- [Lamp {n}](/p{n}) | ${n}.50" for n in range(4)]
    assert shown(document).splitlines()[-6:] == ["# Lamps", *rows, "Total $99"]
    assert "Shelf" not in shown(document)
    assert outline(document)["Alerts and dialogs"] == ["Card declined"]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 60), st.booleans(), st.integers(0, 5000))
def test_a_page_fits_any_room(cards, has_main, room):
    shown(shop(cards, has_main), "m7x", room=room)
