"""Names a row as a person would cite it: its short key, then what it is called."""

from collections.abc import Callable

from store.excerpts import clip, size
from store.formats._data.profile import Column, Profile
from store.formats._data.values import Row, spell

_LONGEST = 100
_LONGEST_EXCERPT = 60

_KEY_WORDS = {
    **dict.fromkeys(("number", "key", "iid", "identifier", "sku", "ticket"), 5),
    **dict.fromkeys(("id", "code", "no", "pid", "sha", "hash", "isbn", "symbol", "ref"), 4),
    **dict.fromkeys(("uid", "uuid", "guid", "oid", "gid", "ts", "index", "rank"), 3),
}
_NAME_WORDS = {
    **dict.fromkeys(("title", "subject", "name", "names", "headline", "filename"), 5),
    **dict.fromkeys(("summary", "label", "login", "username", "path", "file", "hostname"), 4),
    **dict.fromkeys(("message", "msg", "text", "command", "cmd", "email", "description"), 2),
}
_NAME_PREFIXES = frozenset({"full", "display", "short", "real", "file", "common"})


class Titles:
    def __init__(self, profile: Profile, key: str | None) -> None:
        columns = [column for column in profile.columns.values() if column.coverage >= 0.5]
        # Every column of a GraphQL edge is under "node.", which says nothing against it.
        self._top = min((c.depth for c in columns if c.name != "cursor"), default=0)
        if key:
            name = _best(columns, lambda c: self._as_name(c) * (c.words[-1:] == ["title"]))
        else:
            key = _best(columns, self._as_key)
            name = _best([column for column in columns if column.name != key], self._as_name)
            key = key or (None if name and _is_unique(profile.columns[name]) else _time(columns))
        kind = profile.columns.get("kind")
        varied_kind = "kind" if kind and len(kind.counts) > 1 and kind.length < 30 else None
        chosen = dict.fromkeys((varied_kind, key, name, _surname(profile, name)))
        self.columns = [column for column in chosen if column]
        is_prose = name is not None and profile.columns[name].length > _LONGEST
        self._prose = name if is_prose else None

    def of(self, row: Row) -> str:
        parts = [self._part(name, row[name]) for name in self.columns if row.get(name) is not None]
        title = " ".join(filter(None, parts))
        if not title:
            title = ", ".join(spell(value)[:_LONGEST] for value in list(row.values())[:12])
        if "\n" in title:
            title = title.partition("\n")[0] + "…"
        return clip(title, _LONGEST) if size(title) > _LONGEST else title

    def _part(self, name: str, value: object) -> str:
        text = str(value)[: 2 * _LONGEST].strip()
        return clip(text, _LONGEST_EXCERPT) if name == self._prose else text

    def _as_key(self, column: Column) -> float:
        if column.coverage < 0.9 or column.variety < 0.95 or column.length > 45:
            return 0
        named = _KEY_WORDS.get(column.words[-1], 0) if column.words else 4  # a column called "#"
        depth = max(0, column.depth - self._top)
        qualified = 0.5 * (len(column.words) > 1)
        if column.shape == "opaque":
            return named - 2 - 2 * depth - qualified
        if column.shape == "code":
            is_name = bool(column.words) and column.words[-1] in _NAME_WORDS
            return 0 if is_name else (named or 2.5) - depth - qualified
        if column.shape == "integer" and not named:
            return float(_counts_up(column))
        return named - depth - qualified if column.shape in ("integer", "text", "decimal") else 0

    def _as_name(self, column: Column) -> float:
        named = _NAME_WORDS.get(column.words[-1], 0) if column.words else 0
        if column.shape == "url":
            return 0.3 * _is_unique(column)
        if column.shape != "text" and not (named and column.shape in ("code", "opaque")):
            return 0
        if len(column.words) > 1 and column.words[-2] not in _NAME_PREFIXES:
            named = max(0, named - 1)
        depth = max(0, column.depth - self._top)
        merit = (2 + named) * column.coverage * min(1, 0.05 + column.variety * 1.5)
        return merit * 0.75**depth * (0.8 if column.length > _LONGEST else 1)


def _best(columns: list[Column], merit: Callable[[Column], float]) -> str | None:
    """The first of the columns with the most merit, if any has some."""
    best = max(columns, key=merit, default=None)
    return best.name if best and merit(best) > 0 else None


def _is_unique(column: Column) -> bool:
    return column.variety >= 0.95


def _counts_up(column: Column) -> bool:
    numbers = [value for value in column.values if isinstance(value, int)]
    return numbers == sorted(numbers)


def _time(columns: list[Column]) -> str | None:
    return _best(columns, lambda column: (column.shape == "time") * (column.variety > 0.3))


def _surname(profile: Profile, name: str | None) -> str | None:
    """`last_name`, when the name is `first_name`."""
    if name is None or profile.columns[name].words != ["first", "name"]:
        return None
    return next((c.name for c in profile.columns.values() if c.words == ["last", "name"]), None)
