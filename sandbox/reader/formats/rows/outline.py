"""The outline of a table and of the lists beside it: how values divide, and which rows failed."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from sandbox.reader.formats.model import Pieces, Rank, Section, Value
from sandbox.reader.formats.rows.lists import Listing, Lists
from sandbox.reader.formats.rows.profile import Column, Profile
from sandbox.reader.formats.rows.states import (
    METADATA_WORDS,
    STATE_WORDS,
    Gravity,
    is_state,
    judge_of,
    own_words,
)
from sandbox.reader.formats.rows.titles import Titles
from sandbox.reader.formats.rows.values import Row, is_label, one_line, spell, words_of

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

_MOST_READ, _MOST_FAILING, _FEW_STATES = 40, 3, 12
_FAILURE_LISTS = frozenset(
    {"errors", "error", "failures", "failure", "failed", "violations", "vulns", "vulnerabilities"}
)

_MESSAGE_WORDS = ("message", "messages", "msg", "error", "title", "text", "reason", "event")
_PARTICULARS = re.compile(r"""\d+|(?<!\w)([`'"]).*?(?:\1(?!\w)|$)""")
_FILE = re.compile(r"(?i)(?:^|\.)(?:file_?(?:name|path)?|(?:location\.)?path)$")
_LINE = re.compile(r"(?i)(?:^|\.)(?:(?:start_?)?line(?:_?(?:no|number|start))?|row)$")
_MOST_KEPT = 2000
_FEW_KINDS, _IN_FULL = 6, 3
_MANY_ROWS = 25
_LONG_TITLE = 70


def describe(
    profile: Profile, titles: Titles, hints: Sequence[str], *, is_keyed: bool
) -> Iterator[Section]:
    """A table's counts, ranges, failures and names. `is_keyed` rows are all listed by name."""
    asked = {word for hint in hints for word in words_of(hint)}
    columns = list(profile.columns.values())
    basis = f" in a sample of {len(profile.rows):,}" if profile.is_sample else ""
    categories = list(_categories(columns, titles, asked))
    yield Section(f"Counts{basis}", (_divided(c, profile) for c in categories), Rank.DETAIL)
    measures = _measures([c for c in columns if c not in categories], titles, asked)
    yield Section(f"Ranges{basis}", map(_range, measures), Rank.CONTEXT, inline=True)
    yield Section("Sums", () if profile.is_sample else _sums(columns), Rank.CONTEXT, inline=True)
    yield from _FailingRows(profile, titles).sections()
    names = map(titles.of, profile.rows if titles.columns else ())
    if not profile.is_sample and (is_keyed or profile.count <= _FEW_ROWS):
        yield Section("Titles", names, Rank.DETAIL, inline=True, total=profile.count)
    else:
        yield Section("Some" if profile.is_sample else "First", names, Rank.ASIDE, inline=True)


def _interest(column: Column, asked: set[str]) -> float:
    """How much its name promises."""
    own = own_words(column.name)
    named = 3 if STATE_WORDS.intersection(own) else 2 if _CLASS_WORDS.intersection(own) else 1
    if not asked.isdisjoint(column.words):
        named += 3
    return named * column.coverage * 0.8**column.depth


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
    section = _distribution(column.name, column.counts + blank)
    return section if is_telling else section._replace(rank=Rank.ASIDE)


def _distribution(name: str, counts: Counter[Value]) -> Section:
    """A column's values with their counts, and how many rows have one unless all do."""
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


def describe_lists(lists: Lists) -> Iterator[Section]:
    """The failing rows and the states of the lists beside `t`."""
    filled = [listing for listing in lists.others if listing.size]
    telling = [each for each in filled if _tells_of_events(each)][:_MOST_READ]
    read = {
        listing: _FailingRows(listing.profile, listing.titles, are_failures=_are_failures(listing))
        for listing in telling
    }
    failing = sorted(read, key=lambda listing: -read[listing].gravest)[:_MOST_FAILING]
    for listing in failing:
        yield from read[listing].sections(listing.name, partial(_owner, listing))
    states = [
        _distribution(f"{listing.name}.{name}{failing_rows.basis}", counts)
        for listing, failing_rows in read.items()
        for name, counts in failing_rows.states.items()
        if _is_telling(counts) and "count" not in listing.profile.names
    ]
    yield Section("Counts in other tables", states, Rank.DETAIL)


def _tells_of_events(listing: Listing) -> bool:
    """Whether the list holds findings, and not a report's own rules or settings."""
    is_metadata = any(METADATA_WORDS.intersection(words_of(key)[-1:]) for key in listing.keys)
    return _are_failures(listing) or (listing.has_objects and not is_metadata)


def _is_telling(counts: Counter[Value]) -> bool:
    known = counts.keys() - {None, "", "{}", "[]", "[{}]"}
    is_common = sum(counts[value] for value in known) > counts.total() / 5
    return is_common and len(known) <= _FEW_STATES and (len(known) > 1 or counts.total() > 1)


def _are_failures(listing: Listing) -> bool:
    return " ".join(words_of(listing.keys[-1])) in _FAILURE_LISTS


def _owner(listing: Listing, index: int) -> str:
    """The title of the nearest row around this one that has a name."""
    while holder := listing.holder:
        index = listing.parents[index] - 1
        if holder.titles.columns:
            return holder.titles.brief(holder.row(index))
        listing = holder
    return ""


class _FailingRow(NamedTuple):
    place: int
    column: str
    row: Row


class _FailingRows:
    """One look at every row, or at the sample of a table that is too large for that."""

    def __init__(self, profile: Profile, titles: Titles, *, are_failures: bool = False) -> None:
        """`are_failures` is for a list whose name says so. Its rows' own states come first."""
        self.states: defaultdict[str, Counter[Value]] = defaultdict(Counter)
        self._titles = titles
        self._counts: Counter[Gravity] = Counter()
        self._found: defaultdict[Gravity, list[_FailingRow]] = defaultdict(list)
        self.basis = "" if profile.can_read_all else f" in a sample of {len(profile.rows):,}"
        judges = [(name, judge) for name in profile.names if (judge := judge_of(name))]
        judges.sort(key=lambda pair: not is_state(pair[0]))
        counted = [name for name, _ in judges if is_state(name)]
        usual = Gravity.FAILURE if are_failures and not counted else Gravity.NONE
        for place, row in profile.every_row() if judges or usual else ():
            if row.get("count") == 0:  # A tally lists the states that nothing is in, too.
                continue
            gravity, column = usual, ""
            for name, judge in judges:
                if (value := row.get(name)) is not None and (found := judge(value)) > gravity:
                    gravity, column = found, name
            for name in counted:
                self.states[name][row.get(name)] += 1
            if gravity:
                self._counts[gravity] += 1
                if self._counts[gravity] <= _MOST_KEPT:
                    self._found[gravity].append(_FailingRow(place, column, row))

    @property
    def gravest(self) -> Gravity:
        return max(self._found, default=Gravity.NONE)

    def sections(
        self, table: str = "", whose: Callable[[int], str] | None = None
    ) -> Iterator[Section]:
        """`whose` names what the row at an index belongs to."""
        where = (f" in {table}" if table else "") + self.basis
        failures = (Gravity.GRAVE, Gravity.FAILURE, Gravity.HIGH)
        for label, gravities in (("Failing", failures), ("Deletions", (Gravity.DELETION,))):
            kinds = [kind for gravity in gravities for kind in self._kinds(gravity)]
            count = sum(self._counts[gravity] for gravity in gravities)
            whole = len(kinds) if len(kinds) <= _FEW_KINDS else _IN_FULL
            lines = [self._line(kind, whose) for kind in kinds[:whole]]
            yield Section(f"{label}{where} ({count})", lines, Rank.MAIN)
            names = (
                (self._name(kind[0]) or self._said(kind[0]), _times(kind)) for kind in kinds[whole:]
            )
            yield Section("And", names, Rank.DETAIL, inline=True, total=len(kinds) - whole)

    def _kinds(self, gravity: Gravity) -> list[list[_FailingRow]]:
        """Rows that say the same, the rarest first. Among few, each that has a name is its own."""
        found_rows, kinds = self._found.get(gravity, []), defaultdict(list)
        for failure in found_rows:
            title, said = self._titles.of(failure.row), self._said(failure)
            kind = f"{_state(failure)} {title} {said}"[:300]
            is_blurred = self._titles.is_log or (said and len(found_rows) > _MANY_ROWS)
            kinds[_PARTICULARS.sub("", kind) if is_blurred else kind].append(failure)
        return sorted(kinds.values(), key=len)

    def _line(self, kind: Sequence[_FailingRow], whose: Callable[[int], str] | None) -> Pieces:
        failure = kind[0]
        title, said = self._titles.cited(failure.row, failure.column), self._said(failure)
        if not self._titles.is_log and (
            len(title) > _LONG_TITLE or not self._titles.brief(failure.row)
        ):
            title = self._name(failure)
        owner = _location(failure.row, whose(failure.place) if whose else "", title)
        is_new = said and said[:40].rstrip("…") not in title
        named = " ".join(dict.fromkeys((_state(failure), title))).strip()
        return named, f" in {owner}" if owner else "", f": {said}" if is_new else "", _times(kind)

    def _name(self, failure: _FailingRow) -> str:
        """A row that lacks what names the others is known by its message, or its values."""
        name = self._titles.brief(failure.row)
        if name or self._said(failure):
            return name
        left_out = (failure.column, *self._titles.columns)
        return self._titles.of({k: v for k, v in failure.row.items() if k not in left_out})

    def _said(self, failure: _FailingRow) -> str:
        """The first line of the row's message."""
        texts = {
            words[-1]: value
            for name, value in reversed(failure.row.items())
            if isinstance(value, str) and " " in value and (words := words_of(name))
        }
        said = next((texts[word] for word in _MESSAGE_WORDS if word in texts), "")
        if said.startswith(("[{", '["')):
            said = _first_text(said)
        return one_line(said.strip()[:400])


def _location(row: Row, owner: str, title: str) -> str:
    """The file and line of a finding, or else what it belongs to."""
    files = (cell for name, cell in row.items() if _FILE.search(name) and isinstance(cell, str))
    lines = (
        cell
        for name, cell in row.items()
        if _LINE.search(name) and type(cell) is int and "end" not in name.lower()
    )
    line = next(lines, None)
    if line is None:
        return owner
    file = next((file for file in files if file not in title), owner)
    return f"{file}:{line}" if file else ""


def _first_text(cell: str) -> str:
    try:
        first = json.loads(cell)[0]
    except ValueError:
        return cell
    return first if isinstance(first, str) else ""


def _state(failure: _FailingRow) -> str:
    value = failure.row.get(failure.column, "")
    if isinstance(value, bool):
        return f"{failure.column}={spell(value)}"
    is_message = " " in str(value) and not is_state(failure.column)
    return "" if is_message else str(value)


def _times(kind: Sequence[_FailingRow]) -> str:
    return f" (×{len(kind)} alike)" if kind[1:] else ""
