"""Tables aligned with spaces under a header, as kubectl, docker, ps, df and pip print them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from sandbox.reader.formats.line_scan import SAMPLE_CHARACTERS
from sandbox.reader.formats.model import Claims, Document, Evidence, Fit, NotThisFormat
from sandbox.reader.formats.rows.values import distinct_names
from sandbox.reader.formats.tables import header_rows
from sandbox.reader.formats.tables.grid import NONBLANK_LINE, TableLines, grid_table
from sandbox.reader.formats.tables.numbers import is_number

_RULE = re.compile(r" *+\+*+[-=─]{2}[-=─+ ]*+")
_NAME = re.compile(r"[%#]?(?:\d+[A-Za-z]|[^\W\d])[\w%/().#+-]*|[#%]|\([\w%]+\)")
_MOST_LINES_BEFORE = 8
_SAMPLED_ROWS = 300
_FEWEST_ROWS, _FIRST_ROWS = 5, 12
_WIDEST_HEADER = 2000
_FILLER = "\uffff"
"""Stands for the second place that a wide character takes in a terminal."""


class _AlignedLayout(NamedTuple):
    names: list[str]
    cuts: list[int] | None
    """Where each column after the first begins. None when only spaces tell the cells apart."""
    gap: str = r"\s+"
    numeric: Sequence[int] = ()
    """The columns whose cells all begin with a digit."""
    is_tight: bool = False
    """Whether single spaces part the names, so that they may part the cells."""
    is_wide: bool = False
    """Whether the cells were padded for a terminal, where such as 東 takes two places."""

    def is_in_line(self, line: str) -> bool:
        return self._has_gaps(_widened(line) if self.is_wide else line)

    def _has_gaps(self, line: str) -> bool:
        return not any(line[cut - 1 : cut].strip() for cut in self.cuts or ())

    def split(self, line: str) -> list[str]:
        """No cells when the line does not fit."""
        if self.is_wide and not line.isascii():
            return [cell.replace(_FILLER, "") for cell in self._split(_widened(line))]
        return self._split(line)

    def _split(self, line: str) -> list[str]:
        if self.cuts is not None and self._has_gaps(line):
            cells = [line[a:b].strip() for a, b in pairwise([0, *self.cuts, len(line)])]
            # A sentence can have its spaces in the right places.
            has_numbers = any(_has_digits(cells[place]) for place in self.numeric)
            is_pair = len(cells) == 2 and not self.numeric
            return cells if "  " in line or has_numbers or is_pair or self.is_tight else []
        cells = re.split(self.gap, line.strip(), maxsplit=len(self.names) - 1)
        if len(cells) != len(self.names):
            return []
        # Any sentence has words enough. A row that was pushed out of line has its numbers too.
        if self.numeric:
            numbers = sum(_has_digits(cells[place]) for place in self.numeric)
            return cells if numbers > len(self.numeric) / 2 else []
        return cells if self.cuts is None or "  " in line.strip() else []


def recognise(sample: str) -> Fit:
    return Fit.LIKELY if _find(sample) else Fit.NONE


def parse(text: str) -> Document:
    found = _find(text[:SAMPLE_CHARACTERS])
    if found is None:
        raise NotThisFormat
    header, layout = found
    layout = _refined(layout, header[0], text[header.end() :].partition("\n\n")[0])
    below = text[header.end() : header.end() + SAMPLE_CHARACTERS].split("\n")
    usual = header_rows.usual_cells(layout.names, [layout.split(line) for line in below])
    looks_like_a_row = len(usual) == len(layout.names)
    has_header = not (looks_like_a_row and any(map(header_rows.is_value, usual)))
    start = header.end() if has_header else header.start()
    lines, is_ours, is_aside = TableLines(text, (header.start(), start)), True, False
    for line in NONBLANK_LINE.finditer(text, start):
        is_header = has_header and line[0].split() == header[0].split()
        is_ours = is_header or (is_ours and not _opens_a_table(line))
        cells = layout.split(line[0])
        if text.endswith("\n\n", 0, line.start()):  # a legend, unless it opens with a full row
            is_aside = not (is_header or (_is_full(cells) and layout.is_in_line(line[0])))
        if is_header or (is_ours and _RULE.fullmatch(line[0])) or line[0].startswith("```"):
            lines.framing.append(line.span())
        elif is_ours and lines.add_footer(line):
            is_ours = False
        elif is_ours and not is_aside and _is_row(cells):
            lines.add_row(line.span())
        else:
            lines.add_stray(line.span())
    doubts = [header_rows.UNSURE] if has_header and looks_like_a_row else []
    claims = Claims(Evidence.SHAPE, doubts=doubts, are_cells_guessed=True)
    names = layout.names if has_header else [""] * len(layout.names)
    table = grid_table(lines, distinct_names(names), layout.split, claims)
    if lines.unparsed > len(lines.starts) / 4:
        raise NotThisFormat
    return table.document("table", "rows")


def _is_row(cells: Sequence[str]) -> bool:
    """Whether the cells hold values, and not the dots of rows that pandas left out."""
    return sum(cell not in ("", "..", "...") for cell in cells) > 1


def _is_full(cells: Sequence[str]) -> bool:
    return sum(map(bool, cells)) > max(1, 0.4 * len(cells))


def _refined(layout: _AlignedLayout, header: str, body: str) -> _AlignedLayout:
    """The layout by rows from all through the table, as a column may be empty in the first."""
    rows = [row for row in body.split("\n") if row and not _RULE.fullmatch(row)]
    rows = rows[:: len(rows) // (5 * _SAMPLED_ROWS) + 1]
    if layout.cuts is not None and len(rows) >= _FEWEST_ROWS:
        layout = _by_position(header, rows) or layout
    columns = zip(*filter(None, map(layout.split, rows[:_SAMPLED_ROWS])), strict=True)
    shares = (sum(map(_has_digits, cells)) / len(cells) for cells in columns)
    return layout._replace(numeric=[place for place, share in enumerate(shares) if share > 0.9])


def _opens_a_table(line: re.Match[str]) -> bool:
    """Names in capitals after a blank line, as between the tables of `kubectl get all`."""
    if not (line.string.endswith("\n\n", 0, line.start()) and line[0].isupper()):
        return False
    return len(words := line[0].split()) > 1 and all(map(_NAME.fullmatch, words))


def _find(sample: str) -> tuple[re.Match[str], _AlignedLayout] | None:
    lines = list(islice(NONBLANK_LINE.finditer(sample), _SAMPLED_ROWS))[:-1]
    for index, header in enumerate(lines[:_MOST_LINES_BEFORE]):
        words = header[0].split()
        rows = [line[0] for line in lines[index + 1 :]]
        is_ruled = bool(rows and _RULE.fullmatch(rows[0]))
        # Among so many names, a colon is not that of a key and its value.
        names = [word.replace(":", "") for word in words] if words[4:] else words
        is_named = all(map(_NAME.fullmatch, names)) or (is_ruled and "  " in header[0].strip())
        if len(words) < 2 or "\t" in header[0] or not is_named or header[0][_WIDEST_HEADER:]:
            continue
        if re.search(r"\b[a-z]+(?: [a-z]+){3}", header[0]) and not is_ruled:
            continue  # a sentence
        rows = [row for row in rows if not _RULE.fullmatch(row)]
        if len(rows) < _FEWEST_ROWS or not (is_ruled or "  " in header[0].strip() or words[3:]):
            continue
        # A short table may have another text under it.
        first = rows[: min(_FIRST_ROWS, sample[header.end() :].partition("\n\n")[0].count("\n"))]
        is_short = "  " in header[0].strip() and len(first) >= _FEWEST_ROWS
        for some in [rows, first] if is_short else [rows]:
            layout = _by_spaces(words, some) if "PID" in words else None
            layout = layout or _by_position(header[0], some)
            if layout and (is_ruled or _stands_out(layout, some)):
                return header, layout
    return None


def _stands_out(layout: _AlignedLayout, rows: Sequence[str]) -> bool:
    """Whether the first line is a header, and not merely the first of many lines of words."""
    if all(name.isupper() for name in layout.names if name):
        return not all(row.isupper() for row in rows)
    columns = zip(*filter(None, map(layout.split, rows)), strict=True)
    has_numbers = any(sum(map(_has_digits, cells)) > 0.9 * len(cells) for cells in columns)
    return has_numbers and layout.cuts is not None and not any(map(_has_digits, layout.names[:1]))


def _has_digits(cell: str) -> bool:
    return cell[:1].isdigit() or is_number(cell)


def _by_position(header: str, rows: Sequence[str]) -> _AlignedLayout | None:
    """Cuts between the header's words wherever nearly every row has a space."""
    given = rows
    if is_wide := _is_padded_by_width(header, rows):
        header, rows = _widened(header), list(map(_widened, rows))
    words = list(re.finditer(r"\S+", header))
    allowed = len(rows) // 20
    cuts = []
    for before, after in pairwise(words):
        crossings = {
            at: sum(bool(row[at : at + 1].strip()) for row in rows)
            for at in range(after.start() - 1, before.end() - 1, -1)
        }
        at = min(crossings, key=crossings.__getitem__)
        if crossings[at] > allowed:
            if len(crossings) > 1:
                return None
        elif len(crossings) > 1 or _are_two(rows, before, after):
            cuts.append(at + 1)
    if not cuts:
        return None
    gap = r"\s{2,}" if len(cuts) + 1 < len(words) else r"\s+"
    cuts[:0] = _unnamed_column(rows, words[0].start())
    names = [header[a:b].strip().replace(_FILLER, "") for a, b in pairwise([0, *cuts, len(header)])]
    layout = _AlignedLayout(names, cuts, gap, is_tight="  " not in header.strip(), is_wide=is_wide)
    full = sum(_is_full(layout.split(row)) for row in given)
    return layout if full >= 0.9 * len(rows) else None


def _widened(line: str) -> str:
    if line.isascii():
        return line
    return "".join(c + _FILLER if unicodedata.east_asian_width(c) in "WF" else c for c in line)


def _is_padded_by_width(header: str, rows: Sequence[str]) -> bool:
    """Whether words begin and end under the names more often so than by counting characters."""

    def edges(line: str) -> set[int]:
        return {at for word in re.finditer(r"\S+", line) for at in (word.start(), -word.end())}

    judged = [row for row in rows if not (row.isascii() and header.isascii())]
    counted, shown = edges(header), edges(_widened(header))
    by_count = sum(len(counted & edges(row)) for row in judged)
    return sum(len(shown & edges(_widened(row))) for row in judged) > by_count


def _are_two(rows: Sequence[str], before: re.Match[str], after: re.Match[str]) -> bool:
    """Tells two columns a space apart (`%CPU %MEM`) from one name of two words (`Mounted on`)."""
    parted = [row for row in rows if not row[before.end() : after.start()].strip()]
    fewest = 0 if len(parted) == len(rows) else len(rows) / 2
    return all(
        sum(bool(row[word.start() : word.end()].strip()) for row in parted) > least
        for word, least in ((before, 0), (after, fewest))
    )


def _unnamed_column(rows: Sequence[str], indent: int) -> list[int]:
    """The cut after what stands left of the first name: an index, or a mark on some rows."""
    filled = [any(row[at : at + 1].strip() for row in rows) for at in range(indent)]
    return [at + 1 for at in range(1, indent) if filled[at - 1] and not filled[at]][:1]


def _by_spaces(names: list[str], rows: Sequence[str]) -> _AlignedLayout | None:
    """For `ps`, where a wide number pushes the rest of its row along."""
    layout = _AlignedLayout(names, None)
    table = [cells for cells in map(layout.split, rows) if cells]
    if len(table) < 0.95 * len(rows):
        return None
    # A value with a space in it would shift numbers into a column of words, or the reverse.
    numbers = [sum(map(is_number, cells)) / len(table) for cells in zip(*table, strict=True)]
    is_steady = all(share < 0.05 or share > 0.95 for share in numbers[1:-1])
    return layout if is_steady and max(numbers) > 0.95 else None
