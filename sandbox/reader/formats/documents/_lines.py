"""The last resort: each line is a record. It assumes nothing, so it cannot fail."""

from policies.base.utf8 import clip
from sandbox.reader.formats.claims import WHOLE, Claims, Evidence
from sandbox.reader.formats.line_scan import LinePattern, consecutive, first_lines
from sandbox.reader.formats.model import Document, Rank, Record, Section

_WRITTEN = LinePattern(r"[^\S\n]*+\S")


def parse(text: str) -> Document:
    def read(start: int, line: str) -> Record:
        return Record(start, start + len(line), clip(line[:400], 80), {"text": line}, line)

    records = consecutive(text, _WRITTEN.starts(text), read)
    outline = [Section("Starts", first_lines(text), Rank.DETAIL)]
    claims = Claims(Evidence.NONE, WHOLE)
    return Document(
        "text", "non-empty lines", text, records, ["text"], lambda _: outline, claims=claims
    )
