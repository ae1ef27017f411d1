"""JSON Lines: an object or a list a line. A broken line costs only itself."""

import json
import re
from array import array
from typing import Any

from policies.base.json_values import compact_json
from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.data._claims import FRAMING
from sandbox.reader.formats.data._json_syntax import is_strict, too_deep
from sandbox.reader.formats.data._nodes import MAX_DEPTH
from sandbox.reader.formats.model import Document, NotThisFormat
from sandbox.reader.formats.rows.lists import Listing, Lists
from sandbox.reader.formats.rows.table import Table, stray_text
from sandbox.reader.formats.rows.values import decimal, flatten

_LINE = re.compile(r"[^\s,](?:.*[^\s,])?")
_LOOKS_WHOLE = re.compile(r'\{\s*".*\},?\s*|\[(?!\s*\{).*,.*\],?\s*')
_RECORD_START = re.compile(
    r'\{\s*(?:"|$)|\[\s*(?:["\[{]|-?[\d.]+\s*,)|.*\{"[^"\n]+":', re.MULTILINE
)
_check = json.JSONDecoder(strict=False).decode
_decode = json.JSONDecoder(strict=False, parse_float=decimal).decode


def bid(sample: str) -> float:
    lines = [line for line in sample.split("\n")[:-1] if line.strip()][:200]
    if len(lines) < 3 or lines[0].strip() == "[":
        return 0
    whole = sum(bool(_LOOKS_WHOLE.fullmatch(line)) and _is_record(line) for line in lines)
    return 0.96 if whole > 0.6 * len(lines) else 0


def parse(text: str) -> Document:
    starts, ends = array("q"), array("q")
    broken = []
    for line in _LINE.finditer(text):
        if _is_record(line[0]):
            starts.append(line.start())
            ends.append(line.end())
        elif not FRAMING.match(line[0]):
            broken.append(line.span())
    if len(starts) <= len(broken):
        raise NotThisFormat

    def item(index: int) -> Any:
        return _decode(text[starts[index] : ends[index]])

    def whole() -> str:
        written = f"[{','.join(text[s:e] for s, e in zip(starts, ends, strict=True))}]"
        return written if is_strict(written) else compact_json(list(map(item, range(len(starts)))))

    table = Table(text, starts, ends, lambda index: flatten(item(index)))
    table.loose = [record for start, end in broken for record in stray_text(text, start, end)]
    # Other lines are strays, such as what the same command wrote to stderr.
    torn = [end for start, end in broken if _RECORD_START.match(text, start)]
    is_cut = bool(torn) and torn[-1] > ends[-1]
    table.unparsed = len(torn) - is_cut
    unfinished = "The last record is cut off; counts are of what came before." * is_cut
    table.claims = Claims(Evidence.PARSER, framing=FRAMING.match, unfinished=unfinished)
    table.lists = Lists(Listing((), len(starts), item))
    table.whole_json = whole
    return table.document("JSON Lines", "records")


def _is_record(line: str) -> bool:
    if line[0] not in "{[" or (len(line) > 2 * MAX_DEPTH and too_deep(line)):
        return False
    try:
        _check(line.rstrip(", "))
    except (ValueError, RecursionError):
        return False
    return True
