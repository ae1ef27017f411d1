"""Finds the places in a text that the words of a call's arguments point to."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice

# An address or a question has these whatever it is about.
_EMPTY_WORDS = frozenset(
    {"http", "https", "www", "com", "org", "html", "txt", "pdf", "docs", "file", "localhost"}
    | {"the", "and", "for", "how", "what", "with", "does", "from", "that", "are"}
)
_SEARCHED = 2_000_000
_MOST_HITS = 40
"""A word that comes more often is the text's subject, and points nowhere in it."""
_NEAR = 200


def telling_words(hints: Sequence[str], title: str = "") -> list[str]:
    """The words that may point to a part, in lower case. Those of the title name the whole."""
    ignored = _EMPTY_WORDS | set(re.findall(r"\w+", title.lower()))
    words = dict.fromkeys(hint.lower() for hint in hints)
    return [word for word in words if len(word) > 2 and word not in ignored]


def pointed_offsets(text: str, words: Sequence[str]) -> list[int]:
    """Where the words stand, best first: rare ones, and those with others near them."""
    if not words:
        return []
    # This one letter grows in lower case, which would shift the offsets.
    lowered = text[:_SEARCHED].replace("İ", "I").lower()
    hits: list[list[int]] = []
    for word in words:
        escaped = re.escape(word)
        found = re.finditer(rf"{escaped}(?<![a-z0-9]{escaped})(?:e?s)?(?![a-z0-9])", lowered)
        offsets = [each.start() for each in islice(found, _MOST_HITS + 1)]
        if 0 < len(offsets) <= _MOST_HITS:
            hits.append(offsets)

    def score(offset: int) -> float:
        near = (o for o in hits if bisect_left(o, offset - _NEAR) < bisect_left(o, offset + _NEAR))
        return sum(1 + 1 / len(offsets) for offsets in near)

    return sorted((offset for offsets in hits for offset in offsets), key=score, reverse=True)
