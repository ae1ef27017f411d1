"""A result shown a column a line, as by psql's `\\x` and mysql's `\\G`."""

import re

from sandbox.reader.formats.line_scan import LinePattern
from sandbox.reader.formats.model import Claims, Document, Evidence, Fit, NotThisFormat
from sandbox.reader.formats.rows.values import distinct_names
from sandbox.reader.formats.tables.grid import NONBLANK_LINE, TableLines, grid_table

SIGNATURE = LinePattern(r"-\[ RECORD (\d{1,9}) \][-+]*+$|\*{20,}+ (\d{1,9})\. row \*++$")
# A value of mysql's may have any lines, so only the next record or the footer ends it.
_MYSQL = re.compile(r"(?>\n(?!\*{20}|\d++ rows? in set).*+)++")


def recognise(sample: str) -> Fit:
    return Fit.CERTAIN if SIGNATURE.first(sample[:500]) else Fit.NONE


def parse(text: str) -> Document:
    lines, names, last = TableLines(text, (0, 0)), list[str](), 0
    for head in SIGNATURE.scan(text):
        end = head.end() - 1
        bar = max(text[end + 1 : end + 200].find("|"), 0)
        body = (re.compile(rf"(?>\n.{{{bar}}}\|.*+)++") if head[1] else _MYSQL).match(text, end)
        number = int(head[1] or head[2])
        if not body or number <= last:
            break  # another result
        names = names or [name for name, _ in _cells(text[head.start() : body.end()])]
        lines.add_row((head.start(), body.end()))
        last = number
    if not names:
        raise NotThisFormat
    footer = NONBLANK_LINE.search(text, lines.ends[-1])
    if not (footer and lines.add_footer(footer)):
        lines.stated.append(last)
    lines.framing[0] = lines.starts[0], lines.starts[0]
    lines.strays.append((lines.ends[-1], len(text)))

    def split(row: str) -> list[str]:
        return [value for _, value in _cells(row)]

    is_cut = len(split(text[lines.starts[-1] : lines.ends[-1]])) < len(names)
    claims = Claims(Evidence.SIGNATURE, unfinished="The last row is cut short." if is_cut else "")
    return grid_table(lines, distinct_names(names), split, claims).document("table", "rows")


def _cells(row: str) -> list[tuple[str, str]]:
    head, *lines = row.rstrip().split("\n")
    mark = "|" if head[0] == "-" else ":"
    at = lines[0].find(mark) if lines else 0
    cells: list[tuple[str, list[str]]] = []
    for line in lines:
        name = line[:at].strip() if line[at : at + 1] == mark else None
        value = line if name is None else line[at + 2 :].rstrip()
        if name or not cells:
            cells.append((name or "", [value]))
        else:
            above = cells[-1][1]
            above[-1:] = [above[-1].removesuffix("+").rstrip(), value]
    return [(name, "\n".join(values)) for name, values in cells]
