"""Which lines of a text are a table's rows."""

import re
from array import array

from sandbox.reader.formats.claims import Span
from sandbox.reader.formats.model import NotThisFormat

WRITTEN = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)
_COUNT = r"(\d[\d,]{0,12})"
_FOOTER = re.compile(
    rf"\({_COUNT} rows?(?: affected)?\)|\[?{_COUNT} rows? (?:in set|selected|[x×] \d)"
    rf"|{_COUNT} [a-z ]+ listed\."
)
_SHORTEST_RUN = 3


class Lines:
    """A table's lines, sorted into rows, its own framing, and strays."""

    def __init__(self, text: str, header: Span) -> None:
        self.text = text
        self.starts, self.ends = array("q"), array("q")
        self.framing, self.footers, self.strays = [header], list[Span](), list[Span]()
        self.stated: list[int] = []
        """The counts of rows that its footers give."""
        self.unparsed = 0
        self._run = self._gap = 0

    def add_row(self, span: Span) -> None:
        self.starts.append(span[0])
        self.ends.append(span[1])
        self._run += 1

    def add_stray(self, span: Span) -> None:
        if self._run:
            self._end_run()
        self._gap += 1
        self.strays.append(span)

    def add_footer(self, line: re.Match[str]) -> bool:
        if found := _FOOTER.match(line[0]):
            self.stated.append(int(found[found.lastindex or 0].replace(",", "")))
            self.footers.append(line.span())
        return bool(found)

    def _end_run(self) -> None:
        """A line or two that fit, amid others that do not, do so by chance."""
        if self._gap > 1 and self._run < _SHORTEST_RUN:
            self.strays += [(self.starts.pop(), self.ends.pop()) for _ in range(self._run)]
        else:
            self.unparsed += self._gap
            self._gap = 0
        self._run = 0

    def close(self) -> None:
        if self._run:
            self._end_run()
        # One line after the last row may be a row that was cut. More are another text.
        self.unparsed += self._gap == 1 and self.strays[-1][1] == len(self.text)
        if not self.starts:
            raise NotThisFormat
