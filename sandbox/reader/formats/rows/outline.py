"""What a person would look at first in a table: how its values divide, and what stands out."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from sandbox.reader.formats.model import Pieces, Rank, Section, Value
from sandbox.reader.formats.rows.alarms import Alarms
from sandbox.reader.formats.rows.profile import Column, Profile
from sandbox.reader.formats.rows.states import STATE_WORDS, is_state, own_words
from sandbox.reader.formats.rows.titles import Titles
from sandbox.reader.formats.rows.values import is_label, one_line, words_of

_FEW_VALUES = 12
_FEW_ROWS = 25
_AMOUNT = re.compile(r"-?\d{1,15}\.(\d+)")
_CLASS_WORDS = frozenset(
    {"type", "category", "reason", "priority", "login", "author", "user", "service", "namespace"}
    | {"group", "role", "method", "region", "country", "owner", "assignee", "license"}
)
_COUNT_WORDS = frozenset(
    {"count", "num", "errors", "warnings", "failures", "tests", "passed", "failed", "skipped"}
    | {"additions", "deletions", "insertions"}
)


def describe(
    profile: Profile, titles: Titles, hints: Sequence[str], *, is_keyed: bool
) -> Iterator[Section]:
    """`is_keyed` says that the rows' names are the table of contents, as a map's keys are."""
    asked = {word for hint in hints for word in words_of(hint)}
    columns = list(profile.columns.values())
    basis = f" in a sample of {len(profile.rows):,}" if profile.is_sample else ""
    categories = list(_categories(columns, titles, asked))
    yield Section(f"Counts{basis}", (_divided(c, profile) for c in categories), Rank.DETAIL)
    measures = _measures([c for c in columns if c not in categories], titles, asked)
    yield Section(f"Ranges{basis}", map(_range, measures), Rank.CONTEXT, inline=True)
    yield Section("Sums", () if profile.is_sample else _sums(columns), Rank.CONTEXT, inline=True)
    yield from Alarms(profile, titles).sections()
    names = map(titles.of, profile.rows if titles.columns else ())
    if not profile.is_sample and (is_keyed or profile.count <= _FEW_ROWS):
        yield Section("Titles", names, Rank.DETAIL, inline=True, total=profile.count)
    else:
        yield Section("Some" if profile.is_sample else "First", names, Rank.ASIDE, inline=True)


def _interest(column: Column, asked: set[str]) -> float:
    """How much its name promises."""
    own = own_words(column.name)
    named = 3 if STATE_WORDS.intersection(own) else 2 if _CLASS_WORDS.intersection(own) else 1
    is_asked = not asked.isdisjoint(column.words)
    return (named + 3 * is_asked) * column.coverage * 0.8**column.depth


def _categories(columns: Sequence[Column], titles: Titles, asked: set[str]) -> Iterator[Column]:
    """The columns that best divide the rows, leaving out any that divides them as another does."""

    def merit(column: Column) -> float:
        interest, distinct = _interest(column, asked), len(column.counts)
        if column.shape in ("url", "opaque", "time", "decimal") or column.length > 60:
            return 0
        if distinct == 1:
            return interest / 4 if interest > 2 else 0
        is_name = column.name in titles.columns and column.name != "kind"
        if column.variety > (0.1 if is_name else 0.6):
            return 0
        plain = (
            0.4 if column.shape in ("integer", "boolean", "json", "code") and interest <= 1 else 1
        )
        return interest * plain * (1 if distinct <= _FEW_VALUES else 0.7)

    seen = set()
    for column in sorted(columns, key=merit, reverse=True):
        is_constant_state = len(column.counts) == 1 and is_state(column.name)
        split = column.name if is_constant_state else tuple(sorted(column.counts.values()))
        if merit(column) >= 0.45 and split not in seen:
            seen.add(split)
            yield column


def _divided(column: Column, profile: Profile) -> Section:
    blank = Counter[Value]({None: len(profile.rows) - len(column.values)})
    is_telling = len(column.counts) <= _FEW_VALUES or is_state(column.name)
    section = distribution(column.name, column.counts + blank)
    return section if is_telling else section._replace(rank=Rank.ASIDE)


def distribution(name: str, counts: Counter[Value]) -> Section:
    """Says how many rows have a value, unless all do."""
    known = [(value, count) for value, count in counts.most_common() if value not in (None, "")]
    filled, rows = sum(count for _, count in known), counts.total()
    label = name if filled == rows else f"{name} (in {filled:,} of {rows:,})"
    pairs = ((one_line(value), f" ×{count}") for value, count in known)
    return Section(label, pairs, Rank.CONTEXT, inline=True, total=len(known))


def _sums(columns: Sequence[Column]) -> Iterator[Pieces]:
    """Of the columns that count something."""
    for column in sorted(columns, key=lambda column: (column.depth, len(column.words))):
        is_count = _COUNT_WORDS.intersection(column.words[:1] + column.words[-1:])
        numbers = [value for value in column.values if type(value) is int]
        if (
            is_count
            and column.depth < 2
            and len(numbers) == len(column.values) > 1
            and any(numbers)
        ):
            yield column.name, f" {sum(numbers)}"


def _measures(columns: Sequence[Column], titles: Titles, asked: set[str]) -> list[Column]:
    """The first column of times, then those of quantities."""
    varied = [c for c in columns if len(c.counts) > 2 and c.coverage >= 0.5]
    varied.sort(key=lambda column: -_interest(column, asked))
    times = [column for column in varied if column.shape == "time"]
    numbers = [
        column
        for column in varied
        if (column.shape in ("integer", "decimal") or _amounts(column))
        and column.name not in titles.columns
        and {"id", "code", "status"}.isdisjoint(column.words)
    ]
    return times[:1] + numbers


def _amounts(column: Column) -> list[str]:
    """Its values, if they are numbers sent as strings with as many decimals each, as money is."""
    found = [_AMOUNT.fullmatch(str(value)) for value in column.counts]
    places = {len(each[1]) if each else 0 for each in found}
    is_amount = column.shape == "code" and len(places) == 1 and not is_label(column.name)
    return [each[0] for each in found if each] if is_amount else []


def _moment(time: str) -> str:
    """Sorts by time, across zones."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(time)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
    return time


def _range(column: Column) -> Pieces:
    if amounts := _amounts(column):
        return column.name, f" {min(amounts, key=float)} to {max(amounts, key=float)}"
    if column.shape == "time":
        times = sorted(value for value in column.counts if isinstance(value, str) and value < ":")
        times.sort(key=_moment)
        return column.name, " ", one_line(times[0]), " to ", one_line(times[-1])
    numbers = [v for v in column.counts if isinstance(v, int | float) and abs(v) < math.inf]
    low, high = min(numbers, default="NaN"), max(numbers, default="NaN")
    span = column.name, f" {low} to {high}"
    texts = [value for value in column.values if isinstance(value, str)]
    return (*span, f" and {len(texts):,} like ", one_line(texts[0])) if texts else span
