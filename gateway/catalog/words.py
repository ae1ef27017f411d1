"""Splits names and prose into comparable words."""

import re

from sandbox.reader.search.words import STOP_WORDS, UNSPACED, stem

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\x00-\x7f]+")
# Brand names that would otherwise split at their inner capital.
_BRAND = re.compile(r"\b(Git(Hub|Lab)|(Java|Type)Script|(Postgre|My|No)SQL|MongoDB|YouTube)\b")


def stems(text: str) -> list[str]:
    """The stems of the words that carry meaning, with camelCase and snake_case taken apart."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]


def words(text: str) -> list[str]:
    """Every word in lower case. Scripts written without spaces give overlapping pairs."""
    found: list[str] = []
    for word in _WORD.findall(_BRAND.sub(lambda brand: brand[0].lower(), text)):
        if not word.isascii() and len(word) > 2 and UNSPACED.match(word):
            found += (word[start : start + 2] for start in range(len(word) - 1))
        else:
            found.append(word.lower())
    return found
