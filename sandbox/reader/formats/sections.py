"""The kinds of section that many outlines have: quotes, tallies, and one line for many alike."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from policies.base.utf8 import clip
from sandbox.reader.formats.model import Pieces, Rank, Section

_PUNCTUATION = str.maketrans(":=\"',;()[]|", " " * 11, "-")
_FEW_VALUES = 3
_CODE = re.compile(r"(?:[\w.]{1,20}[=:]|[\[(])?-?\d{1,5}[\]),;.]?")
LONGEST_QUOTE = 4000
"""More than a digest shows of one line, and little enough that a huge line costs nothing."""

_Text = TypeVar("_Text", bound=str | Pieces)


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


def tally_families(names: Sequence[str]) -> Section:
    """Names such as `net.ipv4.tcp_mem` and `node_cpu_seconds`, counted by how they begin."""
    heads = (re.match(r"([^\W_]++[._])([^\W_]++[._])?\S*+(?: ?=|$)", name) for name in names)
    parts = [head.groups("") for head in heads if head]
    if len(parts) < max(40, 0.8 * len(names)):
        parts = []
    firsts = Counter(first for first, _ in parts)
    large = {first for first, count in firsts.items() if count > len(parts) / 3}
    families = (f"{first}{second}*" if first in large else f"{first}*" for first, second in parts)
    return tally("Families", Counter(families), Rank.DETAIL)


def common_folder(paths: Sequence[str]) -> str:
    """The folder that all the paths lie in, with its closing slash."""
    low, high = min(paths, default=""), max(paths, default="")
    shared = low[: next((i for i, char in enumerate(low) if char != high[i]), None)]
    return shared[: max(shared.rfind("/"), shared.rfind("\\")) + 1]


def hinted_first(items: Sequence[_Text], hints: Sequence[str]) -> list[_Text]:
    """Moves to the front the few items that mention a word of the call's arguments."""
    words = {hint.lower() for hint in hints[:20] if len(hint) > 3}
    lowered = [str(item).lower() for item in items] if words else []
    chosen: set[int] = set()
    for word in words:
        hits = [index for index, item in enumerate(lowered) if word in item]
        if len(hits) <= 3:
            chosen.update(hits)
    rest = (item for index, item in enumerate(items) if index not in chosen)
    return [*(items[index] for index in sorted(chosen)), *rest]
