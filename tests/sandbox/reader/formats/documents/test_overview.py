import re
from textwrap import fill

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.documents import plain_view
from tests.sandbox.reader.formats.reading import outline, shown

FILLER = "The kettle must be full before it is put on, or it fails with an error. " * 30
HEADINGS = {
    "markdown": "## {}\n\n",
    "rst": "{}\n~~~~~~~~~~~~~~~~~~~~\n\n",
}


def manual(count, heading=HEADINGS["markdown"], extra=""):
    sections = (
        f"{heading.format(f'Topic {n}')}Part {n} uses `tea`. {FILLER}\n\n" for n in range(count)
    )
    return f"This guide is about brewing.\n\n{''.join(sections)}{extra}"


def plain(text, *hints, is_prose=False, room=3600):
    view = plain_view.view(text, is_prose, hints).write(room)
    assert len(view.encode()) <= room
    return view


@pytest.mark.parametrize("heading", HEADINGS.values())
def test_a_document_shows_its_opening_and_how_each_section_begins(heading):
    view = shown(parse(manual(12, heading)))
    assert view.startswith("This guide is about brewing.\n")
    assert all(f"# Topic {n}\nPart {n} uses `tea`." in view for n in range(12))
    assert view.partition("\nEnds: ")[0].count("…") == 12


def test_the_sections_that_the_call_points_to_are_shown_among_too_many():
    extra = f"## Proxies\n\nSet `PROXY`.\n\n## Other\n\n{FILLER}A walrus needs ice. {FILLER}\n"
    view = shown(parse(manual(600, extra=extra)), "proxies", "walrus")
    assert "## Proxies\nSet `PROXY`." in view
    assert "A walrus needs ice." in view
    left_out = sum(map(int, re.findall(r"^… (\d+) sections", view, re.M)))
    assert view.count("## ") + left_out == 602


def test_a_converted_page_opens_with_its_text_and_not_its_menus():
    menus = "".join(f"* [Shelf {n}](https://shop.example/{n})\n" for n in range(200))
    view = shown(parse(f"{menus}\n# Tea\n\nIt is `hot`.\n\n{manual(3)}"))
    assert "# Tea\nIt is `hot`." in view
    assert "Shelf" not in view


def test_search_hits_keep_their_addresses():
    hits = "".join(f"## [Hit {n}](https://a.example/{n})\n\n`x` {FILLER}\n\n" for n in range(20))
    assert shown(parse(hits)).count("https://a.example/") == 20


def test_prose_without_headings_shows_its_start_the_place_asked_for_and_its_end():
    text = f"It begins here. {FILLER * 9}A walrus needs ice. {FILLER * 9}It ends here."
    view = plain(text, "walrus", is_prose=True)
    assert view.startswith("It begins here.")
    assert "…\nA walrus needs ice." in view
    assert view.endswith("It ends here.")


@pytest.mark.parametrize(
    ("titles", "body"),
    [
        (["1 Water", "1.1 Heat", "1.2 Salt", "2 Leaves"], fill(FILLER, 70)),
        (["Water", "Heat", "Salt", "Leaves"], FILLER),
    ],
    ids=["pdf", "word"],
)
def test_extracted_text_has_sections_without_blank_lines(titles, body):
    contents = "".join(f"{title} {page}\n" for page, title in enumerate(titles, 1))
    view = plain(contents + "".join(f"{title}\n{body}\n" for title in titles))
    assert re.findall(r"^#+ (.*)\nThe kettle", view, re.M) == titles


def test_a_manual_that_quotes_an_error_is_still_a_manual():
    text = manual(9, HEADINGS["rst"], "It may print\n\n    error: no water\n")
    view = plain(text)
    assert view.startswith("This guide is about brewing.")
    assert all(f"Topic {n}" in view for n in range(9))


STEPS = "".join(f"Compiling unit{n} now\n" for n in range(3000))
FAILURES = [
    "make: *** [all] Error 2",
    'Traceback (most recent call last):\n  File "pay.py", line 7, in pay\n    total()\nKeyError: 1',
    "src/cart.zz\n  7:3 - error: no such name\n    did you mean total?",
    "  ✘ cart › adds up\n\n  test/cart.js:12\n\n  Difference:\n  - 3\n  + 4",
    "check of pay.cfg:4 could not be completed",
]


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_in_the_middle_is_shown_with_its_place_and_cause(failure):
    view = plain(f"{STEPS}{failure}\n{STEPS}Done\n")
    assert failure in view
    assert view.startswith("Compiling unit0 now\n")
    assert view.endswith("\nDone")


def test_a_failure_is_found_in_a_text_of_any_length():
    assert "error: disk full" in plain(f"{STEPS * 30}error: disk full\n{STEPS * 30}")


def test_the_lines_that_differ_and_those_asked_for_are_shown():
    codes = {700: 401, 1500: 302}
    text = "".join(f"GET https://a.example/p{n} => [{codes.get(n, 200)}]\n" for n in range(2000))
    view = plain(text, "p999")
    assert all(line in view for line in ("p700 => [401]", "p1500 => [302]", "p999 => [200]"))
    left_out = sum(int(n.replace(",", "")) for n in re.findall(r"… ([\d,]+) lines", view))
    assert view.count("GET") + left_out == 2000


def test_each_file_gets_its_share_and_a_small_one_is_whole():
    files = {"big.md": manual(30), "/p/small.txt": "Walrus.", "/p/other.md": manual(4)}
    text = "\n---\n".join(f"{name}:\n{body}\n" for name, body in files.items())
    document = parse(f"{text}\n---\ngone.txt: Error - ENOENT")
    _, big, small, other = shown(document).split("==> ")
    assert small.endswith("\nWalrus.\n")
    assert min(len(big), len(other)) > 1400
    assert document.notices == ["Not read: gone.txt: Error - ENOENT"]


def test_very_many_files_are_named_under_their_folder_and_no_failure_is_hidden():
    bodies = [" Error - ENOENT" if n % 10 == 5 else f"\n{FILLER}" for n in range(100)]
    names = (f"/home/ann/notes/on/tea/{n}.txt:{body}" for n, body in enumerate(bodies))
    document = parse("\n---\n".join(names))
    assert shown(document).startswith("Under /home/ann/notes/on/tea/\n0.txt")
    assert shown(document).count(".txt") == 90
    assert str([document.notices, outline(document)]).count("ENOENT") == 10


def test_a_file_that_head_could_not_open_is_named():
    complaint = "head: cannot open 'b' for reading: No such file or directory"
    document = parse(f"==> a <==\n{STEPS}{complaint}\n\n==> c <==\n{STEPS}")
    assert document.notices == [f"Not read: {complaint}"]


PIECES = [
    "\n",
    "\n\n",
    "## Tea é\n\n",
    "- a | b\n" * 9,
    FILLER,
    "error: x\n",
    "茶。" * 200,
    "walrus ",
]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=40), st.integers(0, 5000))
def test_any_document_fits_any_room(pieces, room):
    text = "".join(pieces)
    shown(parse(f"# Guide\n\n`a`\n\n## Use\n\n{text}"), "walrus", room=room)
    shown(parse(f"==> a <==\n{text}\n==> b <==\n{text}"), "walrus", room=room)
    plain(text, "walrus", room=room)
    plain(text, "walrus", is_prose=True, room=room)


def test_a_document_shows_its_closing_lines():
    body = "The kettle must be full before it is put on. " * 20
    text = "".join(f"## Step {n}\n\n{body}\n\n" for n in range(200)) + "Verdict: 3 of 200 hold.\n"
    assert shown(parse(text)).endswith("Verdict: 3 of 200 hold.")


@pytest.mark.parametrize("count", [36, 400])
def test_indented_comments_are_no_headings_and_the_unusual_one_is_shown(count):
    def resource(n):
        action = "must be replaced" if n == count // 2 else "will be updated in-place"
        head = f'  # box_{n % 7}.b{n} {action}\n  ~ resource "box_{n % 7}" "b{n}" {{\n'
        return f"{head}      ~ size = {n} -> {n + 1}\n        # (2 attributes hidden)\n    }}\n\n"

    closing = f"Plan: 1 to add, {count - 1} to change, 1 to destroy."
    outputs = "".join(f'  + address_{n} = "10.0.0.{n}"\n' for n in range(40))
    document = parse(f"{''.join(map(resource, range(count)))}{closing}\n\nOutputs:\n{outputs}")
    assert document.format == "text"
    assert closing in shown(document)
    assert f".b{count // 2} must be replaced" in shown(document)
