"""Files one after another under their names, from `head` or a filesystem server.

Each is divided by its own format, so that no table or section runs on into the next file.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from policies.base.utf8 import utf8_length
from sandbox.reader.formats.documents.passages import fair_shares, shorten
from sandbox.reader.formats.excerpt import excerpt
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
    View,
)
from sandbox.reader.formats.sections import common_folder, quote

_PATH = r"[^\n:/]{0,300}+(?:/|:\\)[^\n:]{1,500}+"
# What follows a key of YAML is indented, or a list.
_BARE_NAME = r"[\w.-]{1,100}\.[a-z]{1,5}(?=:\n[^\s-])|[^\n:]{1,300}+(?=: Error - )"
_OPENERS = (
    re.compile(rf"(?:\A|\n---\n)({_PATH}|{_BARE_NAME}):(?:\n|(?= Error - ))"),
    re.compile(r"(?:\A|\n)==> (.{1,500}) <== *+\n"),
)
_LARGEST = 5_000_000
_COMPLAINT = re.compile(r"\n((?:head|tail): (?:cannot open|error reading) .*)")
_MOST_FILES, _MOST_NAMED = 500, 3
_SMALLEST_SHARE, _SMALLEST_VIEW = 40, 350
_LONG_FOLDER = 20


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
    failed = [f"{file.name}: {quote(file.text, 200)}" for file in files if file.is_unread]
    failed += (quote(line, 200) for line in _COMPLAINT.findall(text))
    notices = [f"Not read: {failure}" for failure in failed[:_MOST_NAMED]]
    if rest := failed[_MOST_NAMED:]:
        notices.append(f"{len(rest):,} more could not be read.")
    read = [file for file in files if not file.is_unread]
    return Document(
        f"{len(files)} files",
        "parts",
        text,
        [record for file in files for record in _parts(file)],
        ("file", "title", "text"),
        lambda hints: [
            Section("Also not read", rest, Rank.VITAL),
            View(partial(_shares, read, hints)),
        ],
        titles,
        is_code=sum(len(file.text) for file in files if file.document.is_code) > len(text) / 2,
        claims=Claims(Evidence.SIGNATURE, WHOLE, doubts=doubts),
        notices=notices,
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


def _shares(files: Sequence[_File], hints: Sequence[str], room: int) -> str:
    """Every file's name, and an equal share of each. A small one leaves its rest to the others."""
    sizes = [utf8_length(file.text.strip("\n")) for file in files]
    folder = common_folder([file.name for file in files])
    folder = folder if len(folder) >= _LONG_FOLDER else ""
    shown = [f"Under {folder}"] if folder else []
    room -= utf8_length(f"Under {folder}\n")
    names = [f"{f.name.removeprefix(folder)} ({utf8_length(f.text):,} B)" for f in files]
    titles = [f"==> {name} <==" for name in names]
    left = room - sum(utf8_length(title) + 2 for title in titles)
    if left < _SMALLEST_SHARE * len(files):
        listing = excerpt(len(files), names.__getitem__, range(len(files)), room, "files")
        return "\n".join([*shown, listing]) if listing else ""
    spare = 0
    for file, title, size, share in zip(
        files, titles, sizes, fair_shares(sizes, left), strict=True
    ):
        share += spare
        body = file.text.strip("\n") if size <= share else _shortened(file, hints, share)
        spare = share - utf8_length(body)
        shown += (title, body)
    return "\n".join(filter(None, shown))


def _shortened(file: _File, hints: Sequence[str], room: int) -> str:
    if room >= _SMALLEST_VIEW:
        # The call names every file, which says nothing of what is wanted in this one.
        own = set(re.findall(r"\w+", file.name))
        outline = file.document.outline([hint for hint in hints if hint not in own])
        views = [part for part in outline if isinstance(part, View)]
        if shown := "\n".join(filter(None, (v.write(room // len(views) - 1) for v in views))):
            return shown
    return shorten(file.text, room)
