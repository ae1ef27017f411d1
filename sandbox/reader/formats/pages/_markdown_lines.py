"""Lays out words as Markdown: blocks with their margins, marks around words, and table rows."""

import re
from dataclasses import dataclass

# Deeper quotes and lists share one margin, or it would grow with the square of the page.
_DEEPEST_MARGIN = 8
_LONGEST_REPEATED = 2
_MARKUP = re.compile(r"#{1,6}(?: |$)|```|~~~|={3,}+$|-{3,}+$")


@dataclass(slots=True)
class Margin:
    first: str
    """For the next line only: a list item's bullet."""
    rest: str


@dataclass(slots=True, eq=False)
class Mark:
    """Written only around words, so that an empty element leaves nothing."""

    opening: str
    closing: str
    is_written: bool = False


class Lines:
    def __init__(self) -> None:
        self.margins: list[Margin] = []
        self.heading = 0
        """The level of the heading that is being written."""
        self._done: list[str] = []
        self._line: list[str] = []
        self._marks: dict[str, Mark] = {}
        self._cells: list[str] | None = None
        self._is_spaced = False
        self._breaks = 0

    @property
    def is_in_row(self) -> bool:
        return self._cells is not None

    def write(self, text: str) -> None:
        if words := " ".join(text.split()):
            if self._line and (self._is_spaced or text[0].isspace()):
                self._line.append(" ")
            for mark in self._marks.values():
                if not mark.is_written:
                    self._line.append(mark.opening)
                    mark.is_written = True
            self._line.append(words)
        if text:
            self._is_spaced = text[-1].isspace()

    def mark(self, kind: str, mark: Mark) -> None:
        """One of each kind at a time: bold within bold is bold."""
        self._marks.setdefault(kind, mark)

    def unmark(self, kind: str, mark: Mark) -> None:
        if self._marks.get(kind) is mark:
            del self._marks[kind]
            if mark.is_written:
                self._line.append(mark.closing)

    def part(self, breaks: int) -> None:
        """End the line, or with 2 the paragraph. A row and a heading stay on one line."""
        if self.is_in_row or self.heading:
            self._is_spaced = True
        else:
            self.end(breaks)

    def end(self, breaks: int) -> None:
        if self.is_in_row:
            self.end_row(is_header=False)
        elif line := self._taken():
            if self.heading:
                self.block(f"{'#' * self.heading} {line}")
            else:
                self._put("\\" * bool(_MARKUP.match(line)) + line)
        self._breaks = max(self._breaks, breaks)

    def block(self, text: str) -> None:
        """A heading or fenced code, which is recognised only without a margin."""
        self._done += ("\n\n", text)
        self._breaks = 2

    def begin_cell(self, skipped: int) -> None:
        if self._cells is None:
            self.end(1)
            self._cells = []
        else:
            self._cells.append(self._taken())
        self._cells += [""] * skipped

    def end_row(self, is_header: bool) -> bool:
        """Gives whether there was a row to write."""
        if self._cells is None:
            return False
        cells, self._cells = [*self._cells, self._taken()], None
        if any(cells):
            self._put("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
            if is_header:
                self._put("|" + " --- |" * len(cells))
        return any(cells)

    def finish(self) -> str:
        self.end(0)
        return "".join(self._done[1:]) + "\n" * bool(self._done)

    def _taken(self) -> str:
        """The line so far. Its marks end with it, and begin again unless they are long."""
        for kind, mark in reversed(list(self._marks.items())):
            if mark.is_written:
                self._line.append(mark.closing)
                mark.is_written = False
                if len(mark.closing) > _LONGEST_REPEATED:
                    del self._marks[kind]
        line, self._line = "".join(self._line), []
        return line

    def _put(self, line: str) -> None:
        margins = self.margins[-_DEEPEST_MARGIN:]
        self._done += ("\n" * self._breaks or "\n", "".join(m.first for m in margins) + line)
        self._breaks = 1
        for margin in margins:
            margin.first = margin.rest
