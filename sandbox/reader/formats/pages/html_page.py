"""HTML, read as the Markdown that it renders to. A record is a section."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from policies.base.utf8 import well_formed
from sandbox.reader.formats.documents import plain
from sandbox.reader.formats.documents.markup import markdown_headings, markdown_view, sectioned
from sandbox.reader.formats.model import (
    WHOLE,
    Claims,
    Document,
    Evidence,
    Fit,
    NotThisFormat,
    Rank,
    Section,
    View,
)
from sandbox.reader.formats.pages.landmarks import Landmarks
from sandbox.reader.formats.pages.rendering import Rendering
from sandbox.reader.formats.pages.tags import read_tags
from sandbox.reader.formats.sections import quotes

_PAGE = re.compile(r"<(?:!doctype html|html|head|body)[\s>]", re.I)
_TAG = re.compile(r"</(?:div|p|a|span|li|td|h[1-6]|section|script)>", re.I)
_TRAILER = re.compile(r"</html>\s*+([^<\s][^<]*+)\Z", re.I)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f]")
_SHELL_CHARACTERS = 200


class Page(NamedTuple):
    """A web page as Markdown."""

    title: str
    markdown: str
    is_shell: bool
    """Whether it has next to no text until its scripts run."""
    is_cut: bool
    """Whether the markup stops in the middle of an element."""
    landmarks: Landmarks


def render(html: str, base_url: str | None = None) -> Page:
    """The page's text, less what costs tokens and says nothing: tooltips and in-page links.

    A shell that shows nothing gives no Markdown, since its plea for JavaScript is not the page.
    """
    page = Rendering(base_url)
    landmarks = Landmarks(page)
    is_cut = read_tags(_CONTROL.sub("", well_formed(html)), landmarks)
    text = page.lines.finish()
    is_bare = not page.shown and len(text) < 2 * _SHELL_CHARACTERS
    is_waiting = page.has_mount and page.shown < _SHELL_CHARACTERS
    is_shell = page.has_script and (is_bare or is_waiting)
    title = " ".join("".join(page.title).split())
    return Page(title, "" if is_shell and is_bare else text, is_shell, is_cut, landmarks)


def recognise(sample: str) -> Fit:
    opening = sample.lstrip()
    if _PAGE.search(opening[:1000]) and (opening[0] == "<" or _PAGE.search(opening[:300])):
        return Fit.CERTAIN if opening[0] == "<" else Fit.POSSIBLE
    if not opening.startswith("<") or opening.startswith(("<?", "<template", "<script")):
        return Fit.NONE
    # Markdown often opens with a few tags, and XML may borrow some of their names.
    tags = len(_TAG.findall(sample))
    return (
        Fit.CERTAIN
        if tags > 3 and tags > sample.count("</") / 3 and "\n## " not in sample
        else Fit.NONE
    )


def parse(text: str) -> Document:
    page = render(text)
    if not page.markdown:
        raise NotThisFormat  # all script: only the markup is left to search
    if headings := markdown_headings(page.markdown):
        document = sectioned("HTML", page.markdown, headings, page.title)
    else:
        document = plain.parse(f"{page.title}\n\n{page.markdown}".lstrip())
    outline = partial(_outline, page)
    return replace(document, format="HTML", outline=outline, claims=_claims(text, page))


def _outline(page: Page, hints: Sequence[str]) -> Iterator[Section | View]:
    yield quotes("Title", filter(None, [page.title]), Rank.VITAL)
    yield quotes("Alerts and dialogs", page.landmarks.messages(page.markdown), Rank.VITAL)
    content = page.landmarks.main_content(page.markdown)
    if content.strip() != page.markdown.strip():
        yield Section("", ["Main content, without any navigation or footer:"], Rank.VITAL)
    yield markdown_view(content, markdown_headings(content), page.title, hints)


def _claims(text: str, page: Page) -> Claims:
    """Claims the whole text. Any text passes for HTML, so only a declared page is evidence."""
    is_declared = _PAGE.match(text.lstrip())
    doubts = []
    if page.is_shell:
        doubts.append("The page has little text until its scripts run, and they were not run.")
    if trailer := _TRAILER.search(text):
        line = text.count("\n", 0, trailer.start(1)) + 1
        doubts.append(f"The text from line {line:,} follows the page, but was read as part of it.")
    return Claims(
        Evidence.SIGNATURE if is_declared else Evidence.STYLE,
        WHOLE,
        unfinished="The HTML stops before the page's end." if page.is_cut else "",
        doubts=doubts,
    )
