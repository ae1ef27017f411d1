"""Values as Python prints them, and their looser cousins: JavaScript objects, JSON with comments.

Nothing is evaluated. `Decimal('1.50')` is read as its number, `datetime(...)` as ISO text,
`Point(x=1)` as an object, and any other repr is kept as it was written.
"""

import ast
import datetime
import json
import re
from typing import Any

from sandbox.reader.formats.data.nested import nested_document
from sandbox.reader.formats.data.nodes import Bracketed, Node, Syntax
from sandbox.reader.formats.model import Composite, Document, Fit, NotThisFormat
from sandbox.reader.formats.rows.values import decimal, plain_number

_DEEPEST = 100
_LONGEST_PREAMBLE = 2000
_STRING = r"""(?:'(?>[^'\\\n]++|\\.)*+'|"(?>[^"\\\n]++|\\.)*+")"""
_REPR = r"<[^<>\n]*+(?><[^<>\n]*+>[^<>\n]*+)*+>"
_COMMENT = r"(?://[^\n]*+|/\*(?s:.*?)\*/)"
_SCALAR = re.compile(rf"[bur]?{_STRING}(?>\s+[bur]?{_STRING})*+|{_REPR}|[\w.+-]++(?>:\d[\w.+-]*)*+")
_KEY = re.compile(rf"([bur]?{_STRING}|[\w$.+-]++(?:\([^()\n]*\))?|\([^()\n]*\)|{_REPR})\s*[:=]\s*")
_OPENING = re.compile(r"[\[{]|[\w.]*+\(")
_NEXT_BRACKET = re.compile(rf"""(?>[^'"()\[\]{{}}</]++|{_STRING}|{_REPR}|{_COMMENT}|[</])*+(.)""")
_OPENER = re.compile(
    rf"""\{{(?>\s|{_COMMENT})*+(?:{_STRING}|\w+):\s|\[\s*(?:[\[{{('"]|[\w.]+\()"""
    rf"""|^\((?:{_STRING}|\d+), |^[A-Z]\w*\(\w+=""",
    re.MULTILINE,
)
_REMARK = re.compile(r"\s*(?://|/?\*)")
_CLOSERS = {"[": "]", "{": "}", "(": ")"}
_CONSTANTS = {
    "None": None,
    "True": True,
    "False": False,
    "null": None,
    "true": True,
    "false": False,
    **{name: float(name) for name in ("inf", "-inf", "nan")},
}
_TIMES = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}
_TIME = re.compile(
    r"(?:datetime\.)?(datetime|date|time)\((\d+(?:, \d+)*)(, tzinfo=[\w.]*(?:utc|UTC))?\)"
)
_decode_json = json.JSONDecoder(parse_float=decimal).decode


def recognise(sample: str) -> Fit:
    match = _OPENER.search(sample, 0, _LONGEST_PREAMBLE)
    if not match or sample[: match.start()].rpartition("\n")[2].rstrip()[-1:] not in ("", ":"):
        return Fit.NONE
    return Fit.LIKELY if sample[: match.start()].strip() else Fit.CERTAIN


def parse(text: str) -> Document | Composite:
    match = _OPENER.search(text, 0, _LONGEST_PREAMBLE)
    if not match:
        raise NotThisFormat
    values = _LiteralSyntax(text).values(_OPENER, match.start())
    is_python = re.search(r"""[\[({]\s*['(]|\w\(""", text[match.start() : match.start() + 300])
    return nested_document(
        "Python literal" if is_python else "object literal", text, values, _REMARK
    )


class _LiteralSyntax(Syntax):
    separator = re.compile(rf"(?>[\s,]|{_COMMENT})*+")

    def opening(self, start: int) -> tuple[int, str, bool] | None:
        match = _OPENING.match(self.text, start)
        if not match:
            return None
        bracket = match[0][-1]
        first = self.after_separator(match.end())
        key = _KEY.match(self.text, first) if bracket != "[" else None
        is_empty_dict = bracket == "{" and self.text.startswith("}", first)
        return match.end(), _CLOSERS[bracket], bool(key) or is_empty_dict

    def key(self, start: int) -> tuple[str, int]:
        match = _KEY.match(self.text, start)
        if not match:
            raise ValueError("expected a key")
        return str(_scalar(match[1]) if match[1][-1] in "'\"" else match[1]), match.end()

    def skip(self, start: int) -> int:
        if not _OPENING.match(self.text, start):
            if scalar := _SCALAR.match(self.text, start):
                return scalar.end()
            raise ValueError("expected a value")
        position, closers = start, []
        while match := _NEXT_BRACKET.match(self.text, position):
            position = match.end()
            if match[1] in _CLOSERS:
                closers.append(_CLOSERS[match[1]])
                if len(closers) > _DEEPEST:
                    raise NotThisFormat
            elif match[1] != closers.pop():
                break
            if not closers:
                return position
        raise ValueError("a bracket is never closed")

    def decode(self, node: Bracketed) -> Any:
        source = self.text[node.start : node.end]
        opening = _OPENING.match(source)
        if not opening:
            return _scalar(source)
        if source[0] in "[{" and '"' not in source and "\\" not in source:
            try:
                return _decode_json(_respelled_as_json(source))
            except ValueError:
                pass
        if moment := _TIME.fullmatch(source):
            return _iso_time(moment)
        # A second node, because scanning one that proves broken would move its end.
        again = Bracketed(self, node.start, node.end)
        value = Node.value(again)
        if not again.complete:
            return source
        name = opening[0][:-1].rpartition(".")[2]
        return _called(name, value, source) if opening[0][-1] == "(" else value


def _respelled_as_json(source: str) -> str:
    """A literal of plain values as JSON, which is ten times faster to decode than to scan."""
    pieces = source.split("'")
    syntax = "'".join(pieces[::2])
    syntax = syntax.replace("None", "null").replace("True", "true").replace("False", "false")
    pieces[::2] = syntax.split("'")
    return '"'.join(pieces)


def _scalar(source: str) -> Any:
    if source[-1] in "'\"" and source[0] != "b":
        if "\\" not in source and source[0] == source[-1] and source.count(source[0]) == 2:
            return source[1:-1]
        try:
            # Python warns of unknown escapes, and keeps them as they are.
            known = re.sub(r"""\\([\\'"abfnrtvxuU0-7])|\\""", _known_escape, source)
            return ast.literal_eval(f"({known})")
        except (ValueError, SyntaxError):
            return source
    number = plain_number(source)
    return _CONSTANTS.get(source, source) if number is None else number


def _known_escape(match: re.Match[str]) -> str:
    return match[0] if match[1] else "\\\\"


def _iso_time(call: re.Match[str]) -> str:
    try:
        moment = _TIMES[call[1]](*map(int, call[2].split(",")))
    except (TypeError, ValueError, OverflowError):
        return call[0]
    return f"{moment}+00:00" if call[3] else str(moment)


def _called(name: str, arguments: Any, source: str) -> Any:
    """What `name(arguments)` stands for."""
    if not name or (isinstance(arguments, dict) and name != "timedelta"):
        return arguments
    if isinstance(arguments, list) and len(arguments) == 1:
        if name == "Decimal" and (number := plain_number(str(arguments[0]))) is not None:
            return number
        return arguments[0]
    return source
