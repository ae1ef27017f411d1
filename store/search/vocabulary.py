"""The distinct words of an index, in which a query's word finds its other forms.

Looking for substrings here gives the matches of a trigram index without its size (two to three
times the text) or its three-character minimum.
"""

import re
from functools import cached_property

from store.search.words import stem, stems

_SHORTEST_ROOT = 4


class Vocabulary:
    def __init__(self, lines: str) -> None:
        self._lines = f"\n{lines}\n"

    def __contains__(self, word: str) -> bool:
        return f"\n{word}\n" in self._lines

    def inflections(self, word: str) -> list[str]:
        """The words with the same Porter stem."""
        if not (word.isascii() and word.isalpha() and len(word) > 2):
            return [word] * (word in self)
        root = stem(word)
        # Stemming may change the last letter that it keeps, as in "happy" to "happi".
        near = self.starting(root[: max(2, len(root) - 1)])
        alphabetic = (other for other in near if other.isalpha() and len(other) < len(root) + 9)
        return [other for other, its_root in stems(alphabetic).items() if its_root == root]

    def starting(self, start: str) -> list[str]:
        return re.findall(f"\n({re.escape(start)}.*)", self._lines)

    def containing(self, part: str) -> list[str]:
        found, end = [], 0
        while (at := self._lines.find(part, end)) >= 0:
            end = self._lines.index("\n", at)
            found.append(self._lines[self._lines.rindex("\n", 0, at) + 1 : end])
        return found

    def relatives(self, word: str) -> list[str]:
        """Longer and shorter words of the same root: "scheduler", or "config" and "addr"."""
        if not word.isalpha() or len(word) <= _SHORTEST_ROOT:
            return []
        root = stem(word)
        found = self.starting(root) if len(root) >= _SHORTEST_ROOT else []
        starts = {word[:length] for length in range(_SHORTEST_ROOT, len(word))}
        near = stems(filter(str.isalpha, self.starting(word[:_SHORTEST_ROOT])))
        return found + [other for other, its_root in near.items() if starts & {other, its_root}]

    def corrections(self, word: str) -> list[str]:
        """The nearest words, if `word` could be a slip of the keyboard for them."""
        if not word.isalpha() or len(word) < 4:
            return []
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        allowed = 1 if len(word) < 8 else 2
        near = process.extract(word, self._words, scorer=OSA.distance, score_cutoff=4, limit=40)
        roots = stems([word, *(other for other, _, _ in near)])
        # Comparing stems as well lets "syncronize" reach "synchronizing".
        distances = {
            other: min(distance, OSA.distance(roots[word], roots[other]) + 0.5 + (len(word) < 8))
            for other, distance, _ in near
            if len(word) > 5 or _keeps_letters(word, other)
        }
        least = min(distances.values(), default=allowed + 1)
        return [other for other, d in distances.items() if d == least and d <= allowed]

    @cached_property
    def _words(self) -> list[str]:
        return list(filter(str.isalpha, self._lines.split()))


def _keeps_letters(word: str, other: str) -> bool:
    """A short word is one letter from many real ones, so only swaps and omissions count."""
    return word[0] == other[0] and set(word) <= set(other)
