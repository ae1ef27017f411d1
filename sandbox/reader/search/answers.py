"""Writes a search's reply within a budget: the count, the best records, then other matches."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.formats.line_scan import line_at
from sandbox.reader.formats.model import Record
from sandbox.reader.search import DEFAULT_LIMIT
from sandbox.reader.search.index import Index
from sandbox.reader.search.meaning import Neighbours, with_meaning
from sandbox.reader.search.names import Namer, Place, novelty, short_path, where
from sandbox.reader.search.quotes import asked_for, fields, leaves_of, passage, values
from sandbox.reader.search.ranking import Group, Hit, Ranking, rank
from sandbox.reader.search.rows import unpack
from sandbox.reader.search.terms import INSIDE
from sandbox.reader.search.words import UNSPACED

# Bytes of quote for the first hit, the second, and each later one.
_QUOTES = (600, 330, 220)
_BEST_QUOTE = 300
_LONG_RECORD = 3_000
_TITLE_BYTES = 160
_BYTES_A_NAME = 16
_MOST_NAMES = 600
# Records that hold only some of the terms are a second guess, and get less room.
_PARTIAL_BYTES = 700
_FEW_ENOUGH = 25
_FEW_LEFT = 4
_REPEATED = " (above)"
_POSITION = re.compile(r"\[\d+\]$")
_SHORTEST_QUOTE = 100
# A page can have this many wrappers between two records that say something.
_MOST_SILENT = 60


class Answers(NamedTuple):
    text: str
    cited: list[int]
    """The numbers of the indexes that it quotes or names. That of the best hit is first."""


def answer(
    indexes: Sequence[Index],
    queries: Sequence[str],
    budget: int,
    limit: int = DEFAULT_LIMIT,
    labels: Sequence[str] = (),
    context: int = 0,
    tells_doubts: bool = True,
    neighbours: Neighbours | None = None,
) -> Answers:
    """The reply to all the queries, in which `labels` name the indexes."""
    writer = _ReplyWriter(indexes, Namer(indexes, labels), limit, context)
    doubts = clip("\n".join(_doubts(indexes, labels)), budget // 4) if tells_doubts else ""
    replies = [doubts] if doubts else []
    for position, query in enumerate(queries):
        room = budget - sum(utf8_length(reply) + 2 for reply in replies)
        ranking = with_meaning(rank(query, indexes), indexes, neighbours, position)
        replies.append(writer.reply(query, ranking, room // (len(queries) - position)))
    return Answers(clip("\n\n".join(replies), budget), list(dict.fromkeys(writer.cited)))


def _doubts(indexes: Sequence[Index], labels: Sequence[str]) -> Iterator[str]:
    """All about a single source; of several, only which they are."""
    if len(indexes) == 1:
        yield from (f"Doubt: {doubt}" for doubt in indexes[0].document.doubts)
    elif doubted := [n for i, n in zip(indexes, labels, strict=False) if i.document.doubts]:
        yield f"Doubt: the reading of these failed a check: {'; '.join(doubted)}."


@dataclass
class _ReplyWriter:
    """Writes the replies to the queries of one call, repeating no quote."""

    indexes: Sequence[Index]
    namer: Namer
    limit: int
    context: int = 0
    """How many records to show either side of a hit."""
    cited: list[int] = field(default_factory=list)
    """The index of each query's best hit, and of each record that was quoted or named."""
    _quoted: dict[Place, list[str]] = field(default_factory=dict)

    def reply(self, query: str, ranking: Ranking, budget: int) -> str:
        lines = [clip(self._summary(query, ranking), budget)]
        self.cited += (hit.group.place for hit in ranking.hits[:1])
        if not self.limit or not ranking.hits:
            return lines[0]
        room = budget - utf8_length(lines[0])
        matching = [group for group in ranking.groups if group.is_match]
        # The names of all the matches matter more than a second or third quote.
        count = _count(matching)
        reserved = min(_BYTES_A_NAME * count, room * 3 // 4) if 6 * count <= room else 0
        entries: dict[Place, str] = {}
        for position, hit in enumerate(_varied(ranking.hits, self.limit)):
            wanted = _QUOTES[min(position, 2)]
            if position == 0 and len(hit.body) > _LONG_RECORD and hit.record.text:
                wanted += wanted // 2
            # No list of names is worth the best match.
            least = min(_BEST_QUOTE, room // 2) if position == 0 else 40
            entry = self._entry(hit, max(least, min(wanted, (room - reserved) * 3 // 5)))
            if not entries and room > _SHORTEST_QUOTE // 2:
                entry = clip(entry, room - 1)
            if utf8_length(entry) + 1 > (room - reserved if entries else room):
                break
            entries[hit.group.place, hit.row] = entry
            room -= utf8_length(entry) + 1
        self.cited += (number for number, _ in entries)
        shown = set(entries)
        passages = dict(entries)
        for position, (place, entry) in enumerate(entries.items()):
            share = (room - max(reserved, room // 8)) // (len(entries) - position)
            reach = 0 if entry.endswith(_REPEATED) else self.context
            around = _surroundings(self.namer, place, reach, share, passages)
            passages.update(around)
            room -= sum(utf8_length(line) + 1 for line in around.values())
        lines += self._in_source_order(passages) if self.context else passages.values()
        return "\n".join([*lines, *self._further(ranking, shown, room)])

    def _in_source_order(self, passages: dict[Place, str]) -> Iterator[str]:
        """The source of the best hit comes first."""
        sources = list(dict.fromkeys(number for number, _ in passages))

        def position(place: Place) -> tuple[int, int, int]:
            number, row = place
            return sources.index(number), self.indexes[number].record(row).start, row

        return map(passages.__getitem__, sorted(passages, key=position))

    def _further(self, ranking: Ranking, shown: set[Place], room: int) -> Iterator[str]:
        """Name the other matches, then the records that only just miss."""
        matching = [group for group in ranking.groups if group.is_match]
        hits = (hit for hit in ranking.hits if (hit.group.place, hit.row) in shown)
        quoted = {word for hit in hits for word in hit.body[: _QUOTES[0]].split()}

        def detail(record: Record) -> str:
            if record.text is not None:
                return novelty(record, quoted)
            few_left = 0 < _count(matching) - len(shown) <= _FEW_LEFT
            is_valued = few_left and record.title and not _POSITION.search(record.title)
            return asked_for(record, ranking.terms) or (values(record) if is_valued else "")

        def title(place: Place) -> str:
            index = self.indexes[place[0]]
            record = index.record(place[1])
            if record.text is None:
                has_own_title = record.title and not _POSITION.search(record.title)
                return record.title if has_own_title else f"{record.title} {values(record)}".strip()
            if record.title:
                return record.title
            group = next(group for group in ranking.groups if group.place == place[0])
            return _matching_line(Hit(index, group, place[1], ranking.terms))

        lists = [("Also", matching, room)]
        lists += (
            (f"Without {clip(w, 30)}", g, _PARTIAL_BYTES) for w, g in _lacking_one_term(ranking)
        )
        if not matching and len(lists) == 1:
            lists.append(("Partly", ranking.groups, _PARTIAL_BYTES // 2))
        for label, groups, allowed in lists:
            places, total = _unshown(groups, ranking.hits, shown)
            space = min(room, allowed) - utf8_length(f"\n{label}: ")
            names, named = self.namer.names(places, total, space, title, detail)
            if names:
                self.cited += (number for number, _ in named)
                yield f"{label}: {names}"
                room -= utf8_length(f"\n{label}: {names}")

    def _summary(self, query: str, ranking: Ranking) -> str:
        counts: Counter[str] = Counter()
        for group in ranking.groups:
            index = self.indexes[group.place]
            loose = (group.rows >> len(index.document.records)).bit_count()
            counts["all" if group.is_match else "some"] += group.rows.bit_count() - loose
            if group.is_match and _is_inexact(group, ranking):
                counts["inexact"] += group.rows.bit_count() - loose
            if group.is_match:
                counts["loose"] += loose
        nouns = {index.document.noun for index in self.indexes}
        noun = nouns.pop() if len(nouns) == 1 else "records"
        summary = f'"{clip(query, 80)}": {counts["all"]:,} of '
        summary += f"{sum(len(index.document.records) for index in self.indexes):,} {noun}"
        is_doubted = any(index.document.doubts for index in self.indexes)
        summary += " as read match" if is_doubted else " match"
        if 0 < counts["inexact"] < counts["all"]:
            summary += f", {counts['inexact']:,} of them loosely"
        if counts["some"] and not counts["all"]:
            summary += f" fully, {counts['some']:,} partly"
        if counts["loose"]:
            summary += f", and {counts['loose']:,} in other text"
        notes = "; ".join(_notes(ranking))
        return f"{summary} ({notes})." if notes else f"{summary}."

    def _entry(self, hit: Hit, budget: int) -> str:
        record, place = hit.record, (hit.group.place, hit.row)
        title, tag = clip(record.title, _TITLE_BYTES), self.namer.tag(place)
        if hit.is_by_meaning:
            tag += " (by meaning)"
        quote = fields(hit, budget) if record.text is None else passage(hit, record.text, budget)
        path = where(record)
        adds_path = path and (record.path or path not in quote)
        about = f" ({short_path(path, _TITLE_BYTES)})" if adds_path else ""
        earlier = self._quoted.setdefault(place, [])
        if quote in earlier or (earlier and utf8_length(hit.body) <= _QUOTES[0]):
            return f"{tag} {clip(title, 50)}{_REPEATED}"
        earlier.append(quote)
        if record.text is not None and (
            facts := _unquoted_fields(record, f"{title} {about} {quote}")
        ):
            about += f" [{facts}]"
        if _says(title, quote):
            return f"{tag} {title}{about}"
        if record.text is not None and _says(quote[:400], title):
            return f"{tag}{about} {quote.lstrip()}"
        return f"{tag} {title}{about}\n{quote}"


def _count(groups: list[Group]) -> int:
    return sum(group.rows.bit_count() for group in groups)


def _matching_line(hit: Hit) -> str:
    """What names a passage that has no title."""
    at = next((spot.start for spot, _ in hit.densest(hit.spots, _TITLE_BYTES)), 0)
    return line_at(hit.body, at).strip()


def _is_inexact(group: Group, ranking: Ranking) -> bool:
    """Whether a term is there only inside a longer word, or otherwise punctuated."""
    pairs = zip(ranking.terms, group.strengths, strict=True)
    return any(term.is_required and strength == INSIDE for term, strength in pairs)


def _notes(ranking: Ranking) -> Iterator[str]:
    for term in ranking.terms:
        word = clip(term.postings[0].term, 30)
        if correction := next(filter(None, (f.correction for f in term.postings)), None):
            yield f"{word} read as {correction}"
        elif not (term.weight or term.is_describing or UNSPACED.match(word)):
            yield f"no {word}"
        elif any(f.is_embedded and f.is_present for f in term.postings):
            if forms := [form for f in term.postings for form in f.phrases.get(INSIDE, ())]:
                yield f"{word} only in {_some(forms)}"
        elif len(ranking.terms) == 1 and (forms := [w for f in term.postings for w in f.longer]):
            yield f"not counting {_some(forms)}"


def _some(words: list[str]) -> str:
    first, *others = sorted(dict.fromkeys(words), key=len)
    return ", ".join(clip(word, 30) for word in (first, *others[:2])) + (GAP if others[2:] else "")


def _varied(hits: Sequence[Hit], limit: int) -> Iterator[Hit]:
    """The best hits; one that repeats an earlier one but for its numbers falls behind."""
    left = [hit for hit in hits if hit.group.is_match or hit.score >= hits[0].score * 0.5]
    has_match = any(hit.group.is_match for hit in hits)
    shapes: Counter[str] = Counter()
    groups: Counter[int] = Counter()

    def priority(hit: Hit) -> tuple[bool, float]:
        repeats = groups[id(hit.group)] if has_match and not hit.group.is_match else 0
        return hit.group.is_exact, hit.score * 0.7 ** shapes[hit.shape] * 0.9**repeats

    for _ in range(min(limit, len(left))):
        best = max(left, key=priority)
        left = [hit for hit in left if hit is not best]
        shapes[best.shape] += 1
        groups[id(best.group)] += 1
        yield best


def _lacking_one_term(ranking: Ranking) -> Iterator[tuple[str, list[Group]]]:
    """The records that lack only the last term, or only the first of two, if they are few.

    A query often has a word too many, as in "timeout bugs", and the answer is all with the rest.
    """
    required = [number for number, term in enumerate(ranking.terms) if term.is_required]
    for lacked in required[::-1] if len(required) == 2 else required[2:][-1:]:
        groups = [
            group
            for group in ranking.groups
            if all((group.strengths[n] >= INSIDE) == (n != lacked) for n in required)
        ]
        if 0 < _count(groups) <= _FEW_ENOUGH:
            yield ranking.terms[lacked].postings[0].term, groups


def _unshown(
    groups: list[Group], hits: Sequence[Hit], shown: set[Place]
) -> tuple[list[Place], int]:
    """The groups' rows that were not quoted, best first, and their number."""
    chosen = set(map(id, groups))
    places = [(hit.group.place, hit.row) for hit in hits if id(hit.group) in chosen]
    total = _count(groups)
    if total <= _MOST_NAMES:
        places += ((group.place, row) for group in groups for row in unpack(group.rows))
    unshown = [place for place in dict.fromkeys(places) if place not in shown]
    return unshown, total - len(shown.intersection(places))


def _unquoted_fields(record: Record, said: str) -> str:
    """What parsing found out that the quote does not show, such as a test's time."""
    known = ((key, str(value)) for key, value in record.fields.items() if value is not None)
    short = ((key, value) for key, value in known if len(value) <= 30)
    return clip(", ".join(f"{k} {v}" for k, v in short if not _says(said.lower(), v.lower())), 100)


def _says(text: str, part: str) -> bool:
    """Whether `text` already has every word of `part`."""
    return all(word.strip("…") in text for word in part.split())


def _surroundings(
    namer: Namer, place: Place, reach: int, budget: int, shown: Container[Place]
) -> dict[Place, str]:
    """Up to `reach` records a side. What does not fit is cut, then left out from the far ends."""
    if not reach or budget <= 0:
        return {}
    index = namer.indexes[place[0]]
    sides = _rows_around(index, place[1], min(reach, budget // 10 + 1))
    near = sorted(
        (distance, side, (place[0], row))
        for side, rows in enumerate(sides)
        for distance, row in enumerate(rows)
        if (place[0], row) not in shown
    )
    lines: dict[Place, str] = {}
    budget -= 2 * utf8_length(f"  {GAP}\n")
    for position, (_, _, other) in enumerate(near):
        share = max(_SHORTEST_QUOTE, budget // (len(near) - position))
        line = clip(f"  {namer.tag(other)} {_one_line(index.record(other[1]))}", share - 1)
        if utf8_length(line) >= budget:
            nearest_cut = {side: cut for _, side, cut in reversed(near[position:])}
            return lines | dict.fromkeys(nearest_cut.values(), f"  {GAP}")
        lines[other] = line
        budget -= utf8_length(line) + 1
    return lines


def _rows_around(index: Index, row: int, reach: int) -> tuple[list[int], list[int]]:
    """Before and after, nearest first. Loose text also has the records around it."""
    records = index.document.records

    far = min(reach * _MOST_SILENT, reach + 5 * _MOST_SILENT)

    def around(middle: int, low: int, high: int) -> range:
        return range(max(low, middle - far), min(high, middle + far + 1))

    if row < len(records):
        nearby = list(around(row, 0, len(records)))
    else:
        beside = bisect_left(records, index.record(row).start, key=lambda record: record.start)
        nearby = [*around(beside, 0, len(records)), *around(row, len(records), index.size)]
        nearby.sort(key=lambda other: index.record(other).start)
    rows: list[int] = []
    last = None
    for other in nearby:
        record = index.record(other)
        if other == row or _adds_to(record, last):
            rows.append(other)
            last = record
    at = rows.index(row)
    return rows[:at][::-1][:reach], rows[at + 1 :][:reach]


def _adds_to(record: Record, earlier: Record | None) -> bool:
    """A page's wrapper says nothing, and a link within a paragraph nothing more."""
    if record.text == "" and (record.weight < 1 or not record.title):
        return False
    if earlier and earlier.text and record.start < earlier.end:
        return str(record.fields.get("name")) not in earlier.text
    return True


def _one_line(record: Record) -> str:
    if record.text is None:
        return " | ".join(map(str, leaves_of(record)))
    text = record.text.strip()
    is_titled = all(word.strip(GAP) in text for word in record.title.split())
    return text if is_titled else f"{record.title} {text}".rstrip()
