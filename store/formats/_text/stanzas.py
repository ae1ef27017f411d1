"""Text in which one header comes back for each item: mail, packages, INI sections, threads."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from store.documents import Record, Section, Value
from store.formats._text.brief import favour, listing, tally
from store.formats._text.scan import LinePattern, spans

_HEADER = re.compile(
    r"From (?=\S+ +[A-Z][a-z]{2} [A-Z])|[#*=-]++ ?(?:[A-Z]{3,}+(?= )|[A-Z][a-z]++:)"
    r'|[A-Za-z][\w-]{0,24}+(?: \w++)?\s{0,20}+:(?=\s)|\[(?=.*\]$)|"(?=[^"\n]*" )|[=*-]{3,}+ (?=\S)',
    re.M,
)
_OPENER = LinePattern(r"(?<![^\n]\n)(\S.{0,200})")
_SECTION = LinePattern(r"\[[^\n,]{1,100}\][ \t]*+(?:[#;].*)?$")
_FIELD = re.compile(r"^([ \t]*+)([A-Za-z][\w.-]{0,30}+(?: \w++)?)[ \t]*+:[ \t]++(\S.*)", re.M)
_TELLING = re.compile(r"(?i:status|state|reason|phase|severity|result|from)$")
_SURVEYED = 1000
"""Stanzas that the outline reads, so that it takes a bounded time."""


def find_header(sample: str) -> LinePattern | None:
    """How one of the first paragraphs opens, if that comes back all through the sample."""
    sections = _SECTION.starts(sample)
    if len(sections) > 2 and len(re.findall(r"\n[\w.-]++\s*+=", sample)) >= len(sections):
        return _SECTION
    openers = _OPENER.findall(sample[:20_000])[:6]
    for header in dict.fromkeys(found[0] for line in openers if (found := _HEADER.match(line))):
        pattern = LinePattern(rf"(?={re.escape(header)})(?:{_HEADER.pattern})")
        starts = pattern.starts(sample)
        longest = max((end - start for start, end in spans(starts, len(sample))), default=0)
        if len(starts) > 2 and starts[0] < len(sample) / 4 and longest < 0.6 * len(sample):
            return pattern
    return None


def values_of(stanza: str) -> dict[str, Value]:
    """Its unindented `Key: value` lines, the first of each key."""
    values: dict[str, Value] = {}
    for indent, key, value in _FIELD.findall(stanza[:20_000]):
        if not indent:
            values.setdefault(key, int(value) if re.fullmatch(r"0|[1-9]\d{0,17}", value) else value)
    return values


def common_keys(stanzas: Sequence[str]) -> list[str]:
    """The keys that most stanzas have, which make good columns."""
    counts = Counter(key for stanza in stanzas for key in values_of(stanza))
    names = {key.lower(): key for key, count in counts.items() if count > 0.6 * len(stanzas)}
    return [key for lower, key in names.items() if lower not in ("title", "text")][:16]


def survey(stanzas: Sequence[Record], hints: Sequence[str]) -> Iterator[Section]:
    surveyed = stanzas[:_SURVEYED]
    titles = [" ".join(stanza.title.split()) for stanza in surveyed]
    label = titles[0].partition(": ")[0]
    if all(title.startswith(f"{label}: ") for title in titles):
        titles = [title.removeprefix(f"{label}: ") for title in titles]
    else:
        label = "Blocks"
    yield from listing(label, favour(titles, hints), 650, total=len(stanzas), inline=True, share=3)
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for stanza in surveyed:
        for _, key, value in _FIELD.findall(str(stanza.text)[:8000]):
            values[key][value] += 1
    few = [
        key
        for key, counts in values.items()
        if (len(counts) > 1 and _TELLING.search(key))
        or 1 < len(counts) <= min(8, counts.total() / 3)
    ]
    few.sort(key=lambda key: (not _TELLING.search(key), -values[key].total()))
    note = "" if len(surveyed) == len(stanzas) else f" (first {len(surveyed)} blocks)"
    for key in few[:3]:
        yield from tally(key + note, values[key], 120)
