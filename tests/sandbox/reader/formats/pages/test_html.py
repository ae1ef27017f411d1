import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.pages.html_page import render
from tests.sandbox.reader.formats.reading import titles

SCRIPT = '<script src="app.js"></script>'


@pytest.mark.parametrize(
    "opener", ["<font>", "<b>", "<div>", "<ul><li>", "<table><tr><td>", "<a href=x>", "<h2>"]
)
def test_tags_that_never_close_lose_no_line(opener):
    text = render("".join(f"{opener}line{n}\n" for n in range(3000))).markdown
    assert re.findall(r"line(\d+)", text) == list(map(str, range(3000)))


def test_deep_quotes_stay_in_proportion_to_the_page():
    html = ("<blockquote>" + "<p>Some words</p>" * 12) * 1000
    text = render(html).markdown
    assert text.count("Some words") == 12_000
    assert len(text) < 2 * len(html)


@pytest.mark.parametrize(
    "before",
    [
        "<![if gte IE 9]>",
        "<![unknown[",
        "<!-->",
        "<!-- never ended ",
        '<a href="never ended>',
        "<script>x</script defer>",
        "<title>Never ended",
        "<a href='http://[bad'>",
        f"&#{'9' * 5000};",
        "<td colspan=999999999 rowspan=²>",
        "</body></html>",
    ],
    ids=lambda before: before[:20],
)
def test_broken_markup_does_not_take_the_text_after_it(before):
    assert "survivor" in render(f"{before}<p>survivor</p>", "http://localhost/").markdown


NAMES = "a b blockquote br code div h1 li noscript ol option p pre svg table td template tr ul"
TAGS = [form.format(n) for n in NAMES.split() for form in ("<{}>", "</{}>", "<{} hidden>")]


@given(st.lists(st.sampled_from(TAGS), max_size=40))
def test_any_order_of_tags_keeps_every_word_in_order(tags):
    text = render("".join(f"{tag} w{n} " for n, tag in enumerate(tags))).markdown
    assert re.findall(r"w(\d+)", text) == list(map(str, range(len(tags))))


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<ol start=3><li>a<ul><li>b<li>c</ul><li><p>d</ol>", "3. a\n   - b\n   - c\n4. d"),
        ("<p>a <b> bold </b>b<i></i> <code>c<b>d</b></code>", "a **bold** b `cd`"),
        ("<blockquote>a<br>b</blockquote>c", "> a\n> b\n\nc"),
        ('<pre><code class="language-sh"> a\n```</code></pre>', "````sh\n a\n```\n````"),
        ("<div hidden><p>Failed<p>Retry</div>Paid", "(hidden: Failed)\n\n(hidden: Retry)\n\nPaid"),
        ('<base href="http://localhost/a/"><img src=b alt=B>', "![B](http://localhost/a/b)"),
        ("<select><option>S<option>M</select><input value=7>", "S M 7"),
        (
            "<table><tr><th colspan=2>A<th>B<tr><td rowspan=2>1<td><p>2|<td>3<tr><td>4<td>5",
            "| A |  | B |\n| --- | --- | --- |\n| 1 | 2\\| | 3 |\n|  | 4 | 5 |",
        ),
    ],
)
def test_structure_becomes_markdown(html, markdown):
    assert render(html).markdown == f"{markdown}\n"


def test_only_the_pages_own_headings_divide_it_even_in_a_layout_table():
    html = "<html><table><tr><td><h2>One</h2><p># no</p><p>```</p><td><h2>Two</h2><pre># no</pre>"
    assert titles(parse(f"{html}</table></html>")) == ["One", "Two"]


@pytest.mark.parametrize(
    ("body", "is_shell"),
    [
        (f'<noscript>Enable JavaScript.</noscript><div id="root"></div>{SCRIPT}', True),
        (f"<nav>Home</nav><shop-app>Loading…</shop-app>{SCRIPT}", True),
        (f"<h1>Closed</h1><p>Back on Monday.</p>{SCRIPT}", False),
        (f'<p>{"Real words. " * 30}</p><div id="comments"></div>{SCRIPT}', False),
        ('<div id="root"></div>', False),
    ],
)
def test_a_shell_that_scripts_fill_is_recognised(body, is_shell):
    assert render(f"<html><title>Shop</title><body>{body}</body></html>").is_shell == is_shell


@pytest.mark.parametrize(
    ("rest", "doubt"),
    [
        ("<div><p>Tea</p></div></body></html>\n", ""),
        ("<p>End tags are optional", ""),
        ("<div><p>Tea and", "stops before"),
        ("<p>Tea</p></html>\ncurl: (18) transfer closed\n", "from line 2"),
        (f'<div id="app">Loading</div>{SCRIPT}</html>', "scripts"),
    ],
)
def test_a_page_that_is_not_all_there_is_doubted(rest, doubt):
    doubts = parse(f"<!doctype html><html><body><h1>Shop</h1>{rest}").doubts
    assert [doubt in sentence for sentence in doubts] == [True] * bool(doubt)
