"""The kinds of section that many outlines have: quotes, tallies, and one line for many alike."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from policies.base.utf8 import clip
from sandbox.reader.formats.model import Pieces, Rank, Section

_PUNCTUATION = str.maketrans(":=\"',;()[]|", " " * 11, "-")
_FEW_VALUES = 3
_CODE = re.compile(r"(?:[\w.]{1,20}[=:]|[\[(])?-?\d{1,5}[\]),;.]?")
LONGEST_QUOTE = 4000
"""More than a digest shows of one line, and little enough that a huge line costs nothing."""


def quote(text: str, limit: int = LONGEST_QUOTE) -> str:
    """The first line of the text. Only a record's title has a `limit` of its own."""
    return clip(text[: 4 * limit + 200].strip().partition("\n")[0].rstrip(), limit)


def quotes(label: str, lines: Iterable[str], rank: Rank = Rank.DETAIL) -> Section:
    """A section of the first line of each text."""
    return Section(label, [*map(quote, lines)], rank)


def tally(label: str, counts: Counter[Any], rank: Rank = Rank.CONTEXT) -> Section:
    """The commonest values, each with its count."""
    known = [(value, count) for value, count in counts.most_common() if value not in (None, "")]
    items = ((quote(str(value)), f" {count}") for value, count in known)
    return Section(label, items, rank, inline=True, total=len(known))


def tally_whole(label: str, counts: Counter[Any]) -> Section:
    """Like `tally`, but says so where some records have no value."""
    note = f" ({counts[None]:,} of {counts.total():,} have none)" if counts[None] else ""
    return tally(label + note, counts)


def leading_words(message: str) -> list[str]:
    """Its first words, less numbers, ids and paths: what messages of one kind have in common."""
    return [*filter(str.isalpha, message[:200].translate(_PUNCTUATION).split())][:6]


def summarise_similar(messages: Sequence[str], *shown: str) -> Pieces:
    """One message for many, saying so if they differ, and how if in a code of few values."""
    if len(set(messages)) == 1:
        return f"{len(messages)}× ", *shown
    rows = [message[:400].split() for message in messages]
    ways = ""
    for place, column in enumerate(zip(*rows, strict=False)):
        values = Counter(column)
        has_a_rule = max(values.values()) > 0.8 * len(messages)
        most = 3 * _FEW_VALUES if has_a_rule else _FEW_VALUES
        is_few = 1 < len(values) <= min(most, len(messages) / 4)
        if is_few and all(map(_CODE.fullmatch, values)):
            counts = ", ".join(f"{code.strip(',;[]()')} ×{n}" for code, n in values.most_common())
            name = rows[0][place - 1] if place else ""
            ways = f" [{clip(name, 20)} {counts}]" if name.isalpha() else f" [{counts}]"
    return f"{len(messages)}× like ", *shown, ways


def common_folder(paths: Sequence[str]) -> str:
    """The folder that all the paths lie in, with its closing slash."""
    low, high = min(paths, default=""), max(paths, default="")
    shared = low[: next((i for i, char in enumerate(low) if char != high[i]), None)]
    return shared[: max(shared.rfind("/"), shared.rfind("\\")) + 1]
