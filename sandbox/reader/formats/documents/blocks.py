"""Divides text of no known format where a reader would: by headings, gaps and indentation."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern, line_end, sample_lines, spans
from sandbox.reader.formats.sections import quote

_RULE = r"(?:[#;/*%+-]{1,2} ?)?(?:-{20,}+|={20,}+|~{20,}+|\*{20,}+|#{20,}+|_{20,}+) *+"
_ALONE = r"(?= *+\n *+\n)"
RELEASE = re.compile(r"(?:(?i:version|release|changes|news|what's new)\b[\w ]{0,30}? )?v?\d+\.\d+")
_AFTER_A_GAP = (
    r"(?P<underlined>\S.{0,80})\n *+(?P<line>[-=~*^]{3,}+) *+$",
    r"\\(?P<command>part|chapter|(?:sub)*section)\*?\{(?P<braced>.{1,100})\}.*",
    rf"(?P<marks>[=#*]{{1,6}}|-{{2,}}|=head\d|=item|@\w*(?:chapter|section)) "
    rf"(?P<marked>\S.{{0,120}}){_ALONE}",
    r" {0,40}+(?P<chapter>(?P<unit>(?i:chapter|part|book|section|appendix|article|act|scene))"
    rf" [\dIVXLCA-Z]++\b.{{0,70}}(?:\n *+\S.{{1,60}})?){_ALONE}",
    r"(?: {0,2}+| {3,8}+(?=\d+\.\d))(?P<numbered>(?P<number>\d\d?(?>\.\d+)*+)\.? {1,3}(?!.*\.{4})"
    rf"(?:[A-Z].{{2,70}}(?<![,;: ])|\S.{{2,80}}(?:\n ++.{{1,80}}){{0,2}}\?)){_ALONE}",
    rf"(?P<release>{RELEASE.pattern}(?:(?!   *+\d).){{0,50}}(?<![., ]))(?= *+\n(?: *+\n|[-*+] ))",
    r"(?P<capitals>[A-Z][A-Z ,&'/-]{2,60}(?<![, ]))(?= *+\n[ \t\n])",
)
_HEADING = LinePattern(
    rf"(?:(?P<rule>{_RULE})\n(?:\n(?=.*+(?<![.,])\n\n))?|\f\n?(?!.*   ))"
    rf"[ \t#;/*%]*+(?P<ruled>\w.{{0,120}})$(?:\n{_RULE}$)?"
    rf"|(?<![^\n]\n)(?:{'|'.join(_AFTER_A_GAP)})"
)
_TITLES = ("ruled", "underlined", "braced", "marked", "chapter", "numbered", "release", "capitals")

_WHOLE = 1500
"""A block of up to this many characters is not divided further."""
_WHOLE_ENTRY = 8000
"""Nor is one of this size that is an item among its like: an option, a statement, a release."""
_PASSAGE = 2500
"""Paragraphs under one heading are joined up to this size."""
_LISTING = 50
"""So many blocks under one heading, if not in prose, are a listing."""
_DEEPEST = 4
MARGIN = "│├└─┬| \t"
# Not a closing bracket, nor the sign that a plan hangs in the margin beside what it replaces.
_OPENS = re.compile(rf"(?![-+]/[-+] )[^\s{MARGIN})\]}}]")
_ONLY_WORDS = re.compile(r"\s*+[^\W\d_]++(?>[ ,/-]++[^\W\d_]++)*+:? *+\n")
_BULLET = re.compile(r"\s*+(?:[-*+•o]|\(?\w{1,2}[.)])\s")
_TERM = re.compile(r"\s*+(?:--?\w|\S.{0,28}(?<![.:?!\s])(?:  |\t)\s*+\S)")
COMMENT = re.compile(r"(?:[#;%]++[:.,|~]?|--|//)(?:\s|$)")
_PAGE_BREAK = re.compile(r"^(?=.*   )\S.*+\n++\f\n*+(?:(?=.*   )\S.*+)?", re.M)
_CHUNK = re.compile(r"\s*+\S.*+(?>\n.*+){0,40}+\s*+")
_COUNT = re.compile(r" *+\d[\d.,]*+(?=\S? )")
_STATEMENTS = re.compile(r"(?>\w.*; *+\n){2,}+\s*+")

Trail = tuple[str, ...]


class Block(NamedTuple):
    """A stretch of text that becomes one record."""

    start: int
    end: int
    trail: Trail
    """The headings that it stands under."""
    own: int | None
    """Where its own words begin, past any heading. None for paragraphs, which have no name."""


class _GuessedHeading(NamedTuple):
    start: int
    end: int
    trail: tuple[str, ...]
    """The titles of the headings that it stands under, and last its own."""


def flat_opener(sample: str) -> LinePattern | None:
    """For a listing with no paragraphs or nesting, the one pattern that finds all its blocks."""
    blocks, _ = divide(sample, prose=False)
    if "\n\n" in sample or any(block.trail for block in blocks):
        return None
    margin = max((_indent(sample[block.own : block.end]) for block in blocks), default=0)
    return LinePattern(_at(margin, sample))


def counted_lines(lines: Sequence[str]) -> LinePattern | None:
    """A pattern for lines that open with numbers set flush right, as by `uniq -c`, if most do."""
    leads = [lead[0] for line in lines if (lead := _COUNT.match(line))]
    widths = Counter(map(len, leads))
    is_flush = max(widths.values(), default=0) > 0.9 * len(lines)
    return LinePattern(r" *+\d") if is_flush and len(set(map(_indent, leads))) > 1 else None


def _at(margin: int, sample: str) -> str:
    # Help texts line up an option that has no short form with the long forms of the others.
    long_only = r"(?:    (?=--\w))?" if re.search(rf"\n {{{margin}}}-\w, --", sample) else ""
    return f"[{MARGIN}]{{0,{margin}}}+{long_only}{_OPENS.pattern}"


def divide(text: str, prose: bool) -> tuple[list[Block], list[Trail]]:
    """The blocks, which cover the text, and the headings."""
    if "\f" in text:  # running heads and page numbers divide nothing
        text = _PAGE_BREAK.sub(_blank, text)
    headings = [_GuessedHeading(0, 0, ()), *guess_headings(text)]
    blocks: list[Block] = []
    bounds = spans([heading.start for heading in headings], len(text))
    for heading, (_, end) in zip(headings, bounds, strict=True):
        found = _refine(text, list(_parts(text, heading.end, end)), heading.trail, 0)
        for trail, run in groupby(_join_comments(text, found), lambda block: block.trail):
            for block in _join_paragraphs(text, list(run), prose) if trail else run:
                # A heading opens the block that follows it.
                blocks.append(Block(blocks[-1].end if blocks else 0, *block[1:]))
    if blocks and not text[blocks[-1].end :].strip():
        blocks[-1] = blocks[-1]._replace(end=len(text))
    elif headings[-1].trail:
        blocks.append(Block(blocks[-1].end if blocks else 0, len(text), headings[-1].trail, None))
    trails = [heading.trail for heading in headings[1:]]
    return blocks, trails or [*dict.fromkeys(block.trail for block in blocks if block.trail)]


def _join_comments(text: str, blocks: Iterable[Block]) -> list[Block]:
    """Drops each short comment as a block, so that the block after it takes it in."""
    joined: list[Block] = []
    for block in blocks:
        if joined and _is_comment(text, joined[-1]) and not _is_comment(text, block):
            joined.pop()
        joined.append(block)
    return joined


def _is_comment(text: str, block: Block) -> bool:
    if block.end - block.start > 400 or not COMMENT.match(text, block.start):
        return False
    return all(map(COMMENT.match, text[block.start : block.end].strip().split("\n")))


def _join_paragraphs(text: str, run: list[Block], prose: bool) -> list[Block]:
    lines = sample_lines(text[run[0].own : run[-1].end][:4000], 30)
    openings = (text[block.own : block.end][:400].lstrip("\n") for block in run)
    if prose or is_prose(lines) or len(run) == 1 or RELEASE.match(run[0].trail[-1]):
        terms = list(map(_is_term, openings))
    elif len(run) < _LISTING:
        terms = [_is_term(opening) or not _is_paragraph(opening) for opening in openings]
    else:
        return run
    # One or two among paragraphs are a note or an example, and not a list.
    is_list = sum(terms) > 2 or all(terms)
    joined: list[Block] = []
    for block, is_term in zip(run, terms, strict=True):
        if is_term and is_list:
            joined.append(block)
        elif joined and joined[-1].own is None and block.end - joined[-1].start < _PASSAGE:
            joined[-1] = joined[-1]._replace(end=block.end)
        else:
            joined.append(block._replace(own=None))
    return joined


def _is_paragraph(block: str) -> bool:
    lines = sample_lines(block)
    return len(lines) > 1 and is_prose(lines)


def _is_term(block: str) -> bool:
    """Whether it opens with a name that the rest explains, and not with a sentence."""
    first = block.partition("\n")[0]
    if _BULLET.match(first):
        return False
    words = first.split()
    is_sentence = sum(word.isalpha() and word.islower() for word in words) > max(2, len(words) / 2)
    return bool(_TERM.match(first)) or (_has_body(block) and not (is_sentence or "。" in block))


def _has_body(block: str) -> bool:
    """Whether a short line is followed by ones that are indented further, or by bullets."""
    lines = block[:400].lstrip("\n").split("\n", 4)
    below = next((line for line in lines[1:4] if line.strip(MARGIN)), "")
    listed = below.startswith(("- ", "* ")) and lines[0][:1].isalnum()
    return len(lines[0]) < 100 and (listed or _indent(below) > _indent(lines[0]))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(MARGIN))


def _refine(text: str, parts: list[tuple[int, int]], trail: Trail, depth: int) -> Iterator[Block]:
    for start, end in parts:
        small = end - start <= _WHOLE and not _STATEMENTS.fullmatch(text, start, end)
        if small or depth > _DEEPEST or _is_entry(text[start:end], len(parts)):
            yield Block(start, end, trail, start)
        elif len(inner := list(_parts(text, start, end))) > 1:
            yield from _refine(text, inner, trail, depth + 1)
        elif _has_body(text[start:end]):
            body = line_end(text, end - len(text[start:end].lstrip("\n"))) + 1
            below = (*trail, quote(text[start:body].lstrip(MARGIN), 50))
            yield Block(start, body, trail, start)
            yield from _refine(text, list(_parts(text, body, end)), below, depth + 1)
        else:
            for chunk in _CHUNK.finditer(text, start, end):
                yield Block(*chunk.span(), trail, chunk.start())


def _is_entry(part: str, siblings: int) -> bool:
    """Whether a part is one item among its like, and not a section with items of its own."""
    if len(part) > _WHOLE_ENTRY or siblings < 4:
        return False
    if not _has_body(part):
        return part.count(";\n") == 1 and part.rstrip().endswith(";")
    return part.rstrip()[-1] in ";}" or not _ONLY_WORDS.match(part)


def _parts(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Splits at the least indented lines: at those after a blank line, if there are any."""
    piece = text[start:end]
    lines = [line for line in piece[:100_000].split("\n") if _OPENS.match(line.lstrip(MARGIN))]
    if not lines:
        return iter([(start, end)] if piece.strip() else [])
    margin = min(map(_indent, lines))
    outer = _at(margin, piece[:100_000])
    spaced = re.sub(r"\n[ \t|│]++(?=\n)", _blank, piece)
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
    joined = " ".join(line[:300] for line in lines)
    if joined.count("。") + joined.count("，") > len(lines) / 4:
        return True  # in a script without spaces
    words = joined.split()
    small = sum(word.strip(".,;:!?‘’“”").isalpha() and word.islower() for word in words)
    varied = len({line.split(None, 1)[0] for line in lines if line.strip()}) > len(lines) / 2
    return small > 0.6 * len(words) and len(words) > 7 * len(lines) and varied


def guess_headings(text: str) -> Iterator[_GuessedHeading]:
    """The headings in order. One in a style seen before closes all that were opened since."""
    above: dict[str, str] = {}
    starred = "\n** " in text[:100_000]
    # Numbers that start again and again belong to lists of steps.
    has_steps = len(re.findall(r"\n\n {0,4}1\. ", text[:100_000])) > 3
    for found in _HEADING.scan(text):
        kind = next(name for name in _TITLES if found[name])
        title = " ".join(found[kind].split()).rstrip("-=~*# ")
        is_step = has_steps and (found["number"] or "").isdigit()
        if not title or is_step or _is_ordinary(found, title, starred):
            continue
        style = "release" if kind == "ruled" and RELEASE.match(title) else _style(found, kind)
        while style in above:
            above.popitem()
        above[style] = quote(title, 70)
        yield _GuessedHeading(found.start(), found.end() - 1, tuple(above.values()))


def _style(found: re.Match[str], kind: str) -> str:
    if found["number"]:
        return "1" + "." * found["number"].count(".")
    mark = found["line"] or found["rule"]
    if mark:
        return kind + mark.rstrip()[-1]
    return (found["command"] or found["marks"] or found["unit"] or kind).lower()


def _is_ordinary(found: re.Match[str], title: str, starred: bool) -> bool:
    """A banner, a bullet, a comment, or a sentence above a rule."""
    if (found["marks"] or "").startswith("**"):
        return title.count(" ") > 4 or title.endswith(".") or found["marked"].endswith("**")
    if found["marks"] in ("*", "#", "="):
        return not (starred if found["marks"] == "*" else re.fullmatch(r"[\w ,-]{1,50}", title))
    is_sentence = title.endswith((".", "。")) and len(title.encode()) > 50
    return is_sentence and bool(found["numbered"] or found["underlined"])
