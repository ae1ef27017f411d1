"""Finds the records that the words of a call's arguments point to."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import islice

from sandbox.reader.formats.seeking import find

_SHORTEST_WORD = 4
_MOST_HITS = 30
"""A word that is found more often than this points to nothing in particular."""


def offsets_of(text: str, word: str) -> Iterator[int]:
    """Where the word is, at most once a line."""
    offset = find(text, word)
    while offset >= 0:
        yield offset
        end = text.find("\n", offset + len(word))
        offset = find(text, word, end) if end >= 0 else -1


def pointed_offsets(text: str, hints: Sequence[str]) -> list[int]:
    """Where the text has a word of the hints, those of the rarest word first."""
    found = []
    for word in hints:
        if len(word) >= _SHORTEST_WORD:
            forms = dict.fromkeys((word, word.lower(), word.title()))
            hits = (offset for form in forms for offset in offsets_of(text, form))
            found.append(sorted(islice(hits, _MOST_HITS + 1)))
    rare = sorted((hits for hits in found if len(hits) <= _MOST_HITS), key=len)
    return [offset for hits in rare for offset in hits][:_MOST_HITS]


def pointed_records(text: str, starts: Sequence[int], hints: Sequence[str]) -> list[int]:
    """The indexes of the records, which begin at `starts`, that have a rare word of the hints."""
    indexes = (bisect(starts, offset) - 1 for offset in pointed_offsets(text, hints))
    return [index for index in dict.fromkeys(indexes) if index >= 0]
