"""What a person would look at first in a table: how its values divide, and what stands out."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from store.documents import Section, Value
from store.excerpts import clip, size
from store.formats._data.profile import Column, Profile
from store.formats._data.titles import Titles
from store.formats._data.values import spell, words_of

_FEW_VALUES = 12
_FEW_ROWS = 25
_STATE_WORDS = frozenset(
    {"state", "status", "level", "severity", "phase", "conclusion", "result", "outcome", "kind"}
    | {"levelname", "health"}
)
_CLASS_WORDS = frozenset(
    {"type", "category", "reason", "priority", "login", "author", "user", "service", "namespace"}
    | {"group", "role", "method", "region", "country", "owner", "assignee", "license"}
)
_MESSAGE_WORDS = frozenset({"message", "msg", "error", "reason", "event"})
_GRAVE = re.compile(r"(?i)fatal|panic|crit|emerg")
_TROUBLE = re.compile(r"(?i)fatal|panic|crit|emerg|err|fail|crash|backoff|unhealthy|killed")


def within(items: Iterable[str], budget: int) -> list[str]:
    """The first items that fit, and one at least."""
    kept: list[str] = []
    for item in items:
        budget -= size(item) + 2
        if budget < 0 and kept:
            break
        kept.append(item)
    return kept


def describe(profile: Profile, titles: Titles, hints: Sequence[str]) -> Iterator[Section]:
    asked = {word for hint in hints for word in words_of(hint)}
    columns = list(profile.columns.values())
    basis = f" in a sample of {len(profile.rows):,}" if profile.is_sample else ""
    if counts := within(map(_distribution, _categories(columns, titles, asked)), 380):
        yield Section(f"counts{basis}", counts, share=3)
    if ranges := within(map(_range, _measures(columns, titles, asked)), 130):
        yield Section(f"ranges{basis}", ranges, inline=True)
    if failing := _failing(profile, titles):
        yield Section(f"failing{basis}", within(failing, 300), total=len(failing), share=2)
    if titles.columns:
        is_short = profile.count <= _FEW_ROWS
        names = map(titles.of, profile.rows if is_short else profile.rows[:3])
        label = "first" if not is_short else "titles"
        shown = within(names, 450 if is_short else 130)
        yield Section(label, shown, inline=True, total=profile.count if is_short else None)


def _interest(column: Column, asked: set[str]) -> float:
    """How much its name promises."""
    words = words_of(column.name)[-2:]
    own = words[-1:] if words[-1:] not in (["name"], ["code"], ["text"]) else words
    named = 3 if _STATE_WORDS.intersection(own) else 2 if _CLASS_WORDS.intersection(own) else 1
    return (named + 3 * bool(asked.intersection(column.words))) * column.coverage * 0.8**column.depth


def _categories(columns: Sequence[Column], titles: Titles, asked: set[str]) -> Iterator[Column]:
    """The columns that best divide the rows, leaving out any that divides them as another does."""

    def merit(column: Column) -> float:
        interest, distinct = _interest(column, asked), len(column.counts)
        if column.shape in ("url", "opaque", "time", "decimal") or column.length > 60:
            return 0
        if distinct == 1:
            return interest / 4 if interest > 2 else 0
        if column.variety > 0.6 or (column.name in titles.columns and distinct > _FEW_VALUES):
            return 0
        plain = 0.4 if column.shape in ("integer", "boolean", "json") and interest <= 1 else 1
        return interest * plain * (1 if distinct <= _FEW_VALUES else 0.7)

    seen = set()
    for column in sorted(columns, key=merit, reverse=True)[:12]:
        split = tuple(sorted(column.counts.values()))
        if merit(column) >= 0.45 and split not in seen:
            seen.add(split)
            yield column


def _distribution(column: Column) -> str:
    distinct = len(column.counts)
    common = column.counts.most_common(_FEW_VALUES if distinct <= _FEW_VALUES else 3)
    pairs = (f"{_brief(value)} ×{count}" for value, count in common)
    shown = within(pairs, 170 if distinct <= _FEW_VALUES else 100)
    more = f", +{distinct - len(shown):,} more" if distinct > len(shown) else ""
    return f"{column.name}: {', '.join(shown)}{more}"


def _brief(value: Value, length: int = 40) -> str:
    first, cut, _ = spell(value).partition("\n")
    return clip(first + "…" * bool(cut), length)


def _measures(columns: Sequence[Column], titles: Titles, asked: set[str]) -> list[Column]:
    """The first column of times, then those of quantities."""
    varied = [c for c in columns if len(c.counts) > 2 and c.coverage >= 0.5]
    varied.sort(key=lambda column: -_interest(column, asked))
    times = [column for column in varied if column.shape == "time"]
    numbers = [
        column
        for column in varied
        if column.shape in ("integer", "decimal")
        and column.name not in titles.columns
        and {"id", "code", "status"}.isdisjoint(column.words)
    ]
    return times[:1] + numbers[:3]


def _range(column: Column) -> str:
    if column.shape == "time":
        times = sorted(value for value in column.counts if isinstance(value, str) and value < ":")
        return f"{column.name} {_brief(times[0])} to {_brief(times[-1])}"
    numbers = [v for v in column.counts if isinstance(v, int | float) and abs(v) < math.inf]
    return f"{column.name} {min(numbers, default='NaN')} to {max(numbers, default='NaN')}"


def _failing(profile: Profile, titles: Titles) -> list[str]:
    """Rows whose state is a failure, the gravest and rarest first, one for each message."""
    columns = profile.columns.values()
    message = next((c.name for c in columns if _MESSAGE_WORDS.intersection(c.words[-1:])), "")
    for column in columns:
        if not _STATE_WORDS.intersection(column.words[-1:]) or column.length > 40:
            continue
        bad = {v: n for v, n in column.counts.items() if isinstance(v, str) and _TROUBLE.search(v)}
        if not 0 < sum(bad.values()) <= len(profile.rows) / 2:
            continue
        kinds: dict[str, list[str]] = {}
        for row in profile.rows:
            if (state := row.get(column.name)) in bad:
                said = "" if message in titles.columns else _brief(row.get(message) or "", 100)
                line = f"{state} {titles.of(row)} {said}".rstrip()
                kinds.setdefault(re.sub(r"\d+", "", line) if message else line, []).append(line)
        ranked = sorted(kinds.values(), key=lambda same: (not _GRAVE.match(same[0]), len(same)))
        return [same[0] + (f" (×{len(same)} alike)" if same[1:] else "") for same in ranked]
    return []
