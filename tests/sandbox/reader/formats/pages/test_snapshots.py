import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.reader.formats.choose import parse
from sandbox.reader.search.answers import answer
from sandbox.reader.search.index import Index
from tests.sandbox.reader.formats.reading import column, outline, shown

PAGE = """\
### Page
- Page URL: http://localhost/shop
- Page Title: Shop
### Snapshot
```yaml
- main [ref=e1]:
  - heading "Teas" [level=1] [ref=e2]
  - searchbox "Find" [active] [ref=e3]: oolong
  - 'button "Sort: it''s \\"new\\"" [ref=e4]'
  - table [ref=e5]:
    - row "Sencha Steamed green tea" [ref=e6]:
      - cell [ref=e7]:
        - link [ref=e8] [cursor=pointer]:
          - /url: "#sencha"
          - code [ref=e9] [cursor=pointer]: Sencha
      - cell [ref=e10]:
        - emphasis [ref=e11]: Steamed green tea
  - paragraph [ref=e12]:
    - text: Read our
    - link "terms" [ref=e13]:
      - /url: /terms
    - text: first.
```
"""


def element(ref, text=PAGE):
    return next(record for record in parse(text).records if record.fields["ref"] == ref)


def test_a_link_without_a_name_takes_it_from_its_content():
    link = element("e8")
    assert (link.fields["name"], link.fields["url"]) == ("Sencha", "#sencha")


def test_a_row_is_searched_once_with_the_refs_of_its_controls():
    line = 'row [ref=e6]: link "Sencha" [ref=e8] | Steamed green tea → #sencha'
    assert answer([Index(parse(PAGE))], ["sencha steamed"], 900)[0].splitlines() == [
        '"sencha steamed": 1 of 13 elements match.',
        f"[record 6] (under Teas) {line}",
    ]


def test_a_paragraph_reads_as_one_text():
    assert element("e12").text == "Read our terms first."


def test_yaml_quoting_is_undone():
    assert element("e4").fields["name"] == 'Sort: it\'s "new"'


def test_the_outline_gives_the_page_and_its_controls():
    assert outline(parse(PAGE))[""] == ["Page URL: http://localhost/shop", "Page Title: Shop"]
    assert shown(parse(PAGE)).splitlines()[1:] == [
        "# Teas",
        'searchbox "Find" [ref=e3]: "oolong"',
        'button "Sort: it\'s "new"" [ref=e4]',
        "- Sencha [ref=e8] | Steamed green tea",
        "Read our terms [ref=e13] first.",
    ]


def test_chrome_devtools_style():
    page = (
        '## Latest page snapshot\nuid=1_0 RootWebArea "Shop" url="http://localhost/"\n'
        '  uid=1_1 link "Teas" url="http://localhost/teas"\n    uid=1_2 StaticText "Teas"\n'
        '  uid=1_3 textbox "Find" focused value="oolong"\n  uid=1_4 StaticText "Closed today"\n'
    )
    assert element("1_1", page).title == 'link "Teas" uid=1_1'
    assert element("1_1", page).fields["url"] == "http://localhost/teas"
    assert element("1_3", page).text == "oolong focused"
    assert element("1_4", page).title == 'StaticText "Closed today" uid=1_4'
    assert "http://localhost/" in outline(parse(page))[""][0]


def test_the_state_of_the_page_and_its_controls_is_shown():
    document = parse(
        '### Modal state\n- ["confirm" dialog]: Delete all?\n\n### Page state\n- Page Snapshot:\n'
        '```yaml\n- checkbox "Gift" [checked] [ref=e1]\n- button "Pay" [disabled] [ref=e2]\n```\n'
    )
    sections = outline(document)
    assert sections["Modal state"] == ['["confirm" dialog]: Delete all?']
    assert 'button "Pay" [ref=e2] [disabled]' in shown(document)
    assert "checked" in column(document, "state")[0]


def rows(text):
    """Each row's pieces, without its label."""
    texts = (record.text for record in parse(text).records if " | " in record.text)
    return [text.partition(": ")[2] for text in texts]


def flat(*elements):
    lines = (f"  uid=1_{n} {element}\n" for n, element in enumerate(elements, 1))
    return '## Latest page snapshot\nuid=1_0 RootWebArea "Shop"\n' + "".join(lines)


def test_every_matching_row_is_named_with_all_its_refs():
    page = "".join(
        f'- row [ref=e{n}0]:\n  - cell "Order {n}" [ref=e{n}1]\n  - cell "{state}" [ref=e{n}2]\n'
        f'  - cell "A customer with a name of some length"\n  - cell [ref=e{n}3]:\n'
        f'    - button "Edit" [ref=e{n}4]\n    - button "Refund" [ref=e{n}5]\n'
        for n, state in enumerate(["late", "paid"] * 8, 1)
    )
    reply = answer([Index(parse(page))], ["customer late"], 2000)[0]
    assert ": 8 of " in reply
    assert all(f'[ref=e{n}4] button "Refund" [ref=e{n}5]' in reply for n in range(1, 17, 2))


def test_an_item_keeps_its_label_but_not_the_items_inside_it():
    page = (
        '- listitem "Unread" [ref=e1]:\n  - checkbox [checked] [ref=e2]\n  - text: Tea\n'
        "  - list [ref=e3]:\n    - listitem [ref=e4]:\n      - text: Cups\n"
        '      - button "Drop" [ref=e5]\n'
    )
    assert rows(page) == [
        "Unread | checkbox [ref=e2] [checked] | Tea",
        'Cups | button "Drop" [ref=e5]',
    ]


def test_cards_without_a_role_are_rows():
    cards = "".join(
        f'  - generic [ref=e{n}0]:\n    - generic: Tea {n}\n    - button "Buy" [ref=e{n}1]\n'
        for n in (1, 2, 3)
    )
    assert rows(f"- main [ref=e1]:\n{cards}")[2] == 'Tea 3 | button "Buy" [ref=e31]'


LAYOUTS = [
    ['link "#{}"', '"Name {}"', '"paid"', 'button "Edit"', 'button "Refund"'],
    ['checkbox "Pick {}"', '"Name {}"', 'link "Owner {}"', '"open"', 'button "View"'],
    ['"Name {}"', 'link "Site {}"', '"due"', 'link "Owner {}"', 'button "Drop"'],
    ['"Name {}"', '"open"', 'link "Details"'],
    ['heading "Lamp {}"', '"Brass"', 'button "Buy"'],
    ['link "Story {}"', '"{} points"', '"today"'],
]


@given(st.sampled_from(LAYOUTS), st.integers(3, 12), st.integers(0, 5), st.booleans())
def test_a_flat_table_is_split_where_its_rows_begin(layout, count, headers, has_footer):
    cells = [cell.format(n) for n in range(count) for cell in layout]
    found = rows(flat('textbox "Find"', *['"Head"'] * headers, *cells, *['"Foot"'] * has_footer))
    assert [row.count("|") + 1 for row in found] == [len(layout)] * count
    assert all(
        layout[0].split('"')[1].split()[0].rstrip("{}") in row.split("|")[0] for row in found
    )


def test_a_flat_table_without_controls_is_split_by_its_figures():
    cells = [f'"{cell}"' for n in range(5) for cell in ("Oslo", f"{n} mm", "wet")]
    assert rows(flat('"City"', '"Rain"', '"Sky"', *cells)) == [
        f"Oslo | {n} mm | wet" for n in range(5)
    ]


def test_links_in_a_sentence_make_no_rows():
    assert not rows(flat(*(e for word in "abcd" for e in ('" see "', f'link "{word}"'))))


def test_devtools_text_may_hold_quotes_and_run_over_lines():
    document = parse(flat('"a\nb "c"\nd"', '" "', 'link "5" disk" url="/d"', 'button "Go"'))
    assert column(document, "name")[1:] == ['a\nb "c"\nd', '5" disk', "Go"]
    assert not document.loose[1:]
    assert document.records[1].text.endswith("d")


@pytest.mark.parametrize(
    "page",
    [
        flat('status live="polite"', 'alert "Saved"', '"Page 2 of 9"', 'button "Next"'),
        "- status\n- alert [ref=e1]:\n  - list:\n    - listitem: Saved\n- text: Page 2 of 9\n"
        '- button "Next" [ref=e2]\n- link "Home" [ref=e3]\n',
    ],
)
def test_the_outline_has_the_status_message_and_the_pager(page):
    view = shown(parse(page))
    assert re.match("alert.*Saved", view)
    assert "status" not in view
    assert 'Page 2 of 9\nbutton "Next"' in view


def test_a_snapshot_that_is_cut_off_is_doubted():
    assert not parse(PAGE).doubts
    assert len(parse(PAGE.removesuffix("```\n")).doubts) == 1


def test_struck_out_text_is_marked():
    links = "".join(f'  - link "Page {n}" [ref=n{n}]\n' for n in range(20))
    price = "  - paragraph [ref=e3]:\n    - deletion [ref=e4]: $40\n    - text: $25\n"
    page = parse(f"- navigation [ref=e1]:\n{links}- main [ref=e2]:\n{price}")
    assert "~~$40~~ $25" in shown(page)
