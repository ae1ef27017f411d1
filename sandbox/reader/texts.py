"""The texts that a reader holds, and each form of one once a request has needed it."""

import gc
import re
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from policies.base.json_values import compact_json
from policies.base.utf8 import well_formed
from sandbox.reader.formats.choose import parse, parse_lines
from sandbox.reader.formats.model import Document
from sandbox.reader.formats.rows.table import DataDocument
from sandbox.reader.formats.seeking import line_feeds
from sandbox.reader.search.index import Index

_MOST_CHARACTERS, _MOST_TEXTS = 24_000_000, 200
_WORTH_COLLECTING = 1_000_000
_SAMPLED = 100_000
_HUNK = re.compile(r"^@@+ -\d.*\n(?>[ +\\-].*\n)*+", re.MULTILINE)
_ONLY_LINES = "Parsing it passed the limits of time or memory, so it is read as plain lines."


class Text:
    def __init__(self, content: str, as_lines: bool = False) -> None:
        self.content = content
        self._as_lines = as_lines

    def has(self, form: str) -> bool:
        return form in vars(self)

    @cached_property
    def document(self) -> Document:
        if self._as_lines:
            return replace(parse_lines(self.content), doubts=[_ONLY_LINES])
        return parse(self.content)

    @property
    def lines(self) -> int:
        return line_feeds(self.content) + (self.content[-1:] not in ("", "\n"))

    @property
    def is_code(self) -> bool:
        """Or mostly patches, in whichever format: `git show`, `git log -p`, a chain of commands."""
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


class Texts(OrderedDict[str, Text]):
    """By name, the least recently used first."""

    _uncollected = 0

    def make_room(self, characters: int, keep: Collection[str]) -> None:
        """Before the next text is parsed, since old and new may not fit together."""
        characters += sum(len(text.content) for text in self.values())
        for name in list(self):
            if name in keep:
                self.move_to_end(name)
            elif characters > _MOST_CHARACTERS or len(self) > _MOST_TEXTS:
                dropped = len(self.pop(name).content)
                characters -= dropped
                self._uncollected += dropped
        if self._uncollected > _WORTH_COLLECTING:  # Documents and indexes have cycles.
            self._uncollected = 0
            gc.collect()
