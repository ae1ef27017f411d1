"""The rows of a table that report a failure or a deletion, as sections of an outline."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sandbox.reader.formats.model import Pieces, Rank, Section, Value
from sandbox.reader.formats.rows.profile import Profile
from sandbox.reader.formats.rows.states import Gravity, is_state, judge_of
from sandbox.reader.formats.rows.titles import Titles
from sandbox.reader.formats.rows.values import Row, one_line, spell, words_of

_MESSAGE_WORDS = ("message", "messages", "msg", "error", "title", "text", "reason", "event")
_PARTICULARS = re.compile(r"""\d+|(?<!\w)([`'"]).*?(?:\1(?!\w)|$)""")
_FILE = re.compile(r"(?i)(?:^|\.)(?:file_?(?:name|path)?|(?:location\.)?path)$")
_LINE = re.compile(r"(?i)(?:^|\.)(?:(?:start_?)?line(?:_?(?:no|number|start))?|row)$")
_MOST_KEPT = 2000
_FEW_KINDS, _IN_FULL = 6, 3
_MANY_ROWS = 25
_LONG_TITLE = 70


class _Alarm(NamedTuple):
    place: int
    column: str
    row: Row


class Alarms:
    """One look at every row, or at the sample of a table that is too large for that."""

    def __init__(self, profile: Profile, titles: Titles, *, are_failures: bool = False) -> None:
        """`are_failures` is for a list whose name says so. Its rows' own states come first."""
        self.states: defaultdict[str, Counter[Value]] = defaultdict(Counter)
        self._titles = titles
        self._counts: Counter[Gravity] = Counter()
        self._found: defaultdict[Gravity, list[_Alarm]] = defaultdict(list)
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
                    self._found[gravity].append(_Alarm(place, column, row))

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

    def _kinds(self, gravity: Gravity) -> list[list[_Alarm]]:
        """Rows that say the same, the rarest first. Among few, each that has a name is its own."""
        alarms, kinds = self._found.get(gravity, []), defaultdict(list)
        for alarm in alarms:
            title, said = self._titles.of(alarm.row), self._said(alarm)
            kind = f"{_state(alarm)} {title} {said}"[:300]
            is_blurred = self._titles.is_log or (said and len(alarms) > _MANY_ROWS)
            kinds[_PARTICULARS.sub("", kind) if is_blurred else kind].append(alarm)
        return sorted(kinds.values(), key=len)

    def _line(self, kind: Sequence[_Alarm], whose: Callable[[int], str] | None) -> Pieces:
        alarm = kind[0]
        title, said = self._titles.cited(alarm.row, alarm.column), self._said(alarm)
        if not self._titles.is_log and (
            len(title) > _LONG_TITLE or not self._titles.brief(alarm.row)
        ):
            title = self._name(alarm)
        owner = _location(alarm.row, whose(alarm.place) if whose else "", title)
        is_new = said and said[:40].rstrip("…") not in title
        named = " ".join(dict.fromkeys((_state(alarm), title))).strip()
        return named, f" in {owner}" * bool(owner), f": {said}" * bool(is_new), _times(kind)

    def _name(self, alarm: _Alarm) -> str:
        """A row that lacks what names the others is known by its message, or its values."""
        name = self._titles.brief(alarm.row)
        if name or self._said(alarm):
            return name
        left_out = (alarm.column, *self._titles.columns)
        return self._titles.of({k: v for k, v in alarm.row.items() if k not in left_out})

    def _said(self, alarm: _Alarm) -> str:
        """The first line of the row's message."""
        texts = {
            words[-1]: value
            for name, value in reversed(alarm.row.items())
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


def _state(alarm: _Alarm) -> str:
    value = alarm.row.get(alarm.column, "")
    if isinstance(value, bool):
        return f"{alarm.column}={spell(value)}"
    is_message = " " in str(value) and not is_state(alarm.column)
    return "" if is_message else str(value)


def _times(kind: Sequence[_Alarm]) -> str:
    return f" (×{len(kind)} alike)" if kind[1:] else ""
