"""Lets a column of dates compare by time, while its values stay as they were written."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from itertools import product
from typing import Any

Reader = Callable[[str], datetime | None]

_DAYS = (
    *(mark.join(order) for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y")) for mark in "/.-"),
    *("%d/%m/%y", "%m/%d/%y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d/%b/%Y", "%d-%b-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%a, %d %b %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S", " %H:%M:%S.%f")
_ZONES = ("", " %z", " GMT", " UTC")
_LAYOUTS = (
    *(f"%a %b %d %H:%M:%S %Y{zone}" for zone in _ZONES),
    *map("".join, product(_DAYS, _TIMES, _ZONES)),
)
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATE_LIKE = re.compile(
    rf"(?:[A-Za-z]{{3,9}},? )?(?:{_MONTH}\.? +\d|\d\d?[ /-]{_MONTH}\b"
    r"|\d\d?([/-])\d\d?\1\d\d|\d\d?\.\d\d?\.\d{4}\b|\d{4}([/.-])\d\d?\2\d\d?)|\d+ \w+ ago$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d[\d:.,]*+ ?(.*))?")
_LONGEST = 45


def are_dates(texts: Sequence[str]) -> bool:
    like = sum(len(text) <= _LONGEST and bool(_DATE_LIKE.match(text)) for text in texts)
    return like > len(texts) / 2


def sort_as_text(texts: Iterable[str]) -> bool:
    """ISO dates do, if they are all written alike and in one zone."""
    found = [_ISO.fullmatch(text) for text in texts]
    return all(found) and len({each.groups() for each in found if each and each[1]}) <= 1


def reader_for(texts: Sequence[str]) -> Reader | None:
    """The one way to read them all. None if there is none, or two: 01/02/2024."""
    readers: list[Reader] = [_from_iso, *(partial(_in_layout, layout) for layout in _LAYOUTS)]
    fitting = [read for read in readers if all(map(read, texts[:1]))]
    if fitting[1:]:
        fitting = [read for read in fitting if all(map(read, texts))]
    if not fitting or any(fitting[0](text) != read(text) for read in fitting[1:] for text in texts):
        return None
    return cache(fitting[0]) if all(map(fitting[0], texts[:: len(texts) // 500 + 1])) else None


def compare(read: Reader, one: str, other: str) -> int:
    """A collation. A query's own dates may be ISO; one without a zone means the clock's time."""
    first, second = (read(text) or _from_iso(text) for text in (one, other))
    if not (first and second):
        return _order((bool(first), one), (bool(second), other))
    if not (first.tzinfo and second.tzinfo):
        first, second = first.replace(tzinfo=None), second.replace(tzinfo=None)
    return _order(first, second)


def _order(one: Any, other: Any) -> int:
    if one == other:
        return 0
    return -1 if one < other else 1


def as_iso(readers: Iterable[Reader], text: object) -> str | None:
    """For SQLite's date functions, which take nothing else. In UTC, if it has a zone."""
    moments = (read(str(text)) for read in (*readers, _from_iso))
    if (moment := next(filter(None, moments), None)) and moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(" ") if moment else None


def _from_iso(text: str) -> datetime | None:
    """Also a year or a month alone, as its first day."""
    with suppress(ValueError):
        return datetime.fromisoformat(text + "-01" * {4: 2, 7: 1}.get(len(text), 0))
    return None


def _in_layout(layout: str, text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, layout)
    return None
