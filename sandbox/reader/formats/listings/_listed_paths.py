"""What directory trees and lists of paths share: an entry, and the outline of many."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sandbox.reader.formats.claims import Claims
from sandbox.reader.formats.line_scan import loose
from sandbox.reader.formats.model import (
    Document,
    Identity,
    LazyRecords,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
)
from sandbox.reader.formats.sections import common_folder, quotes, tally

ROUNDED_NOTE = "size is in bytes, from figures that were rounded"


class ListedPath(NamedTuple):
    start: int
    end: int
    path: str
    type: str | None = None
    """None where only its having children can tell."""
    size: int | None = None


def listing_document(
    kind: str,
    text: str,
    entries: Sequence[ListedPath],
    claims: Claims,
    note: str = "",
    leaves: str | None = "file",
) -> Document:
    """`leaves` is the type of an entry that has neither a mark nor children."""
    if not entries:
        raise NotThisFormat
    parents = {entry.path.replace("\\", "/").rpartition("/")[0] for entry in entries}
    types = [
        entry.type or ("directory" if entry.path.replace("\\", "/") in parents else leaves)
        for entry in entries
    ]
    sized = any(entry.size is not None for entry in entries)

    def read(index: int) -> Record:
        start, end, path, _, size = entries[index]
        fields: dict[str, Value] = {"path": path, "type": types[index]}
        if sized:
            fields["size"] = size
        title = path + "/" * (types[index] == "directory")
        return Record(start, end, title, fields, text[start:end] if sized else title)

    rest = loose(text, ((entry.start, entry.end) for entry in entries))
    return Document(
        kind,
        "entries",
        text,
        LazyRecords([entry.start for entry in entries], read, [entry.end for entry in entries]),
        ("path", "type", "size") if sized else ("path", "type"),
        lambda _: _outline(text, entries, types, rest, note),
        rest,
        identity=Identity(["path"], "size" if sized else None),
        claims=claims,
    )


def in_bytes(size: str) -> int | None:
    """`970`, `1.5K`, `11.71 KB`."""
    found = re.fullmatch(r"(\d{1,18})([.,]\d{1,3})? ?([KMGT]?)i?B?", size.upper().replace("I", "i"))
    if not found:
        return None
    number = float(found[1] + found[2].replace(",", ".")) if found[2] else int(found[1])
    return round(number * (1 << 10 * " KMGT".index(found[3] or " ")))


def _outline(
    text: str, entries: Sequence[ListedPath], types: list[str | None], rest: list[Record], note: str
) -> Iterator[Section]:
    yield quotes("Note", filter(None, [note]), Rank.VITAL)
    if rest and rest[-1].start > entries[-1].start:
        yield quotes("Ends", str(rest[-1].text).split("\n")[-2:], Rank.VITAL)
    yield tally("Types", Counter(types))
    sized = [e for e, kind in zip(entries, types, strict=True) if e.size and kind != "directory"]
    largest = heapq.nlargest(20, sized, lambda entry: entry.size or 0)
    yield Section("Largest", [(e.path, f" {e.size:,} B") for e in largest], inline=True)
    paths = [entry.path.replace("\\", "/") for entry in entries]
    # `find` lists first the folder that it searched, without a slash.
    opens_with_root = paths[-1].startswith(paths[0].rstrip("/") + "/") and len(paths) > 1
    root = common_folder(paths[1:] if opens_with_root else paths)
    yield quotes("Under", [root] if root not in ("", "./") else [])
    top: Counter[str] = Counter()
    second: Counter[str] = Counter()
    for path, kind in zip(paths, types, strict=True):
        parts = (path + "/" * (kind == "directory"))[len(root) :].split("/", 2)
        top[parts[0] + "/" * (len(parts) > 1)] += kind != "directory"
        if len(parts) > 2:
            second[f"{parts[0]}/{parts[1]}/"] += kind != "directory"
    noun = "leaves" if None in types else "files"
    folders = [(name, f" {n or ''}".rstrip()) for name, n in top.items() if name[1:][-1:] == "/"]
    yield Section(f"Top folders, with their {noun}", folders, Rank.MAIN, inline=True)
    files = [name for name in top if name and not name.endswith("/")]
    yield Section(f"Top {noun}", files, Rank.CONTEXT if folders else Rank.MAIN, inline=True)
    yield tally("Largest below", +second)
    suffixes = (re.search(r"\.\w{1,10}$", path[-12:]) for path in paths)
    yield tally("Extensions", Counter(found[0] for found in suffixes if found), Rank.ASIDE)
    yield quotes("First", [text[entries[0].start : entries[0].end]], Rank.ASIDE)
