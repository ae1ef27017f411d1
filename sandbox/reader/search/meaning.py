"""Cuts records into passages for an embedding model, and adds what it finds to a ranking.

Meaning changes the order of hits and adds some. What matches, and is counted, depends on words.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sandbox.reader.search import CHANCE
from sandbox.reader.search.index import Index
from sandbox.reader.search.ranking import Group, Hit, Ranking

# About as much as a small model reads at once. A passage ends with a line or a word if it can.
_PASSAGE = re.compile(r"\S(?:.{0,900}\Z|.{400,900}\n|.{400,900}\s|.{0,900})", re.DOTALL)
_HEADING_CHARACTERS = 150
# The similarity that is worth as much as the best score by words.
_WORDS_WORTH = 0.2
_NAME = re.compile(r"\S*(?:_|\d|[a-z][A-Z]|\w[./:]+\w)\S*")


class Neighbour(NamedTuple):
    """A row that is near a query in meaning."""

    place: int
    row: int
    start: int
    """Where its nearest passage begins."""
    similarity: float


class Neighbours(NamedTuple):
    """What the model found for each query."""

    by_query: Sequence[Sequence[Neighbour]]
    embedded: Collection[int]
    """The places of the indexes that it has read."""


def passages_of(index: Index) -> Iterator[tuple[int, int, str]]:
    """Each passage's row, its start in the body, and its text under the record's title."""
    for row in range(index.size):
        record = index.record(row)
        heading = f"{record.path} {record.title}".strip()[-_HEADING_CHARACTERS:]
        for passage in _PASSAGE.finditer(index.body(record)):
            yield row, passage.start(), " ".join(f"{heading} {passage[0]}".split())


def with_meaning(
    ranking: Ranking, indexes: Sequence[Index], neighbours: Neighbours | None, query: int
) -> Ranking:
    """The ranking by words and meaning together. A name that is there as typed stays first."""
    found = neighbours.by_query[query] if neighbours else ()
    near = {
        (each.place, each.row): each
        for each in found
        if each.similarity > CHANCE and each.row < indexes[each.place].size
    }
    if not (neighbours and near) or _is_for_a_name(ranking):
        return ranking
    floor = max(CHANCE, min(each.similarity for each in found))
    gains = {place: (each.similarity - floor) / _WORDS_WORTH for place, each in near.items()}
    best, best_gain = max((hit.score for hit in ranking.hits), default=0) or 1, max(gains.values())
    hits = {(hit.group.place, hit.row): hit for hit in ranking.hits}
    for place, hit in hits.items():
        hit.score /= best
        # A text that the model has not read is taken to mean what its words say.
        is_read = hit.group.place in neighbours.embedded
        hit.score += gains.get(place, 0) if is_read else hit.score * best_gain
    for place, each in near.items():
        if place not in hits:
            group = _group_of(each, ranking)
            hits[place] = Hit(indexes[each.place], group, each.row, ranking.terms, gains[place])
            hits[place].is_by_meaning = not group.is_match
        hits[place].nearest_passage = each.start
    ordered = sorted(hits.values(), key=lambda hit: (not hit.group.is_exact, -hit.score))
    return ranking._replace(hits=ordered)


def _is_for_a_name(ranking: Ranking) -> bool:
    """Whether the query is only names, or its best hit has one. A like name is another thing."""
    words = [term.postings[0].term for term in ranking.terms]
    if all(map(_NAME.fullmatch, words)):
        return True
    strengths = ranking.hits[0].group.strengths if ranking.hits else ()
    pairs = zip(words, strengths, strict=False)
    return any(strength and _is_identifier(word) for word, strength in pairs)


def _is_identifier(word: str) -> bool:
    """`retry_limit` and `E4021` are, but not the `3` of "python 3"."""
    return len(word) > 3 and bool(_NAME.fullmatch(word))


def _group_of(neighbour: Neighbour, ranking: Ranking) -> Group:
    row = 1 << neighbour.row
    holding = (g for g in ranking.groups if g.place == neighbour.place and g.rows & row)
    return next(holding, Group(neighbour.place, row, (0,) * len(ranking.terms), 0, False))
