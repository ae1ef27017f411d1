"""Names a row as a person would cite it: its short key, then what it is called."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

from policies.base.utf8 import clip
from sandbox.reader.formats.model import Value
from sandbox.reader.formats.rows.profile import Column, Profile
from sandbox.reader.formats.rows.states import is_state
from sandbox.reader.formats.rows.values import Row, one_line, spell, words_of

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
    **dict.fromkeys(("address", "test", "nodeid", "target"), 4),
    **dict.fromkeys(("message", "msg", "text", "command", "cmd", "email", "description"), 2),
}
_NAME_PREFIXES = frozenset({"full", "display", "short", "real", "file", "common"})
_CODE_WORDS = frozenset({"id", "code", "rule"})
_BLOB = re.compile(r"data:[\w/+.-]+;base64,|(?=[^a-z]*[a-z])(?=\D*\d)(?:/?[A-Za-z\d+]{16}){4}")


class Titles:
    """Chooses the columns that name the rows of a table."""

    def __init__(self, profile: Profile, key: str | None) -> None:
        columns = [column for column in profile.columns.values() if column.coverage >= 0.5]
        columns = [column for column in columns if not _is_numbering(column)]
        # Every column of a GraphQL edge is under "node.", which says nothing against it.
        self._top = min((c.depth for c in columns if c.name != "cursor"), default=0)
        self._prose: str | None = None
        self._tiebreak: str | None = None
        chosen = [key, _called(columns, "title")] if key else _log_entry(columns)
        self.is_log = bool(chosen) and not key
        chosen = chosen or self._key_and_name(columns)
        self.columns = [column for column in dict.fromkeys(chosen) if column]

    def of(self, row: Row) -> str:
        """The row's title, or else its first values."""
        if title := self.cited(row):
            return title
        values = islice((value for value in row.values() if value not in (None, "")), 12)
        texts = (spell(value)[:_LONGEST] for value in values)
        return clip(one_line(", ".join(text for text in texts if not _BLOB.match(text))), _LONGEST)

    def cited(self, row: Row, without: str | None = None) -> str:
        """The title from the naming columns alone, which is empty if the row lacks them."""
        names = (name for name in self.columns if name != without and row.get(name) is not None)
        parts = [self._part(name, row[name]) for name in names]
        if len(parts) == 2 and parts[1].lstrip("#") == parts[0]:
            del parts[0]
        return clip(one_line(" ".join(filter(None, parts))), _LONGEST)

    def brief(self, row: Row) -> str:
        """Without the time or opaque id that only tells it from rows of the same name."""
        return self.cited(row, self._tiebreak)

    def _part(self, name: str, value: Value) -> str:
        text = str(value)[:1000].strip()
        if _BLOB.match(text) and len(text) > _LONGEST:
            return ""
        return clip(text, _LONGEST_EXCERPT) if name == self._prose else text

    def _key_and_name(self, columns: Sequence[Column]) -> list[str | None]:
        key = _best(columns, self._as_key)
        name = _best([column for column in columns if column is not key], self._as_name)
        url = _best(columns, lambda column: column.shape == "url" and column.variety > 0.5)
        is_body = name and url and name.length > _LONGEST and name.depth > url.depth
        if not key and (not name or is_body):
            name = url
        if not key and not (name and name.is_unique and name.length <= _LONGEST):
            key = _best([column for column in columns if column is not name], _as_code)
        if not key and not (name and name.is_unique):
            key = _best(columns, lambda column: column.shape == "time" and column.variety > 0.3)
        if key and name and key.shape in ("time", "opaque"):
            self._tiebreak = key.name
        kind = _best(columns, lambda c: c.name == "kind" and len(c.counts) > 1 and c.length < 30)
        names = [name]
        if name and name.words in (["first", "name"], ["last", "name"]):
            names = [c for c in columns if c.words in (["first", "name"], ["last", "name"])]
        if name and name.length > _LONGEST:
            self._prose = name.name
        return [column.name for column in (kind, key, *names) if column]

    def _as_key(self, column: Column) -> float:
        if column.coverage < 0.9 or not column.is_unique or column.length > 45:
            return 0
        word = column.words[-1] if column.words else "id"  # a column called "#"
        depth = max(0, column.depth - self._top)
        if word not in _KEY_WORDS:
            return 0 if depth or word in _NAME_WORDS or word == "version" else _key_by_shape(column)
        merit = _KEY_WORDS[word] - depth - (0.5 if len(column.words) > 1 else 0)
        if column.shape == "opaque":
            return merit - 2 - depth
        return merit if column.shape in ("integer", "code", "text", "decimal") else 0

    def _as_name(self, column: Column) -> float:
        named: float = _NAME_WORDS.get(column.words[-1], 0) if column.words else 0
        if column.shape == "json" and column.words[-1:] != ["title"]:
            named = 0
        is_constant = len(column.counts) < min(2, len(column.values))
        if is_constant or column.shape not in ("text", "code", "opaque", "json"):
            return 0
        if not named and (column.shape != "text" or is_state(column.name)):
            return 0
        if len(column.words) > 1 and column.words[-2] not in _NAME_PREFIXES:
            named = max(0, named - 1)
        depth = max(0, column.depth - self._top)
        if column.words == ["full", "name"]:  # owner/name says more than name
            named += 0.1
        merit = (2 + named) * column.coverage * min(1, 0.05 + column.variety * 1.5)
        return merit * 0.75**depth * (0.8 if column.length > _LONGEST else 1)


def is_name(name: str) -> bool:
    """Whether a field's name says that it holds what a thing is called."""
    return any(word in _NAME_WORDS for word in words_of(name)[-1:])


def _best(columns: Sequence[Column], merit: Callable[[Column], float]) -> Column | None:
    """The first of the columns with the most merit, if any has some."""
    best = max(columns, key=merit, default=None)
    return best if best and merit(best) > 0 else None


def _is_numbering(column: Column) -> bool:
    """The path of a tree whose nodes have no names: 0/2/1."""
    return column.name == "path" and not any(str(v).strip("0123456789/") for v in column.examples)


def _as_code(column: Column) -> float:
    """What many findings may share and each is cited by: a rule, an advisory."""
    is_code = _CODE_WORDS.intersection(column.words[-1:]) and column.shape in ("code", "text")
    is_usable = column.coverage >= 0.9 and len(column.counts) > 1 and column.length <= 45
    return 0.5**column.depth if is_code and is_usable else 0


def _called(columns: Sequence[Column], *names: str) -> str | None:
    return next(
        (column.name for column in columns if column.name.lower().lstrip("@") in names), None
    )


def _key_by_shape(column: Column) -> float:
    """Codes (tt0338013, DEU), or numbers that count up."""
    if column.shape == "integer":
        numbers = [value for value in column.values if isinstance(value, int)]
        return 1 if numbers == sorted(numbers) and column.length < 10 else 0
    values = list(map(str, column.examples))
    if all(re.match(r"\d+:\d\d:", value) for value in values):  # durations
        return 0
    is_even = len(set(map(len, values))) == 1 or all(value == value.upper() for value in values)
    is_short = column.length <= 8 and is_even
    return 2.5 if column.shape == "code" or (column.shape == "text" and is_short) else 0


def _log_entry(columns: Sequence[Column]) -> list[str | None]:
    """A structured log is cited by when and what, however little its messages vary."""
    when = _called(columns, "time", "timestamp", "ts", "asctime")
    what = _called(columns, "msg", "message", "event")
    is_log = when and what and _called(columns, "level", "severity", "levelname", "log.level")
    return [_called(columns, "id"), when, what] if is_log else []
