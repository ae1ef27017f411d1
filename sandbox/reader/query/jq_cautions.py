"""Notices for filters that jq answers without complaint, though not as they were meant."""

import re
from collections.abc import Iterator

from sandbox.reader.formats.rows.values import is_rounded

# A string's interpolations are code.
_PLAIN_STRING = re.compile(r'"(?>[^"\\]|\\[^(])*+"')
_COMPUTES = re.compile(
    r"[-+*%]|(?<!/)/(?!/)|(?<![.\w$])(?:add|floor|ceil|round|trunc|f?abs|sqrt|pow|log\d*|exp\d*"
    r"|range|fmod|tonumber)\b"
)
_ORDERS = re.compile(r"[<>]|(?<![.\w$])(?:max|min|sort)")
_REACHES_ANY_KEY = re.compile(r"\.\.|entries|map_values|numbers|path|stream|flatten|\[\$|\]\[\]")
_LONG_NUMBER = re.compile(r"[0-9][0-9.]{15,}+(?![\w-])")
_NUMERAL = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_KEY_BEFORE = re.compile(r'"([^"]*)"\s*:\s*"?-?\Z')
_HUGE = re.compile(r'(?<![\w."])\d{16,}|\de\+(?:1[6-9]|[2-9]\d|\d{3})\b')
_ROUNDED = (
    "jq computes with floats, which hold about 16 digits, and there are longer numbers here, so "
    "the answer may not be exact. SQL is exact for integers of up to 64 bits."
)
_FIELD = re.compile(r'\.\[?"([^"]+)"|\.([^\W\d]\w*)')
_TIME = r'"\d{4}-\d\d-\d\d([T ])\d\d:\d\d([\d:.]*)([^"]{0,7})"'


def jq_cautions(program: str, text: str, answer: str) -> Iterator[str]:
    """A sentence for each way in which `answer`, the filter's output for `text`, may be wrong."""
    code = _PLAIN_STRING.sub('""', program)
    if _ORDERS.search(code):
        for field in dict.fromkeys(map("".join, _FIELD.findall(program))):
            yield from _about_order(field, program, text)
    if _COMPUTES.search(code) and (_HUGE.search(answer) or _meets_long_number(program, text)):
        yield _ROUNDED


def _about_order(field: str, program: str, text: str) -> Iterator[str]:
    name = re.escape(field)
    key = rf'"{name}"\s*:\s*'
    ordered = (
        rf'{name}[])"\s]*(?:[<>]|\|\s*(?:max|min|sort)\b)|(?:[<>]=?|_by\()[-\s.\w["]*?{name}\b'
    )
    if not re.search(ordered, program) or not (word := re.search(rf'{key}("[^"]{{0,40}}")', text)):
        return
    if times := re.findall(key + _TIME, text):
        times += re.findall(_TIME, program)
        if len({(mark, len(seconds), zone) for mark, seconds, zone in times}) > 1:
            yield (
                f"jq compares times as text, and those here are not all spelled like {word[1]}. "
                "SQL compares them by time."
            )
    elif re.search(r"\b(?:numbers|type|tonumber)\b", program):
        return
    elif re.search(rf"{key}-?\d", text):
        yield (
            f"{field} has text among its numbers, such as {word[1]}. jq sorts text above every "
            "number; `numbers` leaves it out."
        )
    elif numeral := re.search(rf'{key}("-?[\d.]+")', text):
        yield f"{field} is text, such as {numeral[1]}. `tonumber?` compares it by amount."


def _meets_long_number(program: str, text: str) -> bool:
    """Whether the filter has, or may reach, a number that a float would change."""
    if any(map(is_rounded, _NUMERAL.findall(program))):
        return True
    reaches_any = _REACHES_ANY_KEY.search(program)
    reads_strings = "tonumber" in program or "fromjson" in program
    for number in _LONG_NUMBER.finditer(text):
        before = text[max(number.start() - 80, 0) : number.start()]
        is_value = before.rstrip("- \t\r\n")[-1:] in ("", ":", ",", "[")
        if (is_value or reads_strings) and _NUMERAL.fullmatch(number[0]):
            key = _KEY_BEFORE.search(before)
            if (reaches_any or not key or key[1] in program) and is_rounded(number[0]):
                return True
    return False
