"""Prose, and the fallback for any text that no other format knows. A record is a block."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from store.documents import Document, LazyRecords, Record, Section, Value
from store.formats._text.blocks import Block, divide, is_prose, repeated_header
from store.formats._text.brief import favour, listing, quote, quotes, tally
from store.formats._text.scan import (
    LinePattern,
    first_lines,
    last_lines,
    loose,
    sample_lines,
    spans,
)

_FIELD = re.compile(r"^([A-Za-z][\w-]{0,30}+(?: [A-Z]\w+)?):[ \t]++(\S.*)", re.M)
_FAILURE = re.compile(
    r"(?:^|[\s\[│])(?:(?:[Ee]rror|[Ff]atal|panic|E)(?:\[\w+\])?:|ERR(?:OR)?\b|FAIL(?:ED|URE)?\b|FATAL"
    r"|[\w.]{1,100}(?:Error|Exception):|\*\*\* |undefined reference|Segmentation fault|deadlock)"
)
_FAILURE_WORDS = ("rror", "atal", "panic:", "ERR", "FAIL", "FATAL", "Exception:", "*** ", "\nE: ")
_RARE_WORDS = ("undefined reference", "Segmentation fault", "deadlock")
_TOTAL = LinePattern(r"[A-Z][\w ]{2,20}: \d+ (?:to )?[a-z]+, \d+ .*")
_SURVEYED = 3000
"""Blocks that the outline reads, so that it takes a bounded time."""


def bid(sample: str) -> float:
    return 0.25


def parse(text: str) -> Document:
    header, headings, rest = "", [], []
    if repeated := repeated_header(text):
        header, starts = repeated
        blocks = [Block(start, end, "") for start, end in spans(starts, len(text))]
        rest = loose(text, [(starts[0], len(text))])
    else:
        blocks, headings = divide(text)
    keys = _common_keys(text, blocks) if header else []

    def read(index: int) -> Record:
        start, end, path = blocks[index]
        body = text[start:end].rstrip()
        values = _values(body) if keys else {}
        title = quote(values["Subject"], 70) if "Subject" in values else _title(body)
        fields: dict[str, Value] = {"title": title, **{key: values.get(key) for key in keys}}
        fields["text"] = body
        return Record(start, start + len(body), title, fields, body, "" if path == title else path)

    records = LazyRecords([block.start for block in blocks], read)
    prose = not header and is_prose(sample_lines(text[:32_000]))

    def outline(hints: Sequence[str]) -> Iterator[Section]:
        yield from quotes("Starts", first_lines(text, 3), 120, share=2)
        if not prose:
            yield from _failures(text)
        if header:
            yield from _stanzas(records, keys, hints)
        elif len(headings) > 1:
            titles = favour(list(dict.fromkeys(headings)), hints)
            yield from listing("Headings", titles, 600, inline=True, share=3)
        elif not prose:
            yield from _openings(text)
        if text.count("\n", 0, 100_000) > 5:
            yield from quotes("Ends", last_lines(text, 1 if prose or header else 3), 120, share=2)

    kind = "prose" if prose else "text"
    return Document(kind, "blocks", text, records, ("title", *keys, "text"), outline, rest)


def _title(body: str) -> str:
    """The first line that has a word in it, after any numbers or times above."""
    lines = [line.strip() for line in body[:600].split("\n", 3)[:3]]
    worded = next((i for i, line in enumerate(lines) if any(map(str.isalpha, line))), 0)
    return quote(
        lines[worded - 1] if worded and lines[worded - 1][:1].isdigit() else lines[worded], 70
    )


def _values(body: str) -> dict[str, str]:
    return dict(reversed(_FIELD.findall(body[:20_000])))


def _common_keys(text: str, blocks: Sequence[Block]) -> list[str]:
    """The `Key: value` lines that most blocks have, which make good columns."""
    sampled = [text[start : min(end, start + 20_000)] for start, end, _ in blocks[:100]]
    counts = Counter(key for body in sampled for key in reversed(_values(body)))
    names = {key.lower(): key for key, count in counts.items() if count > 0.6 * len(sampled)}
    return [key for lower, key in names.items() if lower not in ("title", "text")][:16]


def _stanzas(records: Sequence[Record], keys: list[str], hints: Sequence[str]) -> Iterator[Section]:
    surveyed = records[:_SURVEYED]
    titles = favour([" ".join(record.title.split()) for record in surveyed], hints)
    yield from listing("Blocks", titles, 380, total=len(records), inline=True, share=3)
    values: dict[str, Counter[Value]] = defaultdict(Counter)
    for record in surveyed:
        for key in keys:
            values[key][record.fields[key]] += 1
    note = "" if len(surveyed) == len(records) else f" (first {len(surveyed)})"
    few = [key for key in keys if 1 < len(values[key]) <= min(8, len(surveyed) / 2)]
    for key in few[:3]:
        yield from tally(key + note, values[key], 100)


def _failures(text: str) -> list[Section]:
    """Lines that report trouble or sum up, as a build's or an installer's output has them."""
    lines: dict[int, str] = {}
    for word in (*_FAILURE_WORDS, *_RARE_WORDS):
        offset = text.find(word)
        for _ in range(200):
            if offset < 0:
                break
            start = text.rfind("\n", max(0, offset - 300), offset + 1) + 1 or max(0, offset - 300)
            line = text[start : start + 600].partition("\n")[0]
            if _FAILURE.search(line):
                lines[start] = quote(line, 150)
            offset = text.find(word, offset + len(word))
    found = list(dict.fromkeys(lines[start] for start in sorted(lines)))
    totals = _TOTAL.findall(text[-5000:])[-1:]
    return [*listing("Trouble", iter(found), 450, share=4), *quotes("Totals", totals, share=3)]


def _openings(text: str) -> list[Section]:
    """How lines begin, which tells what a listing is made of."""
    lines = text[:1_000_000].split("\n")
    words = Counter(" ".join(re.findall(r"^\s*+([^\s\d({=]{2,40})", line[:100])) for line in lines)
    label = "Lines begin" + (" (first 1 MB)" if len(text) > 1_000_000 else "")
    return tally(label, Counter({word: n for word, n in words.items() if n > 2}), 220)
