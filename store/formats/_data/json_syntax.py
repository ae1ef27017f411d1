"""JSON for the bracket scanner, read by the standard library's decoder."""

import json
import re
from itertools import accumulate
from typing import Any

from store.documents import NotThisFormat
from store.formats._data.brackets import Bracketed, Syntax
from store.formats._data.nodes import MAX_DEPTH
from store.formats._data.values import decimal

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_KEY = re.compile(rf"({_STRING})\s*:\s*")
_ALL_BUT_BRACKETS = re.compile(rf'(?:{_STRING}|[^"\[\]{{}}]++)++')
_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}

# Not strict: tools often leave raw tabs and line breaks inside strings.
_check = json.JSONDecoder(strict=False).raw_decode
_decode = json.JSONDecoder(strict=False, parse_float=decimal).raw_decode


class JsonSyntax(Syntax):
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

    def decode(self, node: Bracketed) -> Any:
        return _decode(self.text, node.start)[0]


def too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return False
    brackets = _ALL_BUT_BRACKETS.sub("", text).replace('"', "")
    return max(accumulate(map(_STEP.__getitem__, brackets)), default=0) > MAX_DEPTH
