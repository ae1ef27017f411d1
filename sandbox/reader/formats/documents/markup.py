"""Markdown and reStructuredText. A record is a section."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sandbox.reader.formats.documents.block_titles import repeated
from sandbox.reader.formats.documents.overview import Part, overview_with_ending
from sandbox.reader.formats.documents.passages import LINK
from sandbox.reader.formats.line_scan import LinePattern, sample_lines, spans
from sandbox.reader.formats.model import (
    DOCUMENT,
    Document,
    Fit,
    NotThisFormat,
    Record,
    Value,
    View,
)
from sandbox.reader.formats.pointers import telling_words
from sandbox.reader.formats.sections import quote

_MARK = LinePattern(
    r"[ \t]*+(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)(?P<language>.*)"
    # An indented line that hugs the next is a comment on it.
    r"|(?: {1,3}+(?=#.*+\n *+$))?(?P<hashes>#{1,6})[ \t]++(?P<title>\S.*)"
    r"|(?<![^\n]\n)(?P<underlined>[^\s|>*`#-].{0,200})\n(?P<rule>={3,}+|-{3,}+) *+$"
)
_FRONT_MATTER = re.compile(r"---\n(?:[\w -].*\n){1,60}?---\n")
_INLINE = re.compile(r"\]\([^\s)]|\*\*\w|(?<!`)`[^`\s][^`]{0,80}`(?!`)|^ *(?:[-*]|\d+\.) \S|^\|")

_RST_RULE = r"""[-=~^"'*+#`.:_]"""
_RST_DIRECTIVE = LinePattern(r" *+\.\. (?:[\w:-]+::|_[\w -]+:)")
_RST_TITLE = LinePattern(
    rf"(?<![^\n]\n)(?P<over>(?>{_RST_RULE}){{3,}}+ *+\n *+)?(?P<title>\S.{{0,200}})\n"
    rf"(?P<under>(?P<mark>{_RST_RULE})(?>(?P=mark)){{2,}}+)$"
)


_ADDRESS = re.compile(r"\]\(https?://")
_SHORTEST_MENU = 5


class Heading(NamedTuple):
    """A title, with the span of its lines."""

    start: int
    end: int
    level: int
    title: str


def recognise_markdown(sample: str) -> Fit:
    found = markdown_headings(sample)
    if not found or sample.startswith("#!"):
        return Fit.NONE
    lines = sample_lines(sample)
    marked = sum(bool(_INLINE.search(line)) for line in lines) / len(lines)
    # A comment in a script or a configuration file starts like a heading, but hugs its neighbours.
    apart = sum(sample[max(0, h.start - 2) : h.start] in ("", "\n\n") for h in found) / len(found)
    spaced = len(re.findall(r"^#{1,6} .*\n\n", sample, re.M)) / len(found)
    levels = len({heading.level for heading in found})
    signs = [marked > 0.08, apart > 0.8, spaced > 0.6, levels > 1, "\n```" in sample].count(True)
    if signs >= 4 and marked > 0.15 and levels > 1 and sample.count("\n|") < len(lines) / 2:
        return Fit.CERTAIN  # whatever tags and examples it also holds
    if signs >= 3:
        return Fit.LIKELY
    return Fit.POSSIBLE if signs == 2 and apart > 0.8 and len(found) > 1 else Fit.NONE


def parse_markdown(text: str) -> Document:
    found = markdown_headings(text)
    if not found:
        raise NotThisFormat
    front = _FRONT_MATTER.match(text)
    title = re.search(r"^title: *+['\"]?(.*[^'\"\n])", front[0], re.M) if front else None
    return sectioned("Markdown", text, found, title[1] if title else "")


def markdown_headings(text: str) -> list[Heading]:
    """The headings outside front matter and fenced code."""
    found, fence = [], ""
    front = _FRONT_MATTER.match(text)
    for mark in _MARK.scan(text):
        if front and mark.start() < front.end():
            continue
        span = mark.start(), mark.end() - 1
        if fence:
            closes = (
                mark["fence"] and mark["fence"].startswith(fence) and not mark["language"].strip()
            )
            fence = "" if closes else fence
        elif mark["fence"]:
            fence = mark["fence"]
        elif mark["hashes"]:
            found.append(Heading(*span, len(mark["hashes"]), _plain(mark["title"])))
        else:
            level = 1 if mark["rule"][0] == "=" else 2
            found.append(Heading(*span, level, _plain(mark["underlined"])))
    return found


def _plain(title: str) -> str:
    """A heading without its links' addresses, its anchor and its closing hashes."""
    title = re.sub(
        r"!\[[^\]]*\]\([^)]*\)|</?(?:a|span|img)\b[^>]*>| \{#[\w-]+\}| #+$",
        "",
        title[:600].rstrip(),
    )
    return re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", title).strip()


def recognise_rst(sample: str) -> Fit:
    directives = len(_RST_DIRECTIVE.findall(sample)) + sample.count("::\n\n ")
    found = _rst_headings(sample)
    if not found or sample.lstrip().startswith(('"""', 'r"""', "#!")):
        return Fit.NONE
    if directives > 1:
        return Fit.LIKELY
    if len(found) < 3:
        return Fit.NONE
    # Markdown can underline its headings too, but seldom does only that.
    return Fit.POSSIBLE if re.search(r"\]\(|\n```|\n## ", sample) else Fit.LIKELY


def parse_rst(text: str) -> Document:
    found = _rst_headings(text)
    if not found:
        raise NotThisFormat
    return sectioned("reStructuredText", text, found)


def _rst_headings(text: str) -> list[Heading]:
    """The headings, whose levels follow the order in which their underlines first appear."""
    levels: dict[tuple[bool, str], int] = {}
    found = []
    for title in _RST_TITLE.scan(text):
        if len(title["under"]) >= len(title["title"].rstrip()) - 2 and title["under"] != "```":
            level = levels.setdefault((bool(title["over"]), title["mark"]), len(levels) + 1)
            found.append(Heading(title.start(), title.end() - 1, level, title["title"].strip()))
    return found


def sectioned(kind: str, text: str, headings: Sequence[Heading], title: str = "") -> Document:
    """A document with a record for each heading, and one for any text before the first."""
    highest = min((heading.level for heading in headings), default=0)
    tops = [heading for heading in headings if heading.level == highest]
    top = tops[0] if len(tops) == 1 else None  # alone on its level, it is the document's title
    title = title or (top.title if top else "")
    opening = (
        [Heading(0, 0, 99, "")] if text[: headings[0].start if headings else None].strip() else []
    )
    parts = [*opening, *headings]
    common = repeated(heading.title for heading in headings)
    sections = []
    above: list[Heading] = []
    for part, (start, end) in zip(parts, spans([p.start for p in parts], len(text)), strict=True):
        above = [heading for heading in above if heading.level < part.level]
        path = " > ".join(quote(heading.title, 40) for heading in above[-2:] if heading is not top)
        above.append(part)
        body = text[start:end].rstrip()
        fields: dict[str, Value] = {"title": part.title or None, "text": body}
        fields["level"] = part.level if part.title else None
        name = quote(part.title, 90)
        if path and part.title in common:
            path, _, parent = path.rpartition(" > ")
            name = f"{parent} > {name}"
        sections.append(Record(start, start + len(body), name, fields, body, path))
    return Document(
        kind,
        "sections",
        text,
        sections,
        ("title", "level", "text"),
        lambda hints: [markdown_view(text, headings, title, hints)],
        claims=DOCUMENT,
    )


def markdown_view(text: str, headings: Sequence[Heading], title: str, hints: Sequence[str]) -> View:
    """The overview of a document, whose headings are all written as Markdown's are."""
    parts = list(_parts(text, headings))
    return View(partial(overview_with_ending, text, parts, telling_words(hints, title)))


def _parts(text: str, headings: Sequence[Heading]) -> Iterator[Part]:
    first = headings[0].start if headings else len(text)
    if text[:first].strip():
        # A converted page opens with its site's menus, which are worth no more than their mention.
        is_menu = bool(headings) and _is_menu(text[:first][:20_000])
        yield Part("", 7 if is_menu else 0, 0, first, is_menu)
    bounds = spans([heading.start for heading in headings], len(text))
    for heading, (_, end) in zip(headings, bounds, strict=False):
        written = text[heading.start : heading.end].strip()
        # A heading that links elsewhere is a search hit or a card, whose address is wanted.
        is_link = written.startswith("#") and _ADDRESS.search(written)
        line = written if is_link else f"{'#' * heading.level} {heading.title}"
        yield Part(line, heading.level, heading.end, end)


def _is_menu(text: str) -> bool:
    words, links = LINK.subn("", text)
    return links >= _SHORTEST_MENU and len(re.findall(r"\w+", words)) < 2 * links
