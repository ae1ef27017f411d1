"""The distinct words of a text, in which a query's word finds its other forms.

Looking for substrings here gives the matches of a trigram index without its size (two to three
times the text) or its three-character minimum.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property, partial

from sandbox.reader.search.words import stem, stems

_SHORTEST_ROOT = 4


class Vocabulary:
    def __init__(self, words_with: Callable[[str], str]) -> None:
        """`words_with` gives at least the words that have a piece, in which a space is an edge.

        For no piece it gives at least those without digits. They come sorted, a line each, which
        takes a sixth of the memory of a list.
        """
        self._words_with = words_with

    @classmethod
    def of(cls, lines: str) -> "Vocabulary":
        ended = lines and f"{lines}\n"
        return cls(lambda _: ended)

    def __contains__(self, word: str) -> bool:
        lines = self._words_with(f" {word} ")
        return lines.startswith(f"{word}\n", _place(lines, word))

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
        lines = self._words_with(f" {start}")
        return lines[_place(lines, start) : _place(lines, start + "\U0010ffff")].split()

    def containing(self, part: str) -> list[str]:
        return list(_containing(self._words_with(part), part))

    def relatives(self, word: str) -> list[str]:
        """Longer and shorter words of the same root: "scheduler", or "config" and "addr"."""
        if not word.isalpha() or len(word) <= _SHORTEST_ROOT:
            return []
        root = stem(word)
        found = self.starting(root) if len(root) >= _SHORTEST_ROOT else []
        starts = {word[:length] for length in range(_SHORTEST_ROOT, len(word))}
        near = stems(filter(str.isalpha, self.starting(word[:_SHORTEST_ROOT])))
        return found + [other for other, its_root in near.items() if starts & {other, its_root}]

    def splits(self, word: str) -> list[str]:
        """The pairs of words that make it up: "o hare" for "ohare", "time out" for "timeout"."""
        pairs = ((word[:at], word[at:]) for at in range(1, len(word) - 1) if 4 < len(word) < 30)
        return [f"{head} {tail}" for head, tail in pairs if head in self and tail in self]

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
        return list(filter(str.isalpha, self._words_with("").split()))


def _word_at(lines: str, offset: int) -> str:
    return lines[lines.rfind("\n", 0, offset) + 1 : lines.index("\n", offset)]


def _place(lines: str, word: str) -> int:
    """The offset at which `word` stands, or would stand."""
    return bisect_left(range(len(lines)), word, key=partial(_word_at, lines))


def _containing(lines: str, part: str) -> Iterator[str]:
    end = 0
    while (at := lines.find(part, end)) >= 0:
        end = lines.index("\n", at)
        yield _word_at(lines, at)


def _keeps_letters(word: str, other: str) -> bool:
    """A short word is one letter from many real ones, so only swaps and omissions count."""
    return word[0] == other[0] and set(word) <= set(other)
