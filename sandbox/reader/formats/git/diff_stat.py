"""`git diff --stat` and `--numstat`: a file a line, with the number of lines that changed in it."""

import re
from collections.abc import Iterator, Sequence

from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.git._lines import STAT, stated_files
from sandbox.reader.formats.line_scan import LinePattern, around, sample_lines
from sandbox.reader.formats.model import (
    Document,
    Identity,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
)
from sandbox.reader.formats.sections import favour, quote, quotes

_DRAWN = LinePattern(r" ?(\S[^|\n]*+)\| ++(?:(\d{1,9})(?: [+-]*+)?|Bin\b.*|Unmerged)$")
_COUNTED = LinePattern(r"(?:(\d{1,9})\t(\d{1,9})|-\t-)\t([^\t\n]++)$")


def bid(sample: str) -> float:
    lines = sample_lines(sample)
    names = [found[3] for line in lines if (found := _COUNTED.match(line))]
    if sum(bool(re.search(r"/|\.[a-z]", name)) for name in names) > 0.8 * len(lines):
        return 0.89
    files = [line for line in lines if _DRAWN.match(line)]
    has_bars = sum(line.endswith(("+", "-")) for line in files) > len(files) / 4
    return 0.89 if has_bars and len(files) > len(lines) / 3 and _DRAWN.match(lines[0]) else 0.0


def parse(text: str) -> Document:
    is_drawn = bool(_DRAWN.match(text.lstrip("\n")))
    files = []
    for line in (_DRAWN if is_drawn else _COUNTED).scan(text):
        fields = _drawn(line) if is_drawn else _counted(line)
        title = quote(str(fields["file"]), 160)
        files.append(Record(line.start(), line.end() - 1, title, fields, line[0].strip()))
    if not files:
        raise NotThisFormat
    rest = around(text, files)

    def outline(hints: Sequence[str]) -> Iterator[Section]:
        yield quotes("Ends", re.findall(r"(?m)^ ?\d++ files? changed.*", text)[-3:], Rank.VITAL)
        if not is_drawn:
            sums = (sum(int(f.fields[side] or 0) for f in files) for side in ("added", "removed"))
            yield Section("Lines", ["+{}, -{}".format(*sums)], Rank.VITAL, inline=True)
        ranked = sorted(files, key=lambda file: -int(file.fields["changed"] or 0))
        names = [(file.title, f" {file.fields['changed'] or ''}".rstrip()) for file in ranked]
        yield Section("Most changed", favour(names, hints), Rank.MAIN, inline=True)
        yield Section("Deleted", re.findall(r"\n delete mode \d+ (.*)", text), inline=True)
        yield quotes("First", [str(files[0].text)])

    return Document(
        "diff summary",
        "files",
        text,
        files,
        list(files[0].fields),
        outline,
        rest,
        identity=Identity(["file"], "changed"),
        claims=Claims(Evidence.SHAPE, (), re.compile(STAT).match, stated_files(text, len(files))),
    )


def _drawn(line: re.Match[str]) -> dict[str, Value]:
    return {"file": line[1].rstrip(), "changed": int(line[2]) if line[2] else None}


def _counted(line: re.Match[str]) -> dict[str, Value]:
    added, removed = (int(line[1]), int(line[2])) if line[1] else (None, None)
    changed = None if added is None else added + (removed or 0)
    return {"added": added, "removed": removed, "file": line[3].rstrip(), "changed": changed}
