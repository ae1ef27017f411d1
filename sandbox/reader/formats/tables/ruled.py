"""Tables with bars between cells: Markdown, psql, mysql and box-drawn."""

import re
from collections.abc import Callable
from itertools import pairwise

from sandbox.reader.formats.line_scan import LinePattern, line_end
from sandbox.reader.formats.model import Claims, Document, Evidence, Fit, NotThisFormat
from sandbox.reader.formats.rows.values import distinct_names
from sandbox.reader.formats.tables.grid import NONBLANK_LINE, TableLines, grid_table

SIGNATURE = LinePattern(r"\+?-{2,}+\+-[-+]*+$")
_BARS = "|│┃║"
_RULE = LinePattern(r"(?=[-=+:| ─-╿]++$) *+(?:\| *+:?-|.*?[-=─━═]{2}).*")
_BAR = re.compile(r"(?<!\\)\||[│┃║]")
# DuckDB names each column's type under the header, and draws dots where it leaves rows out.
_TYPE = re.compile(
    r"(?i)(?:u?(?:tiny|small|big|huge)?int|float|double|decimal|numeric|real|varchar|text|bool"
    r"|date|time|interval|blob|uuid|json|struct|map|enum|union|bit|…|\"null\").*"
)
_OMISSION = re.compile(r"│(?> ++· ++│)++ *$")
_COUNTS = re.compile(r"(?:│| ) ++(?>(?:[\d?]++ rows?|\(.* shown\)|\d++ columns?) *+)++│? *$")
_SHOWN = re.compile(r"(\d+) shown\)")
_MOST_LINES_BEFORE = 30
_SMALLEST_SHARE = 0.75


def recognise(sample: str) -> Fit:
    header = _header(sample)
    if header is None or sample.count("\n", 0, header.start()) > 2 * _MOST_LINES_BEFORE:
        return Fit.NONE
    lines = NONBLANK_LINE.findall(sample, header.start())
    in_table = sum(len(line) for line in lines if _BAR.search(line) or _RULE.match(line))
    return Fit.LIKELY if in_table > _SMALLEST_SHARE * sum(map(len, lines)) else Fit.NONE


def parse(text: str) -> Document:
    header = _header(text)
    if header is None:
        raise NotThisFormat
    split = _splitter(header[0])
    names = split(header[0])
    types = _types_under(header)
    lines = _sort(header, split, types)
    # A document with tables in it is better read by its sections.
    outside = header.start() + sum(end - start for start, end in lines.strays)
    if outside > (1 - _SMALLEST_SHARE) * len(text) and re.search(r"(?m)^#{1,6} .*\n\n", text):
        raise NotThisFormat
    starts = lines.starts
    wrapped = sum(not split(text[at : line_end(text, at)])[0] for at in starts[:300])
    is_boxed = not lines.stated and not header[0].isascii() and names[0]
    doubts = []
    if is_boxed and wrapped:
        doubts.append("Rows with an empty first cell may continue the row above.")
    claims = Claims(Evidence.SIGNATURE, framing=_RULE.match, doubts=doubts)
    cells = _without_nulls(split) if types else _joining(split)
    table = grid_table(lines, distinct_names(names), cells, claims)
    counts = " ".join(text[start:end].strip("│ ") for start, end in lines.footers)
    if types and _SHOWN.search(counts):
        table.notices = [f"Only a part is shown: {' '.join(counts.split())}.", *table.notices]
    return table.document("table", "rows")


def _sort(
    header: re.Match[str], split: Callable[[str], list[str]], types: re.Match[str] | None
) -> TableLines:
    text, names = header.string, split(header[0])
    lines = TableLines(text, header.span())
    is_grid = not types and _is_grid(text[header.end() : header.end() + 20_000])
    is_ours, above, end = True, "", header.end()
    for line in NONBLANK_LINE.finditer(text, header.end()):
        if types and _take_annotation(line, types, lines):
            end = line.end()
            continue
        cells, row = split(line[0]), ""
        if above and len(cells) == len(names) and (_wraps(above) or not _is_rule(line[0])):
            lines.ends[-1], row = line.end(), line[0]
        elif cells == names:
            lines.framing.append(line.span())
            is_ours, end = True, line.end()
        elif is_ours and lines.add_footer(line):
            is_ours = False
        elif not (is_ours and _is_rule(line[0])):
            is_ours = is_ours and not _opens_a_table(line, end)
            if is_ours and len(cells) == len(names) and not _is_cut(line, header[0]):
                lines.add_row(line.span())
                row = line[0]
            else:
                lines.add_stray(line.span())
        above, end = row if is_grid or _wraps(row) else "", line.end() if row else end
    return lines


def _take_annotation(line: re.Match[str], types: re.Match[str], lines: TableLines) -> bool:
    """Notes a line of types, of dots or of counts, and says whether it is one."""
    if line[0] == types[0] or _OMISSION.match(line[0]):
        lines.framing.append(line.span())
        return True
    if not _COUNTS.match(line[0]):
        return False
    lines.footers.append(line.span())
    of_rows = re.sub(r"\d+ columns.*", "", line[0])
    if shown := _SHOWN.search(of_rows) or re.search(r"(\d+) rows?", of_rows):
        lines.stated[:] = [int(shown[1])]
    return True


def _types_under(header: re.Match[str]) -> re.Match[str] | None:
    """The line of types between a header and its rule, if there is one."""
    text = header.string
    line = NONBLANK_LINE.match(text, header.end() + 1)
    if line is None or _RULE.match(line[0]) or not _RULE.match(text, line.end() + 1):
        return None
    cells = list(filter(None, _splitter(header[0])(line[0])))
    return line if cells and all(map(_TYPE.match, cells)) else None


def _without_nulls(split: Callable[[str], list[str]]) -> Callable[[str], list[str]]:
    return lambda row: ["" if cell == "NULL" else cell for cell in split(row)]


def _is_rule(line: str) -> bool:
    """Not a row of dashes that stand for missing values."""
    return bool(_RULE.match(line)) and not re.search(r"\| ++- ++\|", line)


def _is_grid(body: str) -> bool:
    """Whether a rule stands under every row, so that the lines between two are one row."""
    marks = "".join("-" if _is_rule(line) else "r" for line in body.strip().split("\n")[:60])
    return bool(re.match(r"(?:-r{1,12}){4}", marks))


def _header(text: str) -> re.Match[str] | None:
    """The first line of cells that has a rule under it."""
    for rule in _RULE.scan(text):
        above = _line_above(text, rule.start())
        higher = _line_above(text, above.start()) if above and above.start() else None
        if higher and not _RULE.match(higher[0]) and _BAR.match(higher[0]) and _types_under(higher):
            return higher
        if above and not _RULE.match(above[0]) and _BAR.search(above[0].strip().strip(_BARS)):
            return above
    return None


def _line_above(text: str, start: int) -> re.Match[str] | None:
    return NONBLANK_LINE.match(text, text.rfind("\n", 0, max(start - 1, 0)) + 1)


def _opens_a_table(line: re.Match[str], end_of_rows: int) -> bool:
    """Whether it has a rule under it, and more than one line parts it from the last row."""
    text, start = line.string, line.start()
    is_apart = start - end_of_rows > 5000 or text.count("\n", end_of_rows, start) > 2
    is_apart = is_apart or text.endswith("\n\n", 0, start)
    return is_apart and bool(_RULE.match(text, line.end() + 1))


def _is_cut(line: re.Match[str], header: str) -> bool:
    is_last = line.end() == len(line.string)
    return is_last and header.rstrip()[-1] in _BARS and line[0].rstrip()[-1] not in _BARS


def _splitter(header: str) -> Callable[[str], list[str]]:
    is_framed = header.lstrip()[0] in _BARS
    bars = [bar.start() for bar in _BAR.finditer(header)]

    def split(line: str) -> list[str]:
        cells = line.split("|") if line.isascii() and "\\" not in line else _BAR.split(line)
        # psql and mysql do not escape a bar in a value, but they do keep their columns straight.
        if len(cells) > len(bars) + 1 and all(_BAR.match(line, at) for at in bars):
            edges = [-1, *bars, len(line)]
            cells = [line[left + 1 : right] for left, right in pairwise(edges)]
        if is_framed and len(cells) > 1:
            if not cells[0].strip():
                del cells[0]
            if not cells[-1].strip():
                del cells[-1]
        return [cell.strip().replace("\\|", "|") for cell in cells]

    return split


def _wraps(line: str) -> bool:
    """Whether a cell ends in the plus by which psql says that it goes on in the next line."""
    return line[:1] == " " and bool(re.search(r"[^+]\+\||[^+]\+$", line))


def _joining(split: Callable[[str], list[str]]) -> Callable[[str], list[str]]:
    def split_row(row: str) -> list[str]:
        if "\n" not in row:
            return split(row)
        cells = zip(*map(split, row.split("\n")), strict=False)
        return ["\n".join(p.removesuffix("+").rstrip() for p in parts).strip() for parts in cells]

    return split_row
