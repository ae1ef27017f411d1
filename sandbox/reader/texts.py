"""A stored text, and each form of it once a request has needed that."""

import re
from dataclasses import replace
from functools import cached_property

from policies.base.json_values import compact_json
from policies.base.utf8 import well_formed
from sandbox.reader.formats.choose import parse, parse_lines
from sandbox.reader.formats.model import Document, ReadingHints
from sandbox.reader.formats.rows.table import DataDocument
from sandbox.reader.formats.seeking import line_feeds
from sandbox.reader.paging import PLAIN_LINES
from sandbox.reader.search.index import Index

_SAMPLED = 100_000
_HUNK = re.compile(r"^@@+ -\d.*\n(?>[ +\\-].*\n)*+", re.MULTILINE)


class Text:
    """With `as_lines`, no format is tried."""

    def __init__(
        self, content: str, as_lines: bool = False, hints: ReadingHints | None = None
    ) -> None:
        self.content, self.as_lines, self.hints = content, as_lines, hints or ReadingHints()

    @cached_property
    def document(self) -> Document:
        if self.as_lines:
            return replace(parse_lines(self.content), doubts=[PLAIN_LINES])
        return parse(self.content, self.hints)

    @property
    def lines(self) -> int:
        ended = line_feeds(self.content)
        return ended if self.content[-1:] in ("", "\n") else ended + 1

    @property
    def is_code(self) -> bool:
        """Whether it is source code or mostly patches, as from `git show` or `git log -p`."""
        start = self.document.text[:_SAMPLED]
        return self.document.is_code or sum(map(len, _HUNK.findall(start))) > len(start) * 0.4

    @cached_property
    def index(self) -> Index:
        return Index(self.document)

    @cached_property
    def json(self) -> str:
        """For jq: the value of a nested format; of any other, the list of its rows."""
        document = self.document
        if isinstance(document, DataDocument) and document.whole_json:
            return well_formed(document.whole_json())
        return well_formed(f"[{','.join(compact_json(each.fields) for each in document.records)}]")
