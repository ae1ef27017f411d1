"""Divides text of no known format where a reader would: by blank lines and indentation."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from store.formats._text.brief import quote
from store.formats._text.scan import LinePattern, line_end, spans

_WHOLE = 1500
"""A block of up to this many characters is not divided further."""
_DEEPEST = 4
_HEADING = re.compile(
    r"[^\W\d_][^a-z\n]{2,60}(?<![.,;])|\d{1,2}(?:\.\d+)*\.?  ?[A-Z].{2,70}(?<![,;:])"
    r"|(?i:chapter|part|section|appendix|article|act) [\dIVXA-Z]+\b.{0,60}(?:\n.{1,60})?"
    r"|[=#*-]{2,} \S.{0,80}|\S.{0,80}\n *[-=~*]{3,}"
)
_BRANCH = "│├└─┬ \t"
# Not a closing bracket, nor the sign that a plan hangs in the margin beside what it replaces.
_OPENS = re.compile(rf"(?![-+]/[-+] )[^\s{_BRANCH})\]}}]")


class Block(NamedTuple):
    start: int
    end: int
    path: str
    """The heading that it stands under."""


def flat_opener(sample: str) -> LinePattern | None:
    """For a listing with no paragraphs or nesting, the one pattern that finds all its blocks."""
    blocks, _ = divide(sample)
    if "\n\n" in sample or any(block.path for block in blocks):
        return None
    margin = max((_indent(sample[start:end]) for start, end, _ in blocks), default=0)
    return LinePattern(_at(margin))


def _at(margin: int) -> str:
    return f"[{_BRANCH}]{{0,{margin}}}+{_OPENS.pattern}" if margin else _OPENS.pattern


def divide(text: str) -> tuple[list[Block], list[str]]:
    """The blocks, and the headings among them."""
    blocks: list[Block] = []
    headings: list[str] = []
    heading, carried = "", None
    for start, end in _parts(text, 0, len(text)):
        large = end - start > _WHOLE
        if end - start < 250 and _is_heading(text[start:end]):
            heading = quote(" ".join(text[start:end].split()).rstrip("-=~* "), 70)
            headings.append(heading)
            carried = start if carried is None else carried
            continue
        if has_body(text[start : min(end, start + 400)]) and text[start].isalnum():
            headings.append(quote(text[start:end], 60))
        inner = _refine(text, start, end, heading, 1) if large else [Block(start, end, heading)]
        blocks += inner
        if carried is not None:  # a heading opens the block that follows it
            blocks[-len(inner)] = inner[0]._replace(start=carried)
            carried = None
    if carried is not None:
        blocks.append(Block(carried, len(text), ""))
    return blocks, headings


def _is_heading(part: str) -> bool:
    title = part.strip()
    stands_alone = part.rstrip(" ").endswith("\n\n") or "\n" in title
    return stands_alone and bool(_HEADING.fullmatch(title)) and title != title.lower()


def has_body(block: str) -> bool:
    """Whether a short line is followed by ones that are indented further."""
    lines = block[:400].split("\n", 3)
    below = next((line for line in lines[1:3] if line.strip()), "")
    return len(lines[0]) < 100 and _indent(below) > _indent(lines[0])


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(_BRANCH))


def _refine(text: str, start: int, end: int, path: str, depth: int) -> list[Block]:
    if end - start <= _WHOLE or depth > _DEEPEST:
        return [Block(start, end, path)]
    parts = list(_parts(text, start, end))
    if len(parts) == 1:
        if not has_body(text[start:end]):
            return [Block(start, end, path)]
        body = line_end(text, start) + 1
        head = quote(text[start:body].lstrip(_BRANCH), 50)
        below = " > ".join(filter(None, (path.rpartition(" > ")[2], head)))
        inner = (_refine(text, *part, below, depth + 1) for part in _parts(text, body, end))
        return [Block(start, body, path), *chain.from_iterable(inner)]
    return [block for part in parts for block in _refine(text, *part, path, depth + 1)]


def _parts(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Splits at the least indented lines: at those after a blank line, if there are any."""
    piece = text[start:end]
    lines = [line for line in piece[:100_000].split("\n") if _OPENS.match(line.lstrip(_BRANCH))]
    if not lines:
        return iter([(start, end)] if piece.strip() else [])
    margin = min(map(_indent, lines))
    outer = _at(margin)
    spaced = re.sub(r"\n[ \t]++(?=\n)", _blank, piece)
    starts = LinePattern(rf"(?<![^\n]\n){outer}").starts(spaced)
    # Where paragraphs open with an indent, as in a book, every blank line divides.
    if len(re.findall(rf"\n\n {{{margin + 1},}}+\S.*\n{outer}", spaced[:100_000])) > len(starts):
        starts = LinePattern(r"(?<![^\n]\n) *+\S").starts(spaced)
    hanging = sum(_indent(line) > margin for line in lines) > len(lines) / 3
    if len(starts) < 2 and (hanging or not is_prose(lines[:50])):
        starts = LinePattern(outer).starts(piece)
    offsets = [start, *(start + offset for offset in starts if offset)]
    if len(offsets) > 1 and not text[start : offsets[1]].strip():
        del offsets[0]
    return spans(offsets, end)


def _blank(spaces: re.Match[str]) -> str:
    return "\n" * len(spaces[0])


def is_prose(lines: Sequence[str]) -> bool:
    """Whether the lines are sentences wrapped at a margin, so that one alone means little."""
    words = " ".join(line[:300] for line in lines).split()
    small = sum(word.isalpha() and word.islower() for word in words)
    varied = len({line.split(None, 1)[0] for line in lines if line.strip()}) > len(lines) / 2
    return small > 0.6 * len(words) and len(words) > 7 * len(lines) and varied
