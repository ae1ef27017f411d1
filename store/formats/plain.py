"""Prose, and the fallback for any text that no other format knows. A record is a block."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from store.documents import Document, LazyRecords, Record, Section, Value
from store.formats._text.blocks import Block, divide, flat_opener, has_body, is_prose
from store.formats._text.brief import favour, listing, quote, quotes, wording
from store.formats._text.scan import (
    Deferred,
    LinePattern,
    consecutive,
    first_lines,
    last_lines,
    loose,
    sample_lines,
)
from store.formats._text.stanzas import common_keys, find_header, survey, values_of

_TROUBLE = re.compile(
    r"(?:^|[\s\[│])(?:(?:[Ee]rror|[Ff]atal|panic|E)(?:\[\w+\])?: |ERR(?:OR)?\b|FAIL(?:ED|URE)?\b"
    r"|FATAL|[\w.]{1,100}(?:Error|Exception): \S|undefined reference|Segmentation fault|deadlock:)"
    r"|: \*\*\* "
)
# `str.find` reads a large text many times faster than the expression above, which confirms a hit.
_TROUBLE_MARKS = (
    *("rror", "atal", "panic:", "ERR", "FAIL", "FATAL", "Exception:", ": *** ", "\nE: "),
    *("undefined reference", "Segmentation fault", "deadlock:"),
)
_TOTALS = LinePattern(r"[A-Z][\w ]{2,20}: ++\d+ [a-z ]+, \d+ .*|\d+ [a-z ]+, \d+ [a-z].*")
_SAMPLE = 100_000
# Past so many characters, or blocks, the outline reads only a part and says so.
_READ_WHOLE, _SURVEYED = 1_000_000, 5000


def bid(sample: str) -> float:
    """Stanzas of `Key: value` lines pass for YAML, but there a key cannot come twice."""
    header = find_header(sample)
    opening = header and header.match(sample.lstrip("\n"))
    if opening and opening[0] == "From ":
        return 0.92  # a mailbox, whatever its messages hold
    if not header or not opening or opening[0][-1] != ":" or opening[0].isupper():
        return 0.25
    stanzas = len(header.starts(sample))
    yaml = sample.count("\n---\n") >= stanzas - 1 and opening[0].islower()
    return 0.25 if yaml or sample.count("\n") < 3 * stanzas else 0.85


def parse(text: str) -> Document:
    if header := find_header(text[: 2 * _SAMPLE]):
        return _stanzas(text, header.starts(text))
    headings: list[str] = []
    rest: list[Record] = []
    opener = flat_opener(text[:_SAMPLE]) if len(text) > _READ_WHOLE else None
    if opener and (first := opener.first(text[:_SAMPLE])):
        starts = Deferred(opener.count(text), partial(opener.starts, text))
        records = consecutive(text, starts, lambda at, body: _block(at, body, ""))
        rest = loose(text, [(first.start(), len(text))])
    else:
        blocks, headings = divide(text)
        records = LazyRecords([block.start for block in blocks], lambda i: _cut(text, blocks[i]))
    prose = is_prose(sample_lines(text[:32_000]))

    def outline(hints: Sequence[str]) -> Iterator[Section]:
        yield from quotes("Starts", first_lines(text, 3), 120, share=2)
        if not prose:
            yield from _trouble(text)
        if 2 < len(headings) < 120 or (prose and headings):
            titles = favour(list(dict.fromkeys(headings)), hints)
            yield from listing("Headings", titles, 950, inline=True, share=3)
        elif not prose:
            yield from _makeup(records)
        if text.count("\n", 0, 100_000) > 5:
            yield from quotes("Ends", last_lines(text, 1 if prose else 3), 120, share=2)

    return Document(
        "prose" if prose else "text", "blocks", text, records, ("title", "text"), outline, rest
    )


def _cut(text: str, block: Block) -> Record:
    return _block(block.start, text[block.start : block.end].rstrip(), block.path)


def _block(start: int, body: str, path: str) -> Record:
    title = _title(body)
    # A paragraph is known by its heading. Its first words are no more telling than the rest.
    labelled = not path or "  " in title[:30] or has_body(body)
    if not labelled and is_prose(sample_lines(body[:1000], 5)):
        path, _, title = path.rpartition(" > ")
    path = "" if path == title else path
    fields: dict[str, Value] = {"title": title, "text": body}
    return Record(start, start + len(body), title, fields, body, path)


def _stanzas(text: str, starts: Sequence[int]) -> Document:
    keys = common_keys([text[a:b] for a, b in pairwise(starts[:100])])

    def read(start: int, stanza: str) -> Record:
        values = values_of(stanza)
        title = quote(str(values["Subject"]), 70) if "Subject" in values else _title(stanza)
        fields = {"title": title, **{key: values.get(key) for key in keys}, "text": stanza}
        return Record(start, start + len(stanza), title, fields, stanza)

    records = consecutive(text, starts, read)

    def outline(hints: Sequence[str]) -> Iterator[Section]:
        yield from quotes("Starts", first_lines(text, 3), 100, share=2)
        yield from _trouble(text)
        yield from survey(records, hints)

    rest = loose(text, [(starts[0], len(text))])
    return Document("text", "blocks", text, records, ("title", *keys, "text"), outline, rest)


def _title(body: str) -> str:
    """The first line with a word in it, or a time that stands just above that, or a quoted name."""
    lines = [line.strip(" \t│├└─┬") for line in body[:600].split("\n", 3)[:3]]
    worded = next((i for i, line in enumerate(lines) if any(map(str.isalpha, line))), 0)
    line = lines[worded - 1] if worded and lines[worded - 1][:1].isdigit() else lines[worded]
    name = re.match(r'"[^"]+"(?= #?\w+[ =])|# HELP \S+', line)
    return quote(name[0].removeprefix("# HELP ") if name else line, 70)


def _trouble(text: str) -> list[Section]:
    """Lines that report a failure or sum up, as the output of builds and installers has them."""
    label = "Trouble"
    if len(text) > 2 * _READ_WHOLE:
        label, text = (
            "Trouble (first and last MB)",
            f"{text[:_READ_WHOLE]}…\n…{text[-_READ_WHOLE:]}",
        )
    lines: dict[int, str] = {}
    for mark in _TROUBLE_MARKS:
        offset = text.find(mark)
        for _ in range(200):
            if offset < 0:
                break
            start = text.rfind("\n", max(0, offset - 300), offset + 1) + 1 or max(0, offset - 300)
            line = text[start : start + 600].partition("\n")[0]
            if _TROUBLE.search(line):
                lines[start] = quote(line, 170)
            offset = text.find(mark, offset + len(mark))
    found = dict.fromkeys(lines[start] for start in sorted(lines))
    totals = _TOTALS.findall(text[-5000:])[-1:]
    return [*listing(label, iter(found), 500, share=4), *quotes("Totals", totals, share=3)]


def _makeup(records: Sequence[Record]) -> Iterator[Section]:
    """What a text without headings is made of: blocks that recur, and those that stand out."""
    titles = [record.title for record in records[:_SURVEYED]]
    kinds: dict[tuple[str, ...], list[str]] = {}
    for title in titles:
        kinds.setdefault(tuple(wording(title)), []).append(title)
    kinds.pop((), None)
    groups = sorted(kinds.values(), key=len, reverse=True)
    recurring = [group for group in groups[:5] if len(group) > max(3, len(titles) / 20)]
    note = "" if len(titles) == len(records) else f" (first {len(titles)} blocks)"
    common = [f"{len(group)}× {group[0]}" for group in recurring]
    yield from listing(f"Commonest patterns{note}", common, 300, share=2)
    usual = {title for group in recurring for title in group}
    others = [title for title in titles if title not in usual]
    yield from listing(f"{'Others' if recurring else 'Blocks'}{note}", others, 550, share=2)
