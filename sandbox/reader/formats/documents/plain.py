"""Prose, and the fallback for any text that no other format knows. A record is a block."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from policies.base.utf8 import clip
from sandbox.reader.formats.documents.block_titles import BlockNamer, repeated
from sandbox.reader.formats.documents.blocks import (
    Block,
    Trail,
    counted_lines,
    divide,
    flat_opener,
    is_prose,
)
from sandbox.reader.formats.documents.plain_outline import (
    block_kinds,
    failures,
    heading_levels,
    keyed_blocks,
    opening,
)
from sandbox.reader.formats.documents.stanzas import (
    after_closer,
    common_keys,
    find_header,
    values_of,
)
from sandbox.reader.formats.line_scan import (
    LazyOffsets,
    LinePattern,
    consecutive_records,
    first_lines,
    last_lines,
    loose,
    sample_lines,
    spans,
)
from sandbox.reader.formats.model import (
    WHOLE,
    Claims,
    Document,
    Evidence,
    Fit,
    LazyRecords,
    Rank,
    Record,
    Section,
    Value,
)
from sandbox.reader.formats.sections import quote, quotes

_SAMPLE = 200_000
_LEARNED_FROM = 300
_LARGE = 1_000_000
_MOST_COLUMNS = 16

_NONBLANK = LinePattern(r"[^\S\n]*+\S")


def recognise(sample: str) -> Fit:
    """Whether it is stanzas of `Key: value` lines, which would otherwise pass for YAML."""
    header = find_header(sample)
    opening = header and header.match(sample.lstrip("\n"))
    if opening and opening[0] in ("From ", "BEGIN:V"):
        return Fit.CERTAIN  # a mailbox or a calendar, whatever its items hold
    if not header or not opening or opening[0][-1] != ":" or opening[0].isupper():
        return Fit.NONE
    stanzas = len(header.starts(sample))
    yaml = sample.count("\n---\n") >= stanzas - 1 and opening[0][0].islower()
    return Fit.NONE if yaml or sample.count("\n") < 3 * stanzas else Fit.LIKELY


def parse(text: str) -> Document:
    header = find_header(text[:_SAMPLE]) or after_closer(text[:_SAMPLE])
    middle = len(text) // 2
    lines = sample_lines(text[:16_000], 100) + sample_lines(text[middle : middle + 16_000], 100)
    prose = not header and is_prose(lines)
    opener = header or counted_lines(lines)
    opener = opener or (flat_opener(text[:_SAMPLE]) if len(text) > _LARGE else None)
    headings: list[Trail] = []
    rest: list[Record] = []
    if opener and (firsts := opener.starts(text[:_SAMPLE])):
        find = partial(opener.starts, text)
        starts = find() if header else LazyOffsets(opener.count(text), find)
        blocks = [Block(a, b, (), a) for a, b in spans(firsts, min(len(text), _SAMPLE))]
        reader = _BlockReader(text, blocks, headings)
        records = consecutive_records(
            text, starts, lambda a, s: reader.read(Block(a, a + len(s), (), a))
        )
        rest = loose(text, [(firsts[0], len(text))])
    else:
        blocks, headings = divide(text, prose)
        reader = _BlockReader(text, blocks, headings)
        records = LazyRecords([block.start for block in blocks], lambda i: reader.read(blocks[i]))
    named = sum(block.own is not None for block in blocks) > len(blocks) / 2

    def outline(hints: Sequence[str]) -> Iterator[Section]:
        if not prose:
            yield from failures(text)
        if len(reader.keys) > 1 and named:
            yield from heading_levels(headings, hints, Rank.CONTEXT)
            yield from keyed_blocks(text, records, reader.keys, hints)
            return
        yield opening(text, Rank.DETAIL)
        yield from heading_levels(headings, hints, Rank.MAIN)
        if named and (headings or not prose):
            yield from block_kinds(
                records, hints, Rank.CONTEXT if len(headings) > 2 else Rank.DETAIL
            )
        if text.count("\n", 0, _SAMPLE) > 5:
            yield quotes("Ends", last_lines(text, 1 if prose else 3), Rank.MAIN)

    columns = ("title", *reader.keys, "text")
    kind, claims = "prose" if prose else "text", Claims(Evidence.NONE, WHOLE)
    return Document(kind, "blocks", text, records, columns, outline, rest, claims=claims)


class _BlockReader:
    """Makes records of blocks, knowing from a sample of them what they have in common."""

    def __init__(self, text: str, blocks: Sequence[Block], headings: Sequence[Trail]) -> None:
        sample = blocks[:: len(blocks) // _LEARNED_FROM + 1]
        named = [text[b.own : b.end] for b in sample if b.own is not None]
        values = [values_of(block) for block in named]
        keys = {key.lower(): key for key in common_keys(values)}
        self.keys = [key for lower, key in keys.items() if lower not in ("title", "text")]
        del self.keys[_MOST_COLUMNS:]
        self._text = text
        self._namer = BlockNamer(named)
        self._repeated = repeated(trail[-1] for trail in headings)

    def read(self, block: Block) -> Record:
        body, trail = self._text[block.start : block.end].rstrip(), block.trail
        values: dict[str, str] = {}
        if block.own is None:
            depth = 2 if trail[-1] in self._repeated else 1
            title, trail = " > ".join(trail[-depth:]), trail[:-depth][-1:]
        else:
            own = self._text[block.own : block.end]
            values = values_of(own) if self.keys else {}
            title = self._namer.title(own, values)
        fields: dict[str, Value] = {key: _typed(values.get(key)) for key in self.keys}
        fields.update(title=title, text=body)
        path = " > ".join(quote(heading, 50) for heading in trail[-2:])
        return Record(block.start, block.start + len(body), title, fields, body, path)


def _typed(value: str | None) -> Value:
    return int(value) if value and re.fullmatch(r"0|[1-9]\d{0,17}", value) else value


def parse_lines(text: str) -> Document:
    """Makes a record of each line that is not blank. It is the last resort, and cannot fail."""

    def read(start: int, line: str) -> Record:
        return Record(start, start + len(line), clip(line[:400], 80), {"text": line}, line)

    records = consecutive_records(text, _NONBLANK.starts(text), read)
    outline = [Section("Starts", first_lines(text), Rank.DETAIL)]
    claims = Claims(Evidence.NONE, WHOLE)
    return Document(
        "text", "non-empty lines", text, records, ["text"], lambda _: outline, claims=claims
    )
