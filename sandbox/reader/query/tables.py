"""Loads rows into SQLite, typed so that they compare as they were meant."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress, islice
from operator import itemgetter

from policies.base import utf8
from sandbox.reader.formats.model import NamedTable, Value
from sandbox.reader.formats.rows.values import Row, distinct_names, is_label, plain_number
from sandbox.reader.query import dates

_MOST_COLUMNS = 990
"""SQLite allows 2,000, and each may get a positional name as well."""
_RESERVED_COLUMNS = 700
_EXACT_IN_FLOAT = 2**53
_EXACT_DIGITS = 15
_SAMPLED = 200
_ROWS_A_BATCH = 1_000

_Numbered = tuple[Value, ...]
"""A rowid, and then the values of that row."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class SqlTable:
    """A loaded table. Any row may bring a new column, so rows are staged until all are known."""

    def __init__(self, db: sqlite3.Connection, source: NamedTable, schema: str = "main") -> None:
        self.name = source.name
        self.place = f"{schema}.{quoted(source.name)}"
        self.dates: dict[str, dates.Reader] = {}
        """The columns that compare by time, though their text would not."""
        self.names: list[str] = []
        self.left_out: set[str] = set()
        self._db = db
        self._places: dict[str, int] = {}
        self._types: list[set[type]] = []
        self._reserved = set(source.columns[:_RESERVED_COLUMNS])
        self._width = min(len(source.columns), _MOST_COLUMNS)
        columns = "".join(f", c{place}" for place in range(self._width))
        db.execute(f"CREATE TABLE staged (spare{columns})")
        numbered = enumerate(source.rows(), 1)
        while alike := _by_names(islice(numbered, _ROWS_A_BATCH)):
            for names, rows in alike.items():
                self._stage(names, rows)
        for name in source.columns:
            self._admit(name)
        self._mark_objects()
        self._finish()

    def texts(self, column: str) -> list[str]:
        """Some of its distinct values that are text."""
        return self._texts(self.place, quoted(column), _SAMPLED)

    def has_numbers(self, column: str) -> bool:
        return any(issubclass(kind, int | float) for kind in self._types[self.names.index(column)])

    def is_empty(self, column: str) -> bool:
        query = f"SELECT count(*), count({quoted(column)}) FROM {self.place}"
        rows, filled = self._db.execute(query).fetchone()
        return bool(rows and not filled)

    def _texts(self, table: str, column: str, most: int = -1) -> list[str]:
        query = (
            f"SELECT DISTINCT {column} FROM {table} WHERE typeof({column}) = 'text' LIMIT {most}"
        )
        return [text for (text,) in self._db.execute(query)]

    def _admit(self, name: str) -> bool:
        if name in self._places:
            return True
        self._reserved.discard(name)
        if len(self._places) + len(self._reserved) >= _MOST_COLUMNS:
            self.left_out.add(name)
            return False
        if len(self._places) >= self._width:
            self._db.execute(f"ALTER TABLE staged ADD COLUMN c{len(self._places)}")
        self._places[name] = len(self._places)
        self._types.append(set())
        return True

    def _stage(self, names: Sequence[str], rows: Sequence[_Numbered]) -> None:
        is_admitted = list(map(self._admit, names))
        if not all(is_admitted):
            rows = [tuple(compress(row, [True, *is_admitted])) for row in rows]
        places = [self._places[name] for name in compress(names, is_admitted)]
        try:
            self._insert(places, rows)
        except (OverflowError, UnicodeEncodeError):
            self._insert(places, [tuple(map(_storable, row)) for row in rows])

    def _insert(self, places: Sequence[int], rows: Sequence[_Numbered]) -> None:
        for position, place in enumerate(places, 1):
            self._types[place].update(map(type, map(itemgetter(position), rows)))
        columns = "".join(f", c{place}" for place in places)
        insert = f"INSERT OR REPLACE INTO staged (rowid{columns}) VALUES (?{', ?' * len(places)})"
        self._db.executemany(insert, rows)

    def _mark_objects(self) -> None:
        """An object that is null in some rows has a column, which must not be NULL in the rest."""
        members = defaultdict(list)
        for name, place in self._places.items():
            for dot in re.finditer(r"\.", name):
                members[name[: dot.start()]].append(f"c{place}")
        for name in members.keys() & self._places.keys():
            place = self._places[name]
            if self._types[place] == {type(None)}:
                any_member = f"coalesce({', '.join(members[name][:100])}, NULL) NOTNULL"
                self._db.execute(f"UPDATE staged SET c{place} = '{{…}}' WHERE {any_member}")

    def _finish(self) -> None:
        names = (utf8.well_formed(name).replace("\0", " ") for name in self._places)
        self.names = distinct_names(names) or ["value"]
        self._types = self._types or [set()]
        typed = [f"{quoted(name)} {self._type(i, name)}" for i, name in enumerate(self.names)]
        if (self.name, self.names) == ("lines", ["n", "text"]):
            typed[0] += " PRIMARY KEY"
        staged = ", ".join(f"c{place}" for place in self._places.values()) or "spare"
        self._db.execute(f"CREATE TABLE {self.place} ({', '.join(typed)})")
        self._db.execute(f"INSERT INTO {self.place} SELECT {staged} FROM staged")
        self._db.execute("DROP TABLE staged")

    def _type(self, place: int, name: str) -> str:
        """Only a column whose first few texts are numbers or dates is read any further."""
        is_typed = str in self._types[place] and self.name != "lines"
        first = self._texts("staged", f"c{place}", 5) if is_typed else []
        if any(first) and not is_label(name) and _are_numbers(first):
            self._convert_numbers(place)
        elif dates.are_dates([text for text in first if text]):
            texts = [text for text in self._texts("staged", f"c{place}") if text]
            if not dates.sort_as_text(texts) and (read := dates.reader_for(texts)):
                self.dates[name] = read
                self._db.create_collation(f"time{id(read)}", partial(dates.compare, read))
                return f"TEXT COLLATE time{id(read)}"
        return self._affinity(place)

    def _convert_numbers(self, place: int) -> None:
        """Numbers that were sent as strings, as money and 64-bit ids often are."""
        if _are_numbers(texts := self._texts("staged", f"c{place}")):
            self._db.execute(
                f"UPDATE staged SET c{place} = c{place} + 0"
                f" WHERE typeof(c{place}) = 'text' AND c{place} != ''"
            )
            self._types[place].remove(str)
            self._types[place].add(float if any("." in text for text in texts) else int)

    def _affinity(self, place: int) -> str:
        """A type lets `status = '404'` find 404, but is only given where it changes no value."""
        types = self._types[place] - {type(None)}
        if types <= {str}:
            return "TEXT"
        if types <= {int, bool}:
            return "INTEGER"
        large = f"typeof(c{place}) = 'integer' AND abs(c{place} + 0.0) >= {_EXACT_IN_FLOAT}"
        if str in types or self._db.execute(f"SELECT 1 FROM staged WHERE {large}").fetchone():
            return ""
        return "REAL"


def _by_names(rows: Iterable[tuple[int, Row]]) -> dict[tuple[str, ...], list[_Numbered]]:
    alike = defaultdict(list)
    for rowid, row in rows:
        alike[tuple(row)].append((rowid, *row.values()))
    return alike


def _are_numbers(texts: list[str]) -> bool:
    """Whether each is a number that loses nothing as one. Among 1.9 and 1.10, it would."""
    places, is_padded = set(), False
    for text in filter(None, texts):
        number, (whole, _, decimals) = plain_number(text), text.partition(".")
        if isinstance(number, int) and -(2**63) <= number < 2**63:
            continue
        if number is None or not decimals.isdigit() or len(whole + decimals) > _EXACT_DIGITS:
            return False
        places.add(len(decimals))
        if decimals.endswith("0") and decimals != "0":
            is_padded = True
    return not (is_padded and len(places) > 1)


def _storable(value: Value) -> Value:
    if isinstance(value, str):
        return utf8.well_formed(value)
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**63 else value
