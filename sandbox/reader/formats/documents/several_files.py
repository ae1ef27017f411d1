"""Files one after another under their names, from `head` or a filesystem server.

Each is divided by its own format, so that no table or section runs on into the next file.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from policies.base.utf8 import utf8_length
from sandbox.reader.formats.line_scan import loose, with_spans
from sandbox.reader.formats.model import (
    WHOLE,
    Claims,
    Composite,
    Document,
    Evidence,
    Fit,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
)
from sandbox.reader.formats.sections import hinted_first, quote

_OPENERS = (
    re.compile(r"(?:\A|\n---\n)([^\n:/]{0,300}+(?:/|:\\)[^\n:]{1,500}+):(?:\n|(?= Error - ))"),
    re.compile(r"(?:\A|\n)==> (.{1,500}) <== *+\n"),
)
_LARGEST = 5_000_000
_MOST_FILES, _OUTLINED_FILES = 500, 10


class _File(NamedTuple):
    name: str
    start: int
    text: str
    document: Document

    @property
    def is_unread(self) -> bool:
        """Whether the filesystem server gave an error in its place."""
        return self.text.startswith(" Error - ")


def recognise(sample: str) -> Fit:
    return Fit.CERTAIN if any(opener.match(sample[:1000]) for opener in _OPENERS) else Fit.NONE


def parse(text: str) -> Composite:
    opener = next(opener for opener in _OPENERS if opener.match(text[:1000]))
    heads = list(opener.finditer(text)) if len(text) <= _LARGEST else []
    if not 2 <= len(heads) <= _MOST_FILES:
        raise NotThisFormat
    texts = [text[head.end() : end] for head, (_, end) in with_spans(heads, len(text))]
    names, starts = [head[1] for head in heads], [head.end() for head in heads]
    titles = [Record(*head.span(1), head[1], {}, head[1]) for head in heads]

    def assemble(*documents: Document) -> Document:
        return _join(text, [*map(_File, names, starts, texts, documents)], titles)

    return Composite(texts, assemble)


def _join(text: str, files: Sequence[_File], titles: Sequence[Record]) -> Document:
    doubts = [f"{file.name}: {doubt}" for file in files for doubt in file.document.doubts]
    return Document(
        f"{len(files)} files",
        "parts",
        text,
        [record for file in files for record in _parts(file)],
        ("file", "title", "text"),
        lambda hints: _outline(files, hints),
        titles,
        is_code=sum(len(file.text) for file in files if file.document.is_code) > len(text) / 2,
        claims=Claims(Evidence.SIGNATURE, WHOLE, doubts=doubts),
    )


def _parts(file: _File) -> Iterator[Record]:
    # The spans of a rendering, as of HTML, are not those of the file.
    own = file.document.records if file.document.text == file.text else ()
    between = loose(file.text, ((record.start, record.end) for record in own))
    for part in sorted([*own, *between], key=lambda part: part.start):
        body = file.text[part.start : part.end]
        fields: dict[str, Value] = {"file": file.name, "title": part.title, "text": body}
        start, end = file.start + part.start, file.start + part.end
        yield Record(start, end, part.title, fields, body, file.name, part.weight)


def _outline(files: Sequence[_File], hints: Sequence[str]) -> Iterator[Section]:
    failed = [file for file in files if file.is_unread]
    yield Section("Not read", [(f"{f.name}:", f" {quote(f.text)}") for f in failed], Rank.VITAL)
    described = [
        (file.name, f": {utf8_length(file.text):,} B of {file.document.format}")
        for file in files
        if not file.is_unread
    ]
    yield Section("Files", hinted_first(described, hints), Rank.VITAL)
    for file in files[:_OUTLINED_FILES]:
        if file.document.claims.evidence > Evidence.STYLE:
            sections = (part for part in file.document.outline(hints) if isinstance(part, Section))
            vital = (part for part in sections if part.rank == Rank.VITAL)
            yield Section(f"In {file.name}", vital, Rank.MAIN)
