"""Where definitions begin in source code, by the shapes that most languages share."""

import re
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern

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
_STATEMENT = (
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
    rf"(?!{_STATEMENT})(?:[\w<>\[\],.*&:?]++ ++){{0,7}}[*&]*+(?!{_STATEMENT}|function\b)"
    rf"(?P<e>[A-Za-z_$~][\w$]*+(?>::~?\w++)*+) ?{_PARAMETERS}"
    r"[\w :<>\[\],.|&?-]{0,100}+\s{0,40}+\{",
    # At the margin, a prototype in a header or a definition in the old style of C
    rf"(?<![ \t])(?!{_STATEMENT}|typedef|assert|raise|import|from)(?:\w++[ *]++){{1,7}}"
    rf"(?P<g>[a-z_]\w*+) ?{_PARAMETERS}(?:;|$| __| [A-Z]{{2}})",
    r"(?:describe|it|test)\((?P<f>['\"`].{1,100}?['\"`]),",
)
_DEFINITION = LinePattern(rf"(?P<indent>[ \t]{{0,16}}+)(?=\w)(?:{'|'.join(_SHAPES)})")
_CALLABLE = re.compile(r"defp?$|f|sub|macro|rpc|proc")
_PREAMBLE = re.compile(r"[ \t]*+(?:@\w|#\[|//|/\*|\*|# |\[\w.*\]$|template ?<)")


class Definition(NamedTuple):
    line: int
    """Of its name, counted from 0."""
    first_line: int
    """Of the comments and decorators above it."""
    indent: int
    name: str
    is_type: bool


def find_definitions(code: str) -> list[Definition]:
    lines = code.split("\n")
    found: list[Definition] = []
    line = position = 0
    in_docstring = False
    # Elsewhere three quotes are too rare to trust that they come in pairs.
    has_docstrings = code.count('"""') % 2 == 0
    for match in _DEFINITION.scan(code):
        line += code.count("\n", position, match.start())
        in_docstring ^= has_docstrings and code.count('"""', position, match.start()) % 2 == 1
        position = match.start()
        if in_docstring:
            continue
        first, floor = line, found[-1].line + 1 if found else 0
        while first > floor and _PREAMBLE.match(lines[first - 1]):
            first -= 1
        name = ".".join(filter(None, (match["receiver"], match[match.lastindex or 0])))
        is_type = bool(match["keyword"]) and not _CALLABLE.match(match["keyword"])
        found.append(Definition(line, first, len(match["indent"]), name, is_type))
    return found
