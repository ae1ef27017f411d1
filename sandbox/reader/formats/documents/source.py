"""Source code, with or without line numbers in a gutter. A record is a definition."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from policies.base.utf8 import GAP, clip, utf8_length
from sandbox.reader.formats.documents import plain
from sandbox.reader.formats.documents.passages import within
from sandbox.reader.formats.excerpt import excerpt
from sandbox.reader.formats.line_scan import LinePattern, sample_lines, spans
from sandbox.reader.formats.model import (
    DOCUMENT,
    Document,
    Fit,
    Rank,
    Record,
    Section,
    Value,
    View,
)
from sandbox.reader.formats.pointers import telling_words
from sandbox.reader.formats.sections import quote, quotes

_MODIFIER = (
    r"(?:(?:export|default|pub(?:\([\w ]+\))?|public|private|protected|internal|static|final"
    r"|abstract|async|unsafe|extern(?: \"C\")?|override|open|sealed|data|inline|virtual"
    r"|partial|declare|local|suspend|synchronized|const(?= fn)|typedef) )"
)
_KEYWORD = (
    r"(?:def|defp|defmodule|class|function\*?|fn|fun|func|sub|struct|enum|union|trait|interface"
    r"|module|namespace|mod|object|record|protocol|extension|macro_rules!|type"
    r"|message|service|rpc|proc)"
)
_CONTROL_WORD = (
    r"(?:if|else|els?if|unless|until|for|foreach|while|switch|catch|returns?"
    r"|with|new|throw|await|case|do)\b"
)
_PARAMETERS = r"\((?>[^(){};]|\([^(){};]{0,200}+\)){0,600}+\)"
_SHAPES = (
    rf"(?>{_MODIFIER})*+(?P<keyword>{_KEYWORD}) "
    r"(?:\((?:\w++ )?\*?(?P<receiver>\w++)[^)\n]{0,80}\) )?"
    r"(?P<a>[\w$.:?!]*[\w?!])"
    r"(?=\s?[({<\[=]|:$|: [A-Z]|;$|$| (?:extends|implements|struct|interface|func|do$|[:<]))",
    r"(?:unsafe )?(?P<b>impl\b[^{\n]{1,120}?) ?(?:\{|$)",
    rf"(?>{_MODIFIER})*+(?:const|let|var) (?P<c>[\w$]++)(?:: [^=\n]{{1,80}})? = (?:async )?"
    rf"(?:function\b|(?:{_PARAMETERS}|\w+)(?:: [^=\n]{{1,80}})? =>)",
    r"(?P<d>[\w$.]++) (?:=|<-) (?:async )?function\b",
    # C, Java and their kin, methods in JavaScript, and shell functions
    rf"(?!{_CONTROL_WORD})(?:[\w<>\[\],.*&:?]++ ++){{0,7}}[*&]*+(?!{_CONTROL_WORD}|function\b)"
    rf"(?P<e>[A-Za-z_$~][\w$]*+(?>::~?\w++)*+) ?{_PARAMETERS}"
    r"[\w :<>\[\],.|&?-]{0,100}+\s{0,40}+\{",
    # At the margin, a prototype in a header or a definition in the old style of C
    rf"(?<![ \t])(?!{_CONTROL_WORD}|typedef|assert|raise|import|from)(?:\w++[ *]++){{1,7}}"
    rf"(?P<g>[a-z_]\w*+) ?{_PARAMETERS}(?:;|$| __| [A-Z]{{2}})",
    r"(?:describe|it|test)\((?P<f>['\"`].{1,100}?['\"`]),",
)
_DEFINITION = LinePattern(rf"(?P<indent>[ \t]{{0,16}}+)(?=\w)(?:{'|'.join(_SHAPES)})")
_CALLABLE = re.compile(r"defp?$|f|sub|macro|rpc|proc")
_PREAMBLE = re.compile(r"[ \t]*+(?:@\w|#\[|//|/\*|\*|# |\[\w.*\]$|template ?<)")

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
_LONGEST_SIGNATURE, _MOST_POINTED = 160, 3
_STYLE = LinePattern(r"[ \t]++[a-z-]++: ?[^;\n]++;$")


class _Definition(NamedTuple):
    line: int
    """Of its name, counted from 0."""
    first_line: int
    """Of the comments and decorators above it."""
    indent: int
    name: str
    is_type: bool


def recognise(sample: str) -> Fit:
    code = _without_gutter(sample)[0]
    numbered = code is not sample
    if code.count("\n```") > 3:
        code = _FENCED.sub("", code)  # the examples in a document do not make it a program
    lines = sample_lines(_DOCSTRING.sub("", code), 500)
    lines = [line for line in lines if not _COMMENT.match(line)][:250]
    share = _STATEMENT.share(lines)
    declares = len(_DECLARATION.findall(code))
    if not declares and len(_SQL.findall(code)) > 3:
        return Fit.NONE  # a dump, which is better read statement by statement
    defines = len(_find_definitions("\n".join(lines))) if share > 0.1 else 0
    opens = code.startswith(('"""', 'r"""')) or bool(lines and _DECLARATION.match(lines[0]))
    # Code has tabs, commas and numbered rows too, so it must be certain to come before a table.
    if code.startswith("#!/") or (share > 0.3 and (opens or (declares and defines))):
        return Fit.CERTAIN
    if share > 0.3 and (declares or defines > 1):
        return Fit.CERTAIN if numbered else Fit.LIKELY
    if len(_STYLE.findall(code)) > len(lines) / 3 and "{" in code:
        return Fit.CERTAIN
    return Fit.POSSIBLE if opens or (share > 0.15 and declares and defines) else Fit.NONE


def parse(text: str) -> Document:
    code, first_number = _without_gutter(text)
    found = _find_definitions(code)
    if len(found) <= len(text) // _LARGEST_MEAN:
        return replace(plain.parse(text), format="source code", is_code=True, claims=DOCUMENT)
    offsets = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    starts = [offsets[definition.first_line] for definition in found]
    opening = text[: starts[0]].rstrip()
    records = []
    above: list[_Definition] = []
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
    code: str, found: Sequence[_Definition], first_number: int, hints: Sequence[str]
) -> Iterator[Section | View]:
    yield quotes("About", _purpose(code, found[0].line), Rank.MAIN)
    yield View(partial(_definitions, code, found, first_number, telling_words(hints)))


def _definitions(
    code: str, found: Sequence[_Definition], first_number: int, words: Sequence[str], room: int
) -> str:
    """Each definition's first line if all fit, else its name; and the code of those asked for."""
    lines = code.split("\n")

    def numbered(line: int) -> str:
        return f"{line + first_number}: {clip(lines[line].rstrip(), _LONGEST_SIGNATURE)}"

    def signature(index: int) -> str:
        return numbered(found[index].line)

    named = [at for at, definition in enumerate(found) if definition.name.lower() in words]
    label = "Definitions, by line:\n"
    room -= len(label)
    bodies = []
    for index in named[:_MOST_POINTED]:
        own = found[index]
        end = next((d.first_line for d in found[index + 1 :] if d.indent <= own.indent), len(lines))
        heading = f"Code of {own.name}:"
        share = room // 2 // len(named[:_MOST_POINTED]) - utf8_length(f"\n{heading}\n{GAP}\n")
        if shown := list(within(share, numbered, range(own.line, end))):
            bodies += [heading, *map(numbered, shown), *([GAP] if shown[-1] < end - 1 else [])]
    room -= sum(utf8_length(line) + 1 for line in bodies)
    if len(list(within(room, signature, range(len(found))))) == len(found):
        listing = "\n".join(map(signature, range(len(found))))
    else:
        listing = _names(found, first_number, room)
    return "\n".join([label + listing, *bodies]) if listing else ""


def _names(found: Sequence[_Definition], first_number: int, room: int) -> str:
    """Outer definitions before inner ones, and what a module offers before what it keeps."""
    margin = min(definition.indent for definition in found)

    def name(index: int) -> str:
        own = found[index]
        return f"{'.' if own.indent > margin else ''}{own.name}:{own.line + first_number}"

    def rank(index: int) -> tuple[int, bool]:
        own = found[index]
        return (margin if own.is_type else own.indent), own.name.startswith("_")

    legend = "\n(A dot marks what is inside an earlier definition.)"
    if all(definition.indent == margin for definition in found):
        legend = ""
    wanted = sorted(range(len(found)), key=rank)
    names = excerpt(len(found), name, wanted, room - len(legend), "more")
    return names and names.replace("\n", " ") + legend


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


def _find_definitions(code: str) -> list[_Definition]:
    lines = code.split("\n")
    found: list[_Definition] = []
    line = position = 0
    in_docstring = False
    # Elsewhere three quotes are too rare to trust that they come in pairs.
    has_docstrings = code.count('"""') % 2 == 0
    for match in _DEFINITION.scan(code):
        line += code.count("\n", position, match.start())
        if has_docstrings and code.count('"""', position, match.start()) % 2 == 1:
            in_docstring = not in_docstring
        position = match.start()
        if in_docstring:
            continue
        first, floor = line, found[-1].line + 1 if found else 0
        while first > floor and _PREAMBLE.match(lines[first - 1]):
            first -= 1
        name = ".".join(filter(None, (match["receiver"], match[match.lastindex or 0])))
        is_type = bool(match["keyword"]) and not _CALLABLE.match(match["keyword"])
        found.append(_Definition(line, first, len(match["indent"]), name, is_type))
    return found
