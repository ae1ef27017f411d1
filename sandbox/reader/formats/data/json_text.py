"""JSON: one value or several, bare, in a fence, after a sentence, or encoded in a string."""

import re

from sandbox.reader.formats.data._json_syntax import JsonSyntax, too_deep
from sandbox.reader.formats.data._nested import nested_document
from sandbox.reader.formats.model import Composite, Document, NotThisFormat

_OPENER = re.compile(r'\{\s*"|\[\s*(?:[\[{"]|(?:-?[\d.]+|true|false|null)\s*,)')
_LONE_STRING = re.compile(r'\s*(?="(?>[^"\\\n]++|\\.)*+(?:\\?\Z|"\s*\Z))')
_LONGEST_PREAMBLE = 2000
_MOST_LINES_BEFORE = 20


def bid(sample: str) -> float:
    if _LONE_STRING.match(sample):
        return 0.9
    match = _OPENER.search(sample, 0, _LONGEST_PREAMBLE)
    if not match:
        return 0
    before = sample[: match.start()].strip()
    if before.count("\n") > _MOST_LINES_BEFORE or before.endswith(("=", "(")):
        return 0.25  # More likely a document's example, or source code.
    # After other text it is a guess, but `parse` gives up at once unless most of the text is JSON.
    return 0.86 if before else 0.95


def parse(text: str) -> Document | Composite:
    if lone := _LONE_STRING.match(text):
        start = lone.end()
    elif match := _OPENER.search(text, 0, _LONGEST_PREAMBLE):
        start = match.start()
    else:
        raise NotThisFormat
    values = JsonSyntax(text).values(_OPENER, start)
    if too_deep(text[start : values[-1].end]):
        raise NotThisFormat
    return nested_document("JSON", text, values)
