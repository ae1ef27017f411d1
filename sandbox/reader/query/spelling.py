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
_IN_EXTREME = re.compile(r"(?i)\b(?:min|max)\s*\(\s*(?:\w+\.)?\Z")


class Spelling:
    """The respelling for a query of these tables."""

    def __init__(self, tables: Sequence[SqlTable] = (), marks_times: bool = False) -> None:
        self._twins = {name: column for table in tables for name, column in table.twins.items()}
        self._times = {name for table in tables for name in table.dates}
        self._long_numbers = {name for table in tables for name in table.long_numbers}
        self._marks_times = marks_times

    def query(self, sql: str) -> str:
        """The query as SQLite must have it to do what was meant."""
        return _TOKEN.sub(self._token, sql)

    def heading(self, heading: str) -> str:
        """The heading of an answer's column, as the query spelled it."""
        for name, column in self._twins.items():
            heading = name if heading == column else heading.replace(f"`{column}`", name)
        return heading.replace("`", '"').replace(_BY_TIME, "")

    def _token(self, token: re.Match[str]) -> str:
        before = token.string[max(token.start() - 100, 0) : token.start()]
        if (string := token["string"]) is not None:
            # An explicit collation holds against any expression, and not only a column.
            is_time = string in ("now", "unixepoch") or dates.ISO.fullmatch(string)
            is_marked = self._marks_times and is_time and not token["alias"]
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
        is_extreme = _IN_EXTREME.search(before) and token.string.startswith(")", token.end())
        if self._marks_times and name in self._times and is_extreme:
            written += _BY_TIME
        return written
