"""Source code, with or without line numbers in a gutter. A record is a definition."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from sandbox.reader.formats.claims import DOCUMENT
from sandbox.reader.formats.documents import plain
from sandbox.reader.formats.documents._definitions import Definition, find_definitions
from sandbox.reader.formats.line_scan import LinePattern, first_lines, sample_lines, spans
from sandbox.reader.formats.model import Document, Pieces, Rank, Record, Section, Value
from sandbox.reader.formats.sections import favour, quote, quotes

_GUTTER = LinePattern(r" *+(\d{1,7})(?:\t|→|\| ?|: ?| \| ?|$)")
_COMMENT = re.compile(r"\s*+(?://|/\*|\*|#(?: |$|#)|-- )")
_DOCSTRING = re.compile(r'""".*?(?:"""|\Z)|/\*\s.*?(?:\*/|\Z)', re.S)
_STATEMENT = LinePattern(
    r"\s*+(?:(?:import|from|package|using|use|require|return|const|let|var|def|class|fn|func|pub"
    r"|function|export|public|private|local|raise|assert|elif|yield|await)\b(?! \w+ \w+ \w+ \w+)"
    r"|#(?:include|define|if|endif)|@\w|(?:end|fi|done|esac|then|else:?|try:|pass)$"
    r"|(?:if|for|while|with|except)\b.*(?::|then|do)$|[\w.]++\(|[\w.\[\]]++ (?:[-+|:]?=) .*[(\[]"
    r"|(?:self|this)\.|[)}\]]++[,;]?$|.*+(?<=[;{]))"
)
_DECLARATION = LinePattern(
    r"(?:#!/|#include [<\"]|#define |#ifndef |#pragma |"
    r"import (?!\w+: )[\w{*\"(]|from [\w.]+ import |package [\w.]+;?$"
    r"|use [\w:]+.*;|using [\w.]+;|<\?php|['\"]use strict|(?:const|var) .* = require\("
    r"|__\w+__ = )"
)
_FENCED = re.compile(r"^```.*?(?:^```|\Z)", re.M | re.S)
_SQL = LinePattern("(?:CREATE|INSERT|ALTER|DROP) [A-Z]")
_HEADER = re.compile(
    r"""^r?(?:"{3}|'{3})(.*?)(?:"{3}|'{3})|^/\*(.*?)\*/|((?>^(?:#(?![!a-z\[])|//|--)[^\n]*+\n)++)""",
    re.M | re.S,
)
_BOILERPLATE = re.compile(r"(?i)copyright|licen[sc]e|-\*-|warrant|frozen_string|\+build|go:build")
_LARGEST_MEAN = 10_000
"""With fewer definitions than one in so many characters, the rest have a shape not known here."""
_STYLE = LinePattern(r"[ \t]++[a-z-]++: ?[^;\n]++;$")


def bid(sample: str) -> float:
    code = _without_gutter(sample)[0]
    numbered = code is not sample
    if code.count("\n```") > 3:
        code = _FENCED.sub("", code)  # the examples in a document do not make it a program
    lines = sample_lines(_DOCSTRING.sub("", code), 500)
    lines = [line for line in lines if not _COMMENT.match(line)][:250]
    share = _STATEMENT.share(lines)
    declares = len(_DECLARATION.findall(code))
    if not declares and len(_SQL.findall(code)) > 3:
        return 0.0  # a dump, which is better read statement by statement
    defines = len(find_definitions("\n".join(lines))) if share > 0.1 else 0
    opens = code.startswith(('"""', 'r"""')) or bool(lines and _DECLARATION.match(lines[0]))
    # Sure code outbids the tables, whose tabs, commas and numbered rows it also has.
    if code.startswith("#!/") or (share > 0.3 and (opens or (declares and defines))):
        return 0.9
    if share > 0.3 and (declares or defines > 1):
        return 0.9 if numbered else 0.66
    if len(_STYLE.findall(code)) > len(lines) / 3 and "{" in code:
        return 0.86
    return 0.5 if opens or (share > 0.15 and declares and defines) else 0.0


def parse(text: str) -> Document:
    code, first_number = _without_gutter(text)
    found = find_definitions(code)
    if len(found) <= len(text) // _LARGEST_MEAN:
        return replace(plain.parse(text), format="source code", is_code=True, claims=DOCUMENT)
    offsets = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    starts = [offsets[definition.first_line] for definition in found]
    opening = text[: starts[0]].rstrip()
    records = []
    above: list[Definition] = []
    for definition, (start, end) in zip(found, spans(starts, len(text)), strict=True):
        above = [outer for outer in above if outer.indent < definition.indent]
        name = ".".join(part.name for part in [*above[-2:], definition])
        above.append(definition)
        body, line = text[start:end].rstrip(), definition.line + first_number
        fields: dict[str, Value] = {"title": name, "line": line, "text": body}
        records.append(Record(start, start + len(body), f"{quote(name, 90)}:{line}", fields, body))
    return Document(
        "source code",
        "definitions",
        text,
        records,
        ("title", "line", "text"),
        lambda hints: _outline(code, found, first_number, hints),
        [Record(0, len(opening), "", {}, opening)] if opening else [],
        is_code=True,
        claims=DOCUMENT,
    )


def _without_gutter(text: str) -> tuple[str, int]:
    """The code alone, line for line, and the number that its first line has in the file."""
    numbers = [(i, _GUTTER.match(line)) for i, line in enumerate(text[:8000].split("\n")[:40])]
    shifts = [int(found[1]) - index for index, found in numbers if found]
    if len(shifts) < max(3, 0.7 * len(numbers)) or len(set(shifts)) > 1:
        return text, 1
    return re.sub(f"(?m)^{_GUTTER.source}", "", text), shifts[0]


def _outline(
    code: str, found: Sequence[Definition], first_number: int, hints: Sequence[str]
) -> Iterator[Section]:
    yield Section("Starts", (line for line in first_lines(code) if len(line) > 12), Rank.ASIDE)
    yield quotes("About", _purpose(code, found[0].line), Rank.MAIN)
    margin = min(definition.indent for definition in found)
    groups: dict[str, list[Pieces]] = {"Types": [], "Functions": [], "Methods": []}
    for definition in found:
        nested = definition.indent > margin or "." in definition.name
        label = "Types" if definition.is_type else "Methods" if nested else "Functions"
        groups[label].append((definition.name, f":{definition.line + first_number}"))
    for label, names in groups.items():
        # What a module offers comes before what it keeps to itself.
        names = favour(sorted(names, key=lambda name: name[0].startswith("_")), hints)
        yield Section(f"{label} ({len(names)})", names, Rank.VITAL, inline=True)


def _purpose(code: str, first_definition: int) -> list[str]:
    """The first paragraph of the module's docstring or comments that is not a legal notice."""
    head = "\n".join(code[:12_000].split("\n")[:first_definition]) + "\n"
    for found in sorted(_HEADER.finditer(head), key=lambda found: found.lastindex != 1):
        comment = re.sub(r"(?m)^[ \t#/*!=-]+", "", found[found.lastindex or 0])
        for paragraph in comment.split("\n\n"):
            if _BOILERPLATE.search(paragraph):
                break
            if len(paragraph.split()) > 2:
                return [" ".join(paragraph.split())]
    return []
