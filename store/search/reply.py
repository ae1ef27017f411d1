"""Words a ranking within a budget: the count, the best records, then who else matches."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice

from store.documents import Record
from store.excerpts import clip, size
from store.search.fields import fields
from store.search.index import Index
from store.search.passages import passage
from store.search.ranking import Group, Hit, Ranking

# Bytes of quote for the first hit, the second, and each later one.
_QUOTES = (560, 330, 220)
_TITLE_BYTES = 160
_NAME_WIDTHS = (90, 60, 40, 24, 0)
_FEW_NAMES = 6
# Records that hold only some of the terms are a second guess, and get less room.
_PARTIAL_BYTES = 520


@dataclass
class Writer:
    """Writes the replies to the queries of one call, quoting no record twice."""

    indexes: Sequence[Index]
    sources: Sequence[str]
    """How to name each index, when there are several."""
    limit: int
    quoted: set[tuple[int, int]] = field(default_factory=set)

    def reply(self, query: str, ranking: Ranking, budget: int) -> str:
        lines = [clip(self._summary(query, ranking), budget)]
        if not self.limit:
            return lines[0]
        room = budget - size(lines[0])
        # The names of all the matches matter more than a second or third quote.
        matches = sum(len(group.rows) for group in ranking.groups if group.is_match)
        reserved = min(14 * matches, room // 2) if matches <= room // 10 else 0
        shown: set[tuple[int, int]] = set()
        for position, hit in enumerate(self._varied(ranking.hits)):
            place = (hit.group.place, hit.row)
            entry = self._quote(hit, min(_QUOTES[min(position, 2)], room - reserved - 120))
            if place in self.quoted and not _adds_terms(hit):
                entry = f"{self._name(*place, _NAME_WIDTHS[2])} (above)"
            if size(entry) + 1 > room - reserved * bool(shown):
                break
            lines.append(entry)
            shown.add(place)
            room -= size(entry) + 1
        self.quoted |= shown
        for label, rows, total, allowed in self._further(ranking, shown):
            if line := self._names(label, rows, total, min(room - 1, allowed or room)):
                lines.append(line)
                room -= size(line) + 1
        return "\n".join(lines)

    def _summary(self, query: str, ranking: Ranking) -> str:
        counts: Counter[bool] = Counter()
        outside = 0
        for group in ranking.groups:
            records = len(self.indexes[group.place].document.records)
            loose = len(group.rows.intersection(range(records, self.indexes[group.place].size)))
            counts[group.is_match] += len(group.rows) - loose
            outside += loose * group.is_match
        nouns = {index.document.noun for index in self.indexes}
        noun = nouns.pop() if len(nouns) == 1 else "records"
        summary = f'"{clip(query, 80)}": {counts[True]:,} {noun} match'
        summary += f" and {outside:,} other passages" * bool(outside)
        if counts[False] and not counts[True]:
            summary += f" every word, {counts[False]:,} some"
        notes = []
        for term in ranking.terms:
            word = clip(term.findings[0].term, 30)
            if correction := next(filter(None, (f.correction for f in term.findings)), None):
                notes.append(f"{word} read as {correction}")
            elif not term.weight and not term.is_describing:
                notes.append(f"no {word}")
        return summary + (f" ({'; '.join(notes)})" if notes else "") + "."

    def _varied(self, hits: Sequence[Hit]) -> Iterator[Hit]:
        """The best hits; one that repeats an earlier one but for its numbers falls behind."""
        left = list(hits)
        shapes: Counter[str] = Counter()
        groups: Counter[int] = Counter()
        for _ in range(min(self.limit, len(left))):

            def promise(hit: Hit) -> float:
                repeats = groups[id(hit.group)] * (not hit.group.is_match)
                return hit.score * 0.6 ** shapes[_shape(hit)] * 0.9**repeats

            best = max(left[:40], key=promise)
            if best.score < hits[0].score * 0.45:
                return
            left = [hit for hit in left if hit is not best]
            shapes[_shape(best)] += 1
            groups[id(best.group)] += 1
            yield best

    def _quote(self, hit: Hit, budget: int) -> str:
        record = hit.record
        tag = self._tag(hit.group.place, hit.row)
        where = f" (in {clip(record.path, _TITLE_BYTES)})" if record.path else ""
        title = clip(record.title, _TITLE_BYTES)
        budget = max(budget, 40)
        quote = fields(hit, budget) if record.text is None else passage(hit, record.text, budget)
        if _repeats(quote, title):
            return f"{tag} {title}{where}"
        if _repeats(title, quote[:400]):
            return f"{tag}{where} {quote.lstrip()}"
        return f"{tag} {title}{where}\n{quote}"

    def _further(
        self, ranking: Ranking, shown: set[tuple[int, int]]
    ) -> Iterator[tuple[str, list[tuple[int, int]], int, int]]:
        """The other matches, then the nearest of the records that hold only some terms."""
        ranked = [(hit.group, hit.row) for hit in ranking.hits]

        def rows_of(wanted: Callable[[Group], bool]) -> tuple[list[tuple[int, int]], int]:
            groups = list(filter(wanted, ranking.groups))
            best = [(group.place, row) for group, row in ranked if wanted(group)]
            rest = ((group.place, row) for group in groups for row in sorted(group.rows))
            rows = [row for row in dict.fromkeys([*best, *islice(rest, 600)]) if row not in shown]
            done = sum(g.place == place and row in g.rows for g in groups for place, row in shown)
            return rows, sum(len(group.rows) for group in groups) - done

        yield "Also", *rows_of(lambda group: group.is_match), 0
        floor = 0.4 * ranking.groups[0].coverage if ranking.groups else 0
        partial = rows_of(lambda group: not group.is_match and group.coverage >= floor)
        yield "Some words only", *partial, _PARTIAL_BYTES

    def _names(self, label: str, rows: list[tuple[int, int]], total: int, room: int) -> str:
        """All the rows, their names as short as need be; if they cannot all fit, the best few."""
        if not rows:
            return ""
        if len(rows) == total and total * 3 < room:
            for width in _NAME_WIDTHS:
                if size(line := f"{label}: {self._listed(sorted(rows), width)}") <= room:
                    return line
        for count in range(min(len(rows), _FEW_NAMES), 0, -1):
            rest = f"; … {total - count:,} more" * (total > count)
            if size(line := f"{label}: {self._listed(rows[:count], 70)}{rest}") <= room:
                return line
        return ""

    def _listed(self, rows: list[tuple[int, int]], width: int) -> str:
        """Neighbours with the same source, path or name say it once."""
        entries = []
        for (place, path), run in groupby(rows, lambda at: (at[0], self._record(*at).path)):
            names = Counter(_shortened(self._record(*at).title, width) for at in run)
            listed = "; ".join(name + f" ×{n}" * (n > 1) for name, n in names.items())
            where = [self.sources[place]] * bool(self.sources) + [clip(path, 70)] * bool(
                path and width > 40
            )
            entries.append(listed + (f" (in {' '.join(where)})" if where else ""))
        return "; ".join(entries)

    def _name(self, place: int, row: int, width: int) -> str:
        return f"{self._tag(place, row)} {_shortened(self._record(place, row).title, width)}"

    def _tag(self, place: int, row: int) -> str:
        """What `ctx_read` needs to give the whole record."""
        document = self.indexes[place].document
        source = f"{self.sources[place]} " if self.sources else ""
        if row < len(document.records):
            return f"[{source}record {row + 1}]"
        line = document.text.count("\n", 0, self._record(place, row).start) + 1
        return f"[{source}line {line}]"

    def _record(self, place: int, row: int) -> Record:
        return self.indexes[place].record(row)


def _adds_terms(hit: Hit) -> bool:
    """A long record quoted for one query may answer the next in another passage."""
    return size(hit.body) > _QUOTES[-1]


def _shape(hit: Hit) -> str:
    return re.sub(r"\w*\d\w*", "", hit.body[:400])


def _repeats(part: str, text: str) -> bool:
    """Whether `text` already says every word of `part`."""
    return all(word.strip("…") in text for word in part.split())


def _shortened(title: str, width: int) -> str:
    """Cut between words, and never inside the first, which is the key; a ref is kept too."""
    if size(title) <= width:
        return title
    first, _, rest = title.partition(" ")
    ref = re.search(r" \[?(?:ref|uid)=\S+$", title)
    kept = clip(rest, width - size(first)).rpartition(" ")[0] if width > size(first) else ""
    shortened = f"{clip(first, _TITLE_BYTES)} {kept}".rstrip()
    return shortened + "…" * bool(rest and width) + (ref[0] if ref else "")
