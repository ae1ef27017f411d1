"""Respells a query's names and literals, where SQLite would take them for something else."""

import re
from collections.abc import Sequence

from sandbox.reader.formats.rows.values import is_rounded
from sandbox.reader.query import dates
from sandbox.reader.query.tables import SqlTable

ANY_TIME = "any_time"
"""The collation that reads a time in any of the database's layouts."""
_BY_TIME = f" COLLATE {ANY_TIME}"
_TOKEN = re.compile(
    r"""(?P<alias>\bAS\s+)?'(?P<string>(?>[^']|'')*+)'|--[^\n]*|/\*.*?(?:\*/|\Z)"""
    r"""|"(?P<quoted>(?>[^"]|"")*+)"|`(?P<ticked>[^`]*)`|\[(?P<bracketed>[^\]]*)\]"""
    r"|(?P<number>-?\d[\d.]*+(?!\w))|(?P<word>\w+)",
    re.DOTALL | re.IGNORECASE,
)
_COMPARED = re.compile(r"""(\w+)["`\]]?\s*(?:[<>!=]{1,2})\s*\Z""")
_ORDERED = re.compile(r"(?i)(?:(?<!<)>=?|<=?|\bbetween|\bbetween\s+\S.{0,40}\sand)\s*\Z")
PASSING = "min|max|ifnull|coalesce|nullif|iif|trim|lag|lead|(?:first|last|nth)_value"
"""The functions that return one of their arguments. It would lose its column's collation."""
_PASSED_ON = re.compile(
    rf"(?i)(?:\b(?:{PASSING}|cast)\s*\((?:(?>[^()]|\([^()]*\))*,)?|\bthen|\belse)"
    r"\s*(?:\w+\.)?\Z"
)
_COMPARED_WITH = re.compile(r"""(?i)(\w+)["`\]]?\s*(?:[<>!=]{1,2}|\sbetween\s)\s*(?:\w+\.)?\Z""")
_CONTINUES_NAME = re.compile(r"\s*[.(]")


def strings(sql: str) -> list[str]:
    """The query's literal texts."""
    return [token["string"] for token in _TOKEN.finditer(sql) if token["string"]]


class Spelling:
    """The respelling for a query of these tables."""

    def __init__(self, tables: Sequence[SqlTable] = (), marks_times: bool = False) -> None:
        self._twins = {name: column for table in tables for name, column in table.twins.items()}
        self._times = {name.lower(): line for table in tables for name, line in table.dates.items()}
        self._long_numbers = {name for table in tables for name in table.long_numbers}
        self._marks_times = marks_times

    def query(self, sql: str) -> str:
        """The query as SQLite must have it to do what was meant."""
        return _TOKEN.sub(self._token, sql)

    def unmarked(self, sql: str) -> str:
        """Without the collations that `query` added."""
        return re.sub(rf" COLLATE (?:{ANY_TIME}|time\d+)", "", sql)

    def heading(self, heading: str) -> str:
        """The heading of an answer's column, as the query spelled it."""
        for name, column in self._twins.items():
            heading = name if heading == column else heading.replace(f"`{column}`", name)
        return self.unmarked(heading.replace("`", '"'))

    def _token(self, token: re.Match[str]) -> str:
        before = token.string[max(token.start() - 100, 0) : token.start()]
        if (string := token["string"]) is not None:
            # An explicit collation holds against any expression, and not only a column.
            is_marked = self._marks_times and self._is_time(string, before) and not token["alias"]
            return token[0] + _BY_TIME if is_marked else token[0]
        if number := token["number"]:
            # As a float, it would lose the digits that its column keeps.
            compared = _COMPARED.search(before)
            is_long = compared and compared[1] in self._long_numbers and number.count(".") < 2
            is_whole = not re.match(r"\s*[-+*/%]", token.string[token.end() :])
            return f"'{number}'" if is_long and is_whole and is_rounded(number) else number
        name = (token["quoted"] or "").replace('""', '"')
        name = name or token["word"] or token["ticked"] or token["bracketed"] or ""
        written = token[0]
        # Unlike "name", `name` is never taken for a string if it is mistyped.
        if token["quoted"] is not None or name in self._twins:
            written = "`" + self._twins.get(name, name).replace("`", "``") + "`"
        line = self._times.get(name.lower())
        if line is None or _CONTINUES_NAME.match(token.string, token.end()):
            return written
        compared = _COMPARED_WITH.search(before)
        meets_other = compared and self._times.get(compared[1].lower(), line) is not line
        if self._marks_times and (meets_other or _PASSED_ON.search(before)):
            return written + _BY_TIME
        return f"{written} COLLATE {line.collation}" if _PASSED_ON.search(before) else written

    def _is_time(self, string: str, before: str) -> bool:
        if string in ("now", "unixepoch") or dates.ISO.fullmatch(string):
            return True
        if _ORDERED.search(before):
            return bool(dates.from_clock(string)) or dates.are_dates([string])
        return bool(self._times) and dates.are_dates([string])
