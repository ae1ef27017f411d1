"""Rows with their places in a text, and the document that they make."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from policies.base.utf8 import clip
from sandbox.reader.formats.model import (
    Claims,
    Document,
    LazyRecords,
    Pieces,
    Rank,
    Record,
    Section,
)
from sandbox.reader.formats.rows import exact
from sandbox.reader.formats.rows.lists import Lists
from sandbox.reader.formats.rows.outline import describe, describe_lists
from sandbox.reader.formats.rows.profile import Profile
from sandbox.reader.formats.rows.titles import Titles
from sandbox.reader.formats.rows.values import Row

_PASSAGE = re.compile(r"\S.{0,1500}\S{0,200}")
_SAMPLED_COLUMNS = "The columns below are a sample's; t has any others too."


class Rewriting(NamedTuple):
    """A way to write a text in fewer bytes."""

    source: str
    write: Callable[[], str]
    """Raises ValueError if that would lose anything."""


@dataclass
class DataDocument(Document):
    """A document of typed rows, which are searched field by field."""

    whole_json: Callable[[], str] | None = None
    """The whole value for jq, where it has more structure than its rows."""
    rewriting: Rewriting | None = None

    def in_full(self, text: str) -> str | None:
        """`text`, which is or holds this document, with every value but no repetition."""
        start = text.find(self.rewriting.source) if self.rewriting else -1
        if self.rewriting is None or start < 0:
            return None
        try:
            written = self.rewriting.write()
        except (ValueError, RecursionError):
            return None
        return exact.rewritten(text, [(start, start + len(self.rewriting.source))], [written])


@dataclass
class Table:
    """Rows with their spans, which a format fills in and then turns into a document."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]
    row: Callable[[int], Row]
    key: str | None = None
    """The column that names a row, where the structure says so."""
    loose: list[Record] = field(default_factory=list)
    unparsed: int = 0
    lead: list[Section] = field(default_factory=list)
    """What an outline must say before anything else."""
    notices: Sequence[str] = ()
    facts: Sequence[Pieces] = ()
    """The envelope's values, most important first."""
    rank_of_facts: Rank = Rank.DETAIL
    is_uniform: bool = True
    """Whether rows are alike, so that a column's distribution means something."""
    has_header: bool = False
    """Whether every column is known without reading every row."""
    whole_json: Callable[[], str] | None = None
    rewriting: Rewriting | None = None
    """By default the rows are taken for a text table's, or for JSON Lines if they have `lists`."""
    lists: Lists | None = None
    claims: Claims = field(init=False)
    """Set by the format, once it knows what lies around the rows."""

    def document(self, format_name: str, noun: str) -> DataDocument:
        self.loose.sort(key=lambda record: record.start)
        profile = Profile(self.row, len(self.starts), len(self.text))
        titles = Titles(profile, self.key)
        if self.lists and self.lists.main:
            self.lists.main.titles = titles

        def record(index: int) -> Record:
            row = self.row(index)
            return Record(self.starts[index], self.ends[index], titles.of(row), row)

        def outline(hints: Sequence[str]) -> Iterator[Section]:
            yield from self.lead
            label = "Envelope" if self.is_uniform else "Values"
            yield Section(label, self.facts, self.rank_of_facts, inline=True)
            if self.starts and self.is_uniform:
                yield from describe(profile, titles, hints, is_keyed=bool(self.key))
            if self.lists:
                yield from describe_lists(self.lists)
            if profile.is_sample and not self.has_header:
                yield Section("", [_SAMPLED_COLUMNS], Rank.VITAL)
            if self.starts:
                yield Section("Raw", [self._sample(titles)], Rank.ASIDE)

        return DataDocument(
            format=format_name,
            noun=noun,
            text=self.text,
            records=LazyRecords(self.starts, record, self.ends, self.row),
            columns=profile.names_by_use(titles.columns),
            outline=outline,
            loose=self.loose,
            unparsed=self.unparsed,
            whole_json=self.whole_json,
            rewriting=self.rewriting or Rewriting(self.text, self._written),
            claims=self.claims,
            notices=self.notices,
            tables=self.lists.tables if self.lists else tuple,
        )

    def _written(self) -> str:
        spans = list(zip(self.starts, self.ends, strict=True))
        if self.lists:
            return exact.json_lines(self.text, spans)
        return exact.text_table(self.text, spans, self.row)

    def _sample(self, titles: Titles) -> str:
        """The first record as written, from its name on when that comes late."""
        raw = self.text[self.starts[0] : min(self.ends[0], self.starts[0] + 5000)]
        if self.lists and self.text[self.ends[0] - 1] in "}]>":  # Its indentation says nothing.
            raw = re.sub(r"\n\s*", " ", raw)
        leaves = "|".join(re.escape(name.rpartition(".")[2]) for name in titles.columns)
        name = re.search(rf"""["'](?:{leaves})["']\s*:""", raw)
        is_late = name and (name.start() > 80 or "\n" in raw[: name.start()])
        return "…" + raw[name.start() :] if name and is_late else raw


def stray_text(text: str, start: int, end: int) -> Iterator[Record]:
    """Text that is not part of any row, a line a record, so that search still finds it."""
    for line in _PASSAGE.finditer(text, start, end):
        if any(map(str.isalnum, line[0])) and not line[0].startswith("```"):
            yield Record(line.start(), line.end(), clip(line[0], 60), {}, line[0])
