"""The outline of a text of no known format: what went wrong, and what its blocks are like."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, repeat

from sandbox.reader.formats.documents.block_titles import decode_mail_header
from sandbox.reader.formats.documents.blocks import Trail
from sandbox.reader.formats.documents.stanzas import values_of
from sandbox.reader.formats.line_scan import LinePattern, first_lines, last_lines
from sandbox.reader.formats.model import Rank, Record, Section
from sandbox.reader.formats.sections import (
    hinted_first,
    leading_words,
    quote,
    quotes,
    summarise_similar,
    table_of_contents,
    tally,
    tally_families,
)
from sandbox.reader.formats.trouble import failure_lines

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
_TELLING = re.compile(r"(?i:status|state|reason|phase|severity|result|^from)$")
_STATE = re.compile(r"^[ \t]++([\w.]{0,30}(?:State|Status|Reason)): ++(\S.*)", re.M)
# A block's first word, past comments and numbers, with the capitals of `CREATE TABLE`.
_KIND = re.compile(
    r"(?>(?:#|--)(?: .*)?\n|\d++(?=\s)|\s)*+"
    r"([^\w\s]{0,2}[A-Za-z_][\w./@+-]*+(?::V\w+|\]++)?(?: [A-Z]{2,}\b){0,3})"
)
# Past so many characters, or blocks, the outline reads only a part and says so.
_READ_WHOLE, _MOST_BLOCKS = 1_000_000, 5000


def failures(text: str) -> list[Section]:
    """Lines that report a failure or sum up, as the output of builds and installers has them."""
    label = "Trouble"
    if len(text) > 2 * _READ_WHOLE:
        label += " (first and last MB)"
        text = f"{text[:_READ_WHOLE]}…\n…{text[-_READ_WHOLE:]}"
    lines: dict[int, str] = {}
    for mark in _TROUBLE_MARKS:
        offset = text.find(mark)
        for _ in range(200):
            if offset < 0:
                break
            start = text.rfind("\n", max(0, offset - 300), offset + 1) + 1 or max(0, offset - 300)
            line = text[start : start + 600].partition("\n")[0]
            if _TROUBLE.search(line) and not line.startswith(("- ", "* ")):
                lines[start] = quote(line)
            offset = text.find(mark, offset + len(mark))
    # Any word of failure counts at the end, where a command says how it went.
    ending = failure_lines(line for line in last_lines(text, 3) if not line[0].isspace())
    found = dict.fromkeys([*map(quote, ending), *(lines[start] for start in sorted(lines))])
    totals = _TOTALS.findall(text[-5000:])[-1:]
    return [Section(label, iter(found), Rank.MAIN), quotes("Totals", totals, Rank.VITAL)]


def opening(text: str, rank: Rank) -> Section:
    """The first lines that hold a word."""
    worded = (line for line in first_lines(text) if any(map(str.isalnum, line)))
    return Section("Starts", (quote(re.sub(r"\s{3,}", "  ", line)) for line in worded), rank)


def heading_levels(
    headings: Sequence[Trail], hints: Sequence[str], rank: Rank
) -> Iterator[Section]:
    """A table of contents, level by level."""
    depths = sorted(set(map(len, headings)))
    levels = [[trail[-1] for trail in headings if len(trail) == depth] for depth in depths]
    return table_of_contents(chain(["Headings"], repeat("Below those")), levels, hints, rank)


def block_kinds(records: Sequence[Record], hints: Sequence[str], rank: Rank) -> Iterator[Section]:
    """What kinds of block there are: those that recur, and those that stand out."""
    blocks, note = _first_blocks(records)
    yield from _kinds(blocks, note)
    places = Counter(record.path for record in blocks if record.path)
    if len(places) > 1 and places.total() > 5 * len(places):
        yield tally(f"Blocks under{note}", places)
    titles = [record.title for record in blocks]
    yield (families := tally_families(titles))
    yield from _patterns(titles, note, hints, Rank.CONTEXT if families.total else rank)
    yield from _shared_values(blocks, note)


def keyed_blocks(
    text: str, records: Sequence[Record], keys: Sequence[str], hints: Sequence[str]
) -> Iterator[Section]:
    """For blocks of keys and values: one in full, the names of more, and their common values."""
    blocks, note = _first_blocks(records)
    keyed = [record for record in blocks if _filled(record, keys)] or blocks
    fullest = max(keyed[:5], key=lambda record: _filled(record, keys))
    yield opening(text[: keyed[0].start], Rank.CONTEXT)
    yield from _kinds(blocks, note)
    lines = [re.sub(r"(?<=\S)\s{3,}", " ", line) for line in first_lines(str(fullest.text))]
    yield Section("One block", lines, Rank.DETAIL)
    titles = hinted_first([record.title for record in blocks], hints)
    yield Section("Blocks", titles, Rank.DETAIL, inline=True, total=len(records))
    yield from _shared_values(blocks, note)
    last = records[-1]
    is_keyed = _filled(last, keys)
    yield quotes("Last", [last.title]) if is_keyed else quotes("Ends", last_lines(text, 2))


def _filled(record: Record, keys: Sequence[str]) -> int:
    return sum(record.fields[key] is not None for key in keys)


def _first_blocks(records: Sequence[Record]) -> tuple[Sequence[Record], str]:
    note = f" (first {_MOST_BLOCKS} blocks)" if len(records) > _MOST_BLOCKS else ""
    return records[:_MOST_BLOCKS], note


def _kinds(records: Sequence[Record], note: str) -> list[Section]:
    leads = (_KIND.match(str(record.text)[:600]) for record in records)
    kinds = Counter(lead[1] for lead in leads if lead)
    recurring = Counter({kind: count for kind, count in kinds.items() if 1 < count < len(records)})
    covered = sum(count for _, count in recurring.most_common(8))
    return [tally(f"Open with{note}", recurring)] if covered > len(records) / 2 else []


def _patterns(titles: list[str], note: str, hints: Sequence[str], rank: Rank) -> Iterator[Section]:
    kinds: dict[tuple[str, ...], list[str]] = {}
    for title in titles:
        kinds.setdefault(tuple(leading_words(title.replace("_", ""))), []).append(title)
    kinds.pop((), None)
    groups = sorted(kinds.values(), key=len, reverse=True)
    recurring = [group for group in groups if len(group) > max(3, len(titles) / 20)]
    common = [summarise_similar(group, group[0]) for group in recurring]
    yield Section(f"Commonest patterns{note}", common, rank)
    usual = {title for group in recurring for title in group}
    others = hinted_first([title for title in dict.fromkeys(titles) if title not in usual], hints)
    short = all(len(title) < 25 or " " not in title for title in others[:20])
    yield Section(("Others" if recurring else "Blocks") + note, others, rank, inline=short)


def _shared_values(records: Sequence[Record], note: str) -> Iterator[Section]:
    """Keys that take few values: a status, a year, the journal that every entry is from."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        text = str(record.text)[:8000]
        for key, value in {*values_of(text).items(), *_STATE.findall(text)} if "\n" in text else ():
            if any(map(str.isalnum, value)):
                counts[key][decode_mail_header(value).partition(" <")[0]] += 1
    few = [
        key
        for key, seen in counts.items()
        if seen.total() > max(2, len(records) / 4) and len(seen) <= min(12, seen.total() / 3)
        if not max(seen).isdigit() or len(seen) > 1
    ]
    telling = [key for key in counts if _TELLING.search(key)]
    few.sort(key=lambda key: (-counts[key].total(), len(counts[key]), key))
    keys = dict.fromkeys(sorted(telling) + few)
    ranks = (Rank.CONTEXT if key in telling else Rank.ASIDE for key in keys)
    totals = (counts[key].total() for key in keys)
    bases = (f" (in {total:,})" if total < len(records) else "" for total in totals)
    tallies = (
        tally(key + basis, counts[key], rank)
        for key, basis, rank in zip(keys, bases, ranks, strict=True)
    )
    yield Section(f"Counts{note}", tallies, Rank.DETAIL)
