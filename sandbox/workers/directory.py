"""Which payloads hold a query's words, so that a search of the project opens only a few."""

import math
from collections import Counter
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from heapq import nlargest
from itertools import accumulate, chain, islice, repeat
from operator import and_, rshift

from policies.base import utf8
from sandbox.reader.search.terms import terms_of
from sandbox.reader.search.words import UNSPACED, Vocabulary, stem, words_of
from store.api import Store
from store.directory import STRETCH_BITS
from store.errors import UnknownSource
from store.sources import MAX_BYTES, Source

_MOST_FORMS = 200
_COMPETING = 1_000
_SEARCHED_COUNT, _SEARCHED_BYTES = 24, 12_000_000


class Directory:
    """Keeps the store's word directory up to date, and chooses sources by it."""

    def __init__(self, store: Store, list_words: Callable[[bytes], list[str] | None]) -> None:
        """`list_words` gives the words of each stretch of a text, or None if it cannot."""
        self._sources, self._words, self._list_words = store.sources, store.directory, list_words

    def catch_up(self, max_bytes: int = MAX_BYTES) -> list[Source]:
        """Enter the payloads, up to this size each, that any process saved since the last time.

        Returns those whose words could not be listed. They are tried again next time.
        """
        waiting = {s.payload: s for s in self._sources.with_payloads(self._words.waiting())}
        failed = []
        for source in waiting.values():
            if source.size > max_bytes:
                continue
            with suppress(UnknownSource):  # It was purged meanwhile.
                if (words := self._list_words(self._sources.load_bytes(source))) is None:
                    failed.append(source)
                else:
                    self._words.enter(source.payload, words)
        return failed

    def likeliest(
        self, sources: Sequence[Source] | None, queries: Sequence[str]
    ) -> tuple[list[Source], str]:
        """All the sources if they are few, else the likeliest, with a note that says so."""
        if sources is not None and len(sources) <= _SEARCHED_COUNT:
            return list(sources), ""
        unlisted = [source.handle for source in self.catch_up()]
        newest = {source.payload: source for source in reversed(sources or [])}
        places: dict[int, int] = {}
        holding: set[int] = set()
        for query in queries:
            best, others = self._payloads_for(query, newest if sources else None)
            holding |= others
            for place, payload in enumerate(best):
                places[payload] = min(place, places.get(payload, place))
        chosen: list[Source] = []
        for payload in sorted(places, key=places.__getitem__)[:_SEARCHED_COUNT]:
            if sum(source.size for source in chosen) < _SEARCHED_BYTES:
                known = [newest[payload]] if sources else None
                chosen += known or self._sources.with_payloads([payload], 1)
        notes = []
        if len(chosen) < len(holding):
            share = f"{len(chosen)} of {len(holding):,}"
            notes.append(f"Counts cover the likeliest {share} sources with such words.")
        if unlisted:
            handles = utf8.clip(", ".join(unlisted), 140)
            notes.append(f"These could not be indexed, so search each as source: {handles}.")
        return chosen, " ".join(notes)

    def _payloads_for(self, query: str, among: Container[int] | None) -> tuple[list[int], set[int]]:
        """The payloads with most of the query's words close together, and all with any of them."""
        words = dict.fromkeys(word for term in terms_of(query) for word in words_of(term))
        found = [sorted(self._stretches(word)) for word in words]
        if among is not None:
            found = [[s for s in stretches if s >> STRETCH_BITS in among] for stretches in found]
        if not (found := sorted(filter(None, found), key=len)):
            return [], set()
        sets = [set(stretches) for stretches in found]
        # A common word is nearly everywhere, so only the newest stretches of each kind compete.
        together = [sorted(both) for both in islice(accumulate(sets, and_), 1, None)]
        scores = dict.fromkeys(chain(*(kind[-_COMPETING:] for kind in (*found, *together))), 0.0)
        for stretches in sets:
            rarity = math.log(2 + len(found[-1]) / len(stretches))
            for stretch in stretches.intersection(scores):
                scores[stretch] += rarity
        best = {s >> STRETCH_BITS: scores[s] for s in sorted(scores, key=scores.__getitem__)}
        spread = Counter(map(rshift, set.union(*sets), repeat(STRETCH_BITS)))
        ranked = nlargest(
            _SEARCHED_COUNT, zip(best.values(), map(spread.get, best), best, strict=True)
        )
        return [payload for _, _, payload in ranked], set(spread)

    def _stretches(self, word: str) -> list[int]:
        root = stem(word)
        is_long = len(root) >= 4
        start = (root if word.startswith(root) else root[:-1]) if is_long else word
        if not UNSPACED.match(word) and (found := self._words.having([start], is_long)):
            return found
        # Reading the whole vocabulary is slow in a large store, so it is the second try.
        vocabulary = Vocabulary.of(self._words.vocabulary())
        forms = vocabulary.containing(word) or vocabulary.corrections(word)
        if not forms and UNSPACED.match(word):
            pairs = (word[at : at + 2] for at in range(len(word) - 1))
            forms = [run for pair in pairs for run in vocabulary.containing(pair)]
        batches = (forms[at : at + _MOST_FORMS] for at in range(0, len(forms), _MOST_FORMS))
        return list({stretch for batch in batches for stretch in self._words.having(batch)})
