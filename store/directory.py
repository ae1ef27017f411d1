"""The word directory, by which a search of the whole project chooses the texts to open."""

from collections.abc import Iterable, Sequence
from typing import Protocol

STRETCH_BITS = 20
"""A stretch of a text is known by its payload's id, shifted by this, plus its own number."""


class WordDirectory(Protocol):
    """Which words occur in which stretch of one owner's payloads."""

    def waiting(self) -> list[int]:
        """The payloads that are not entered yet."""

    def enter(self, payload: int, stretches: Iterable[str]) -> None: ...

    def having(self, words: Sequence[str], as_prefixes: bool = False) -> list[int]:
        """The stretches with any of the words, which hold only letters and digits."""

    def vocabulary(self) -> str:
        """Sorted, a word a line. It may have more words than the owner's: never show it."""
