"""Shortens one passage of a document: prose to its first sentences, a listing to its rows."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from textwrap import dedent

from policies.base.utf8 import GAP, clip, prefix, utf8_length
from sandbox.reader.formats.excerpt import excerpt
from sandbox.reader.formats.line_scan import LinePattern

ROW, CELL_BORDER = "- ", " | "
_ROW = re.compile(r" *+(?:[-*+|] |\d+\. )")
_WORDED_LINE = LinePattern(r"[^\S\n]*+\S")
_FEWEST_ROWS = 6
_LISTING_ROOM = 500
"""With less room than this, a listing only gets its start, as prose does."""
_LARGEST_LISTING = 1_000_000
_CELL_WIDTHS = (2000, 160, 80, 48)
# Two words, a word that is a link, or a script without spaces.
_NAME = re.compile(r"[^\W\d]{2}\S* [^\W\d]{2}|[^\W\d]{3}.*(?:\[ref=|uid=|\]\()|[\u2e80-\ud7ff]{3}")
_LABELLED = re.compile(r"(.+) (\[ref=\w+\]|uid=\w+)")
_SAME_CONTROL = "(A bare ref is the same kind of control as in the first rows.)"
_WHOLE_ROWS = 2
_TARGET = re.compile(r"\[ref=|\buid=|\]\(|://")
_FIELD = re.compile(r"\b(?:button|\w+box|radio|slider|spinbutton|switch) (?:\"|\[ref=|uid=)")

_IMAGE = re.compile(r"(!\[[^\]\n]{0,300}+\])\([^)\n]{0,2000}+\)")
LINK = re.compile(r"(\[(?>[^\[\]\n]|\[[^\[\]\n]{0,300}+\]){0,300}+\])\([^)\n]{0,2000}+\)")
_TYPE_LINK = re.compile(r"(\[<[^>\n]{1,60}+>\])\([^)\n]{0,2000}+\)")
_TABLE_RULE = re.compile(r"^\|[-:| ]++$", re.M)
_CONTENTS = re.compile(r"(?>^ *+(?:[-*+]|\d+\.) \[.{1,200}\]\(#[^)\n]*+\)\n){5,}+", re.M)
_PADDING = re.compile(r"(?<=[^\s\d│|]) {8,}+|(?<=\S) {2,}+(?=\|)")
_RULE = re.compile(r"([-=~_*.─━])\1{5,}+")
_SENTENCE_END = re.compile(r"(?<=[^\W\d][.!?])\s|(?<=[。！？])")
_PROSE_WORDS = 8
_FEW_WORDS = 30
_QUOTED = 320
_ENDING_ROOM = 1500


def condense(text: str) -> str:
    """The text without blank lines, padding, or the addresses of images and links in sentences."""
    text = _IMAGE.sub(rf"\1({GAP})", dedent(text))
    text = _RULE.sub(r"\1\1\1", _PADDING.sub(" ", _TABLE_RULE.sub("|---|", text)))
    lines = (line.rstrip() for line in text.split("\n") if line.strip())
    return "\n".join(_without_addresses(line) if "](" in line else line for line in lines)


def _without_addresses(line: str) -> str:
    is_sentence = len(LINK.sub("", line).split()) >= _PROSE_WORDS and not _ROW.match(line)
    return (LINK if is_sentence else _TYPE_LINK).sub(rf"\1({GAP})", line)


def shorten(text: str, room: int, spots: Sequence[int] = ()) -> str:
    """At most `room` bytes of the text, with what stands at the offsets in `spots`."""
    if not spots:
        text = _CONTENTS.sub(f"{GAP}\n", text)  # the outline says as much
    start = condense(text[: 8 * room + 200])
    if len(text) <= 8 * room + 200 and utf8_length(start) <= room:
        return start
    if room >= _LISTING_ROOM and len(text) <= _LARGEST_LISTING:
        lines = text.split("\n")
        rows = [line for line in lines if _ROW.match(line) or _is_link(line)]
        is_listing = len(rows) >= _FEWEST_ROWS and sum(map(len, rows)) > len(text) / 2
        if is_listing or _FIELD.search(text):
            return _listing(text, room, spots)
    return _prose(text, start, room, spots)


def closing_lines(text: str, room: int) -> str:
    """The whole lines at the text's end that fit in `room` bytes, or else its last sentences."""
    tail = text[max(0, len(text) - 8 * room) :]
    lines = condense(tail).split("\n")
    if len(tail) < len(text):
        lines[0] = f"{GAP}{lines[0]}"
    kept = list(within(room, lines.__getitem__, reversed(range(len(lines)))))
    if kept:
        return "\n".join(lines[kept[-1] :]).strip()
    ends = (f"{GAP} {lines[-1][found.end() :]}" for found in _SENTENCE_END.finditer(lines[-1][:-1]))
    return next((end for end in ends if utf8_length(end) <= room), "")


def _is_link(line: str) -> bool:
    return len(line) < _QUOTED // 4 and bool(_TARGET.search(line))


def _prose(text: str, start: str, room: int, spots: Sequence[int]) -> str:
    """Its first sentences, those at the spots and, with room to spare, its last."""
    stretches: list[tuple[int, int]] = []
    for spot in spots[: room * 2 // 3 // _QUOTED or 1]:
        if not any(first - _QUOTED < spot < last for first, last in stretches):
            begin = _sentence_start(text, spot)
            stretches.append((begin, begin + _QUOTED))
    if room >= _ENDING_ROOM and all(last < len(text) - 2 * _QUOTED for _, last in stretches):
        stretches.append((_sentence_start(text, len(text) - _QUOTED // 2), len(text)))
    quotes, limit = [], len(text)
    for first, last in sorted(stretches, reverse=True):
        if first < room // 2:
            break  # the start will reach it
        words = condense(text[first : min(last, limit)])
        if last < len(text) or utf8_length(words) > room:
            words = _first_sentences(words, min(room, _QUOTED))
        quotes.append(words)
        room, limit = room - utf8_length(words) - 1, first
    if limit < 8 * room + 200:
        start = condense(text[:limit])
    return "\n".join(filter(None, [_first_sentences(start, room), *reversed(quotes)]))


def _sentence_start(text: str, offset: int) -> int:
    """Where the sentence or the line around the offset begins, if that is near."""
    floor = max(0, offset - _QUOTED // 2)
    ends = [found.end() for found in _SENTENCE_END.finditer(text, floor, offset)]
    if (paragraph := text.rfind("\n\n", floor, offset)) >= 0:
        ends.append(paragraph + 2)
    if ends:
        return max(ends)
    return text.rfind("\n", floor, offset) + 1 or text.find(" ", floor, offset) + 1 or floor


def _first_sentences(text: str, room: int) -> str:
    """A start of the text that ends with a sentence, a line or a word, and the mark of a gap."""
    mark = f" {GAP}"
    if room < _FEW_WORDS and utf8_length(text) + utf8_length(mark) > room:
        return clip(GAP, room)
    start = prefix(text, room - utf8_length(mark))
    sentence = max((found.start() for found in _SENTENCE_END.finditer(start)), default=0)
    if start != text:
        ends = (sentence, start.rfind("\n"), start.rfind(" "))
        start = start[: next((end for end in ends if end > len(start) * 0.6), None)]
    return (start.rstrip() + mark).lstrip(" ") if start.strip() else GAP


def _listing(text: str, room: int, spots: Sequence[int]) -> str:
    """Fields and what surrounds the rows, then as many rows as fit once they are narrowed."""
    lines = condense(text).split("\n")
    starts = _WORDED_LINE.starts(text) if spots else ()
    pointed = [max(0, bisect_right(starts, spot) - 1) for spot in spots]
    rows = [index for index, line in enumerate(lines) if _ROW.match(line)]
    others = [index for index, line in enumerate(lines) if not _ROW.match(line)]
    piece, note = _narrowing(lines, rows, {*pointed, *rows[:_WHOLE_ROWS]}, room)
    room -= len(note)
    fields = (index for index in others if _FIELD.search(lines[index]))
    after_rows = (index for index in others if rows and index > rows[-1])
    wanted = chain(
        within(room // 2, piece, pointed),
        within(room // 8, piece, range(len(lines))),
        within(room // 2, piece, fields),
        rows[:_WHOLE_ROWS],
        within(room // 8, piece, after_rows),
        within(room // 4, piece, others),
        within(room // 8, piece, rows[-1:]),
        within(room, piece, range(len(lines))),
    )
    return excerpt(len(lines), piece, wanted, room, "lines") + note


def _narrowing(
    lines: Sequence[str], rows: Sequence[int], whole: set[int], room: int
) -> tuple[Callable[[int], str], str]:
    """The widest way to write a line by which all of them fit, and a note if it needs one."""

    def piece(width: int, known: set[str], index: int) -> str:
        line = lines[index] if index in whole else _narrowed(lines[index], width, known)
        return clip(line, room // 3)

    labels = [set(_labels(lines[index])) for index in rows[:_WHOLE_ROWS]]
    shared = set.intersection(*labels) if len(rows) > _WHOLE_ROWS else set()
    note = f"\n{_SAME_CONTROL}" if shared else ""
    for width in _CELL_WIDTHS:
        for known, said in ((set(), ""), (shared, note)):
            write = partial(piece, width, known)
            if len(list(within(room - len(said), write, range(len(lines))))) == len(lines):
                return write, said
    return partial(piece, 0, shared), note


def _labels(row: str) -> Iterator[str]:
    """The names of the row's controls, each with its place."""
    cells = row.split(CELL_BORDER)
    found = (_LABELLED.fullmatch(cell[:200]) for cell in cells)
    return (f"{len(cells)} {place} {each[1]}" for place, each in enumerate(found) if each and place)


def _narrowed(line: str, width: int, known: set[str]) -> str:
    """A row with the long cells after its name cut, and the `known` controls as bare refs."""
    if not _ROW.match(line):
        return line
    cells = line.split(CELL_BORDER)
    names = (_NAME.search(cell[:100]) and not _FIELD.search(cell) for cell in cells)
    name = next((place for place, is_name in enumerate(names) if is_name), 0)
    for place, cell in enumerate(cells):
        labelled = _LABELLED.fullmatch(cell[:200])
        if labelled and f"{len(cells)} {place} {labelled[1]}" in known:
            cells[place] = labelled[2]
        elif place > name and len(cell) > _CELL_WIDTHS[-1] and not _TARGET.search(cell):
            cells[place] = clip(cell, width) or GAP
    return CELL_BORDER.join(cells)


def within(room: int, piece: Callable[[int], str], indices: Iterable[int]) -> Iterator[int]:
    """The first of the indices, each once, for as long as their pieces fit in `room` bytes."""
    seen = set()
    for index in indices:
        if index not in seen:
            seen.add(index)
            room -= utf8_length(piece(index)) + 1
            if room < 0:
                return
            yield index


def fair_shares(sizes: Sequence[int], room: int) -> list[int]:
    """Divides `room` evenly, but gives none more than its size."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = max(0, min(sizes[index], room // (len(sizes) - done)))
        room -= shares[index]
    return shares
