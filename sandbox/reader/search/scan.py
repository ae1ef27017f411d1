"""Finds words in rows by reading through them, for a text that would take long to index.

A result is seldom searched more than a few times, and indexing costs far more than those do.
The words and phrases that are found are exactly those of `fts.py`.
"""

import io
import math
import re
from array import array
from bisect import bisect
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, islice, repeat
from operator import add

import stringzilla

from sandbox.reader.search.words import Vocabulary

BARRIER = " \0 "
"""No phrase reaches across it, since `indexable` leaves no NUL in a text."""

# As FTS5's ASCII tokenizer sees them.
_PLAIN = bytes(
    ord(chr(byte).lower()) if chr(byte).isalnum() else byte and ord(" ") for byte in range(128)
) + bytes(range(128, 256))
_BETWEEN_ROWS = BARRIER.encode()
_ROWS_A_BATCH = 5_000
_FEW_PHRASES = 200
# A word's forms and relatives begin alike, so one pass for this much of it finds them all.
_SHARED_START = 4
_REMEMBERED = 256
_SATURATION = 1.2  # BM25's k1
_WORD = re.compile(rb"[^ *]+")
_LETTERS = re.compile(rb" [a-z\x80-\xff]++(?= )")

Places = dict[bytes, "array[int]"]
"""The offsets of each of some words."""


class Scan:
    def __init__(self, rows: Iterable[str]) -> None:
        """Each row is `indexable`, or such texts with a `BARRIER` between them."""
        text, self._ends = io.BytesIO(), array("I")
        text.write(_BETWEEN_ROWS)
        encoded = map(str.encode, rows)
        while batch := list(islice(encoded, _ROWS_A_BATCH)):
            sizes = map(add, map(len, batch), repeat(len(_BETWEEN_ROWS)))
            edges = accumulate(sizes, initial=self._ends[-1] if self._ends else 0)
            self._ends.extend(islice(edges, 1, None))
            text.write(_BETWEEN_ROWS.join([*batch, b""]).translate(_PLAIN))
        self._text = text.getvalue()
        self._passes = OrderedDict[bytes, Places]()
        self.vocabulary = Vocabulary(self._words_with)

    def rows_with(self, phrases: Sequence[str]) -> Iterator[int]:
        """A row comes once for each time that it has one of the phrases."""
        words, others = list[bytes](), list[bytes]()
        for phrase in map(str.encode, phrases):
            is_cheap = len(phrases) <= _FEW_PHRASES or self._recalled(b" %s " % phrase) is not None
            (words if is_cheap and _WORD.fullmatch(phrase) else others).append(phrase)
        single = (self._places(b" %s " % word).get(word, ()) for word in words)
        return map(partial(bisect, self._ends), chain(*single, self._offsets(others)))

    def bm25(self, phrases: Sequence[str], rows: Sequence[int]) -> dict[int, float]:
        """Without regard to the rows' lengths."""
        scores: defaultdict[int, float] = defaultdict(float)
        for phrase in phrases:
            counts = Counter(self.rows_with([phrase]))
            rarity = math.log(1 + len(self._ends) / (len(counts) or 1))
            for row in counts.keys() & rows:
                scores[row] += rarity * counts[row] / (counts[row] + _SATURATION)
        return scores

    def _words_with(self, piece: str) -> str:
        if piece:
            words: Iterable[bytes] = self._places(piece.encode())
        else:
            words = {found[0][1:] for found in _LETTERS.finditer(self._text)}
        return b"".join(word + b"\n" for word in sorted(words)).decode()

    def _places(self, piece: bytes) -> Places:
        """Of the words that have the piece, and maybe others. A space in it is a word's edge."""
        if (places := self._recalled(piece)) is not None:
            return places
        if len(start := piece.strip()[:_SHARED_START]) >= _SHARED_START - 1 and start.isalpha():
            piece = start
        if len(self._passes) >= _REMEMBERED:
            self._passes.popitem(last=False)
        self._passes[piece] = places = self._pass(piece)
        return places

    def _recalled(self, piece: bytes) -> Places | None:
        for sought in reversed(self._passes):
            if sought in piece:
                self._passes.move_to_end(sought)
                return self._passes[sought]
        return None

    def _pass(self, piece: bytes) -> Places:
        places: Places = defaultdict(partial(array, "I"))
        text, end = self._text, 0
        while (at := stringzilla.find(text, piece, end)) >= 0:
            start, end = text.rfind(b" ", 0, at + 1) + 1, text.find(b" ", at + 1)
            places[text[start:end]].append(start)
        return places

    def _offsets(self, phrases: Sequence[bytes]) -> Iterator[int]:
        """One pass for all the phrases of a length, however many: a date can bring thousands."""
        by_length = defaultdict(set)
        for phrase in phrases:
            if phrase.endswith(b"*"):
                pattern = b" " + b" +".join(phrase[:-1].split())
                yield from (found.start() + 1 for found in re.finditer(pattern, self._text))
            else:
                words = tuple(phrase.split())
                by_length[len(words)].add(words)
        for wanted in by_length.values():
            for found in re.finditer(_pattern_for(wanted), self._text):
                if tuple(found[1].split()) in wanted:
                    yield found.start() + 1


def _pattern_for(phrases: set[tuple[bytes, ...]]) -> bytes:
    """Has the words that they share, and any word where they differ."""
    places = (set(words) for words in zip(*phrases, strict=True))
    return b" (?=(%s) )" % b" +".join(b"[^ ]++" if len(w) > 1 else w.pop() for w in places)
