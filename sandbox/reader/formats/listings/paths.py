"""Lists of files: `find`, `git ls-files`, `ls -l`, `ls -R`, and `[DIR]` or `[FILE]` lines."""

import re

from sandbox.reader.formats.claims import Claims, Evidence, Total
from sandbox.reader.formats.line_scan import LinePattern, sample_lines
from sandbox.reader.formats.listings._listed_paths import (
    ROUNDED_NOTE,
    ListedPath,
    in_bytes,
    listing_document,
)
from sandbox.reader.formats.model import Document

_LONG = LinePattern(
    r"(?> *+\d++ ){0,2}+([-dlcbps])[-rwxsStT]{9}\S? .{1,80}? (\d{1,18}|[\d.,]+[KMGT]) ++"
    r"(?:\w{3} +\d+ +[\d:]+|\d+ \w{3} +[\d:]+|\d{4}-\d\d-\d\d [\d:.]+(?: [+-]\d{4})?) (.+)"
)
_TAGGED = LinePattern(r"\[(DIR|FILE)\] (.+)")
_SIZED = re.compile(r"(.*\S) +(\d[\d.]* [KMGT]?B)")
_TOTALS = LinePattern(r"Total: (\d{1,9}) files, (\d{1,9}) directories$")
_SUMS = re.compile(rf"total \S+$|Combined size: |{_TOTALS.source}")
_FRAMING = re.compile(rf"{_SUMS.pattern}|\S.*:$|(?:.* )?\.\.?/?$")
# What a tool says about a path, and what is drawn or written in code, is no path.
_NO_PATH = re.compile(r":\d+:|:\s|::|\t|  |^[\s<>{}\"'|#*+=-]|^\W+$|[,;{]$")
_PATH = LinePattern(r"(?:[A-Za-z]:)?[\w.@+~/\\\[\]()#%=,-]++(?: [\w.@+~/\\()&'-]++){0,3}$")
_FOLDER = LinePattern(r"(\S.*):$")
_TYPES = {"d": "directory", "DIR": "directory", "l": "link"}


def bid(sample: str) -> float:
    lines = sample_lines(sample)
    names = [line for line in lines if not _FOLDER.match(line) and not _SUMS.match(line)]
    if max(_LONG.share(names), _TAGGED.share(names)) > 0.8:
        return 0.87
    if (
        _PATH.share(names) < 0.9
        or sum(" " in line or "," in line for line in names) > len(names) / 3
    ):
        return 0.0
    filed = sum(bool(re.search(r"[/\\]|^[^@]*\.[A-Za-z]\w{0,5}$", line)) for line in names)
    recursive = bool(_FOLDER.match(lines[0]) and re.search(r"\n\n\S*/.*:\n", sample))
    return 0.75 if filed > 0.7 * len(names) or recursive else 0.0


def parse(text: str) -> Document:
    lines = sample_lines(text[:32_000])
    bare = not (_LONG.share(lines) or _TAGGED.share(lines))
    entries = []
    folder = ""
    for written in re.finditer(r"(?m)^.++", text):
        line, start = written[0].rstrip(), written.start()
        after_blank = not start or text.endswith("\n\n", 0, start)
        if after_blank and line.endswith(":") and not re.search(r" \w+:$", line[-40:]):
            folder = line[:-1].rstrip("/") + "/"
        elif line.strip() and (found := _read(line, bare)):
            name, kind, size = found
            if name not in (".", ".."):
                entries.append(ListedPath(start, start + len(line), folder + name, kind, size))
    is_rounded = re.search(r" [\d.,]+(?:[KMGT] | [KMGT]B\n)", text[:32_000]) and not bare
    note = ROUNDED_NOTE if is_rounded else ""
    stated = [int(files) + int(folders) for files, folders in _TOTALS.findall(text)]
    totals = [Total("entries", sum(stated), len(entries))] if stated else []
    claims = Claims(Evidence.SHAPE, framing=_FRAMING.match, totals=totals)
    if bare and _may_be_folders(entries):
        note = "type is NULL where the list does not show whether a name is a file or a folder"
        return listing_document("file list", text, entries, claims, note, leaves=None)
    return listing_document("file list", text, entries, claims, note)


def _may_be_folders(entries: list[ListedPath]) -> bool:
    """As from `find -type d`: folders are listed, none is marked, and few names have a suffix."""
    paths = {entry.path for entry in entries}
    has_folders = len(paths & {path.rpartition("/")[0] for path in paths}) > 1
    suffixed = sum(bool(re.search(r"[^/]\.[A-Za-z]\w{0,5}$", path)) for path in paths)
    return has_folders and suffixed < len(paths) / 5 and not any(e.type for e in entries)


def _read(line: str, bare: bool) -> tuple[str, str | None, int | None] | None:
    if bare:
        is_remark = " " in line and not re.match(r"\S*[/\\]|.*\.\w{1,6}$", line)
        if is_remark or _NO_PATH.search(line):
            return None  # a remark, such as that the list was cut
        return line.removesuffix("/"), "directory" if line.endswith("/") else None, None
    if found := _LONG.match(line):
        name = found[3].partition(" -> ")[0] if found[1] == "l" else found[3].removesuffix("/")
        return name, _TYPES.get(found[1], "file"), None if found[1] in "bc" else in_bytes(found[2])
    if found := _TAGGED.match(line):
        sized = _SIZED.fullmatch(found[2][:1000])
        name, size = (sized[1], in_bytes(sized[2])) if sized else (found[2], None)
        return name, _TYPES.get(found[1], "file"), size
    return None
