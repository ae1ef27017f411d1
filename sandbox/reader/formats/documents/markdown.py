"""Markdown. A record is a section."""

import re

from sandbox.reader.formats.documents._headings import Heading, sectioned
from sandbox.reader.formats.line_scan import LinePattern, sample_lines
from sandbox.reader.formats.model import Document, NotThisFormat

_MARK = LinePattern(
    r"[ \t]*+(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)(?P<language>.*)"
    r"| {0,3}(?P<hashes>#{1,6})[ \t]++(?P<title>\S.*)"
    r"|(?<![^\n]\n)(?P<underlined>[^\s|>*`#-].{0,200})\n(?P<rule>={3,}+|-{3,}+) *+$"
)
_FRONT_MATTER = re.compile(r"---\n(?:[\w -].*\n){1,60}?---\n")
_INLINE = re.compile(r"\]\([^\s)]|\*\*\w|(?<!`)`[^`\s][^`]{0,80}`(?!`)|^ *(?:[-*]|\d+\.) \S|^\|")


def bid(sample: str) -> float:
    found = headings(sample)
    if not found or sample.startswith("#!"):
        return 0.0
    lines = sample_lines(sample)
    marked = sum(bool(_INLINE.search(line)) for line in lines) / len(lines)
    # A comment in a script or a configuration file starts like a heading, but hugs its neighbours.
    apart = sum(sample[max(0, h.start - 2) : h.start] in ("", "\n\n") for h in found) / len(found)
    spaced = len(re.findall(r"^#{1,6} .*\n\n", sample, re.M)) / len(found)
    levels = len({heading.level for heading in found})
    signs = (marked > 0.08) + (apart > 0.8) + (spaced > 0.6) + (levels > 1) + ("\n```" in sample)
    if signs >= 4 and marked > 0.15 and levels > 1 and sample.count("\n|") < len(lines) / 2:
        return 0.88  # whatever tags and examples it also holds
    return (
        0.33 + 0.06 * signs
        if signs >= 3 or (signs == 2 and apart > 0.8 and len(found) > 1)
        else 0.0
    )


def parse(text: str) -> Document:
    found = headings(text)
    if not found:
        raise NotThisFormat
    front = _FRONT_MATTER.match(text)
    title = re.search(r"^title: *+['\"]?(.*[^'\"\n])", front[0], re.M) if front else None
    return sectioned("Markdown", text, found, title[1] if title else "")


def headings(text: str) -> list[Heading]:
    found, fence = [], ""
    front = _FRONT_MATTER.match(text)
    for mark in _MARK.scan(text):
        if front and mark.start() < front.end():
            continue
        if fence:
            closes = (
                mark["fence"] and mark["fence"].startswith(fence) and not mark["language"].strip()
            )
            fence = "" if closes else fence
        elif mark["fence"]:
            fence = mark["fence"]
        elif mark["hashes"]:
            found.append(Heading(mark.start(), len(mark["hashes"]), _plain(mark["title"])))
        else:
            level = 1 if mark["rule"][0] == "=" else 2
            found.append(Heading(mark.start(), level, _plain(mark["underlined"])))
    return found


def _plain(title: str) -> str:
    """A heading without its links' addresses, its anchor and its closing hashes."""
    title = re.sub(
        r"!\[[^\]]*\]\([^)]*\)|</?(?:a|span|img)\b[^>]*>| \{#[\w-]+\}| #+$",
        "",
        title[:600].rstrip(),
    )
    return re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", title).strip()
