"""A document that headings divide: its sections as records, and its table of contents."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sandbox.reader.formats.claims import DOCUMENT
from sandbox.reader.formats.documents._block_titles import repeated
from sandbox.reader.formats.line_scan import spans
from sandbox.reader.formats.model import Document, Rank, Record, Section, Value
from sandbox.reader.formats.sections import contents, quote, quotes


class Heading(NamedTuple):
    start: int
    level: int
    title: str


def sectioned(kind: str, text: str, headings: Sequence[Heading], title: str = "") -> Document:
    highest = min((heading.level for heading in headings), default=0)
    tops = [heading for heading in headings if heading.level == highest]
    top = tops[0] if len(tops) == 1 else None  # alone on its level, it is the document's title
    title = title or (top.title if top else "")
    opening = (
        [Heading(0, 99, "")] if text[: headings[0].start if headings else None].strip() else []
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
    lead = text[top.start if top else 0 :][:6000]
    return Document(
        kind,
        "sections",
        text,
        sections,
        ("title", "level", "text"),
        lambda hints: _outline(title, lead, [h for h in headings if h is not top], hints),
        claims=DOCUMENT,
    )


def _outline(
    title: str, lead: str, headings: Sequence[Heading], hints: Sequence[str]
) -> Iterator[Section]:
    yield quotes("Title", [title] if title else [], Rank.VITAL)
    prose = re.search(r"(?:\A|\n\n)(?!title: )([^\W\d_].{39}.*(?:\n\w.*)*)", lead)
    below = re.search(r"\n[^\s#=-].*", lead)
    opening = prose[1].replace("\n", " ") if prose else below[0] if below else lead
    yield quotes("Opens", [opening], Rank.MAIN)
    depths = sorted({heading.level for heading in headings})
    levels = ([heading.title for heading in headings if heading.level == d] for d in depths)
    yield from contents(("Sections", "Subsections"), levels, hints, Rank.MAIN)
