"""JSON for the bracket scanner, read by the standard library's decoder."""

import json
import re
from array import array
from contextlib import suppress
from itertools import accumulate
from typing import Any

from policies.base.utf8 import encode
from sandbox.reader.formats.data._brackets import Bracketed, Syntax
from sandbox.reader.formats.data._nodes import MAX_DEPTH, Node
from sandbox.reader.formats.model import NotThisFormat
from sandbox.reader.formats.rows.values import decimal

_STRING = r'"(?>[^"\\]++|\\.)*+"'
_KEY = re.compile(rf"({_STRING})\s*:\s*")
_STRINGS = re.compile(_STRING)
_PLAIN = r"(?:-?+(?:[1-9][0-9]*+|0)(?>\.[0-9]++)?+|null|true|false)"
_SHORT = r"\[\s*+(?>{0}(?>,\s*+{0}){{0,8}}+)?+\s*+\]"
_CELL = f"(?:{_PLAIN}|{_SHORT.format(_PLAIN)})"
_ITEM = f"(?:{_PLAIN}|{_SHORT.format(_CELL)})"
# Each is followed by the same separator, and the last of them by one more.
# It is compiled when first needed.
_RUN = rf"{_ITEM}(,\s*+)(?:{_ITEM}\1){{8,20000}}(?=[-\w\[])"
# Decoded objects take about six times the memory of their text.
_KEPT_TEXT = 12_000_000
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(range(256)).translate(None, b"[{]}")

# Not strict: tools often leave raw tabs and line breaks inside strings.
_check = json.JSONDecoder(strict=False).raw_decode
_decode = json.JSONDecoder(strict=False, parse_float=decimal).raw_decode


class JsonSyntax(Syntax):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._room = len(text) if len(text) <= _KEPT_TEXT else 0

    def opening(self, start: int) -> tuple[int, str, bool] | None:
        bracket = self.text[start : start + 1]
        if bracket == "{":
            return start + 1, "}", True
        return (start + 1, "]", False) if bracket == "[" else None

    def key(self, start: int) -> tuple[str, int]:
        match = _KEY.match(self.text, start)
        if not match:
            raise ValueError("expected a key")
        return _check(match[1])[0], match.end()

    def skip(self, start: int) -> int:
        try:
            end: int = _check(self.text, start)[1]
        except RecursionError:
            raise NotThisFormat from None
        if self.text[end : end + 1] not in ",]} \t\r\n" and self.text[end - 1] not in '"]}':
            raise ValueError("a number runs into other text")
        if end == len(self.text) and self.text[end - 1].isdigit():
            raise ValueError("the number may have been cut short")
        return end

    def run(self, start: int) -> tuple[list[int], int]:
        if self.text.startswith("{", start):
            return self._run_of_objects(start)
        if self.text.startswith('"', start) or not (
            found := re.compile(_RUN).match(self.text, start)
        ):
            return [], 0
        run, gap = found[0], found[1]
        items = re.findall(_ITEM, run) if "[" in run else run.split(gap)[:-1]
        return list(map(len, items)), len(gap)

    def _run_of_objects(self, start: int) -> tuple[list[int], int]:
        text, lengths, onward = self.text, list[int](), ""
        with suppress(ValueError, RecursionError):  # The scanner meets it again, and decides.
            while True:
                value, end = _decode(text, start)
                onward = onward or text[end : self.after_separator(end)] + "{"
                if not text.startswith(onward, end):
                    break
                lengths.append(end - start)
                self._room -= end - start
                if self._room > 0:
                    self.decoded[start] = value
                start = end + len(onward) - 1
        return lengths, len(onward) - 1

    def decode(self, node: Bracketed) -> Any:
        try:
            return _decode(self.text, node.start)[0]
        except ValueError:  # The scanner forgives a missing or spare comma.
            return Node.value(node)


def is_strict(text: str) -> bool:
    """Whether jq can be given the text itself, which keeps every digit of its numbers."""
    try:
        json.loads(text, object_pairs_hook=len)
    except ValueError:
        return False
    return True


def too_deep(text: str) -> bool:
    """Counts all brackets first, which is quick, and leaves out strings only when it matters."""
    return _depth(text) > MAX_DEPTH and _depth(_STRINGS.sub("", text)) > MAX_DEPTH


def _depth(text: str) -> int:
    steps = array("b", encode(text).translate(_STEPS, _NOT_BRACKETS))
    return max(accumulate(steps), default=0)
