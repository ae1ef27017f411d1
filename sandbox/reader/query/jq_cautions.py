"""Notices for filters that jq answers without complaint, though not as they were meant."""

import math
import re
from collections.abc import Iterator

from sandbox.reader.formats.rows.values import is_rounded
from sandbox.reader.query import dates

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
_TIME = r'"\d{4}-\d\d-\d\d([T ])\d\d:\d\d([\d:.]*)([^"]{0,40})"'
_EXACT = 2**53
_FACTOR = r"(?>\((?>[^()]|\([^()]*\))*+\)|[\w.$?]|\[[^][]*\])++"
_PRODUCT = re.compile(rf"(?<![\w.$?]){_FACTOR}(?:\s*\*=?\s*{_FACTOR})+")
_AMOUNT = r"-?(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)"
_LOOPS = re.compile(r"\b(?:reduce|foreach|while|until|recurse|def)\b")
_HIDES_SIZE = re.compile(r"%|\s-\s|[=!]=|tostring|tojson|fmod|@|\\\(")
_ASCII_CASE = re.compile(r"\bascii_(?:down|up)case\b")


def jq_cautions(program: str, text: str, answer: str) -> Iterator[str]:
    """A sentence for each way in which `answer`, the filter's output for `text`, may be wrong."""
    code = _PLAIN_STRING.sub('""', program)
    if _ORDERS.search(code):
        for field in dict.fromkeys(map("".join, _FIELD.findall(program))):
            yield from _about_order(field, program, text)
    if _COMPUTES.search(code) and (_HUGE.search(answer) or _meets_long_number(program, text)):
        yield _ROUNDED
    elif _COMPUTES.search(code) and _may_outgrow_floats(program, code, text):
        yield (
            "jq computes with floats, which hold about 16 digits, and a step here may need more, "
            "so the answer may not be exact. SQL is exact for integers of up to 64 bits."
        )
    if _ASCII_CASE.search(code):
        # What is grouped or compared may not show in the answer.
        seen = text if re.search(r"group_by|unique|sort|INDEX|==\s*[.($]", code) else answer
        if _has_other_letters(program) or _has_other_letters(seen):
            yield (
                "ascii_downcase and ascii_upcase change only A to Z, and there are other letters "
                'here. test("…"; "i") and SQL\'s lower() know every alphabet.'
            )


def _has_other_letters(text: str) -> bool:
    """Whether it has a letter beyond ASCII that has two cases, written plainly or as an escape."""
    escaped = [chr(int(code, 16)) for code in set(re.findall(r"\\u([0-9a-fA-F]{4})", text))]
    return any(not each.isascii() and each.swapcase() != each for each in {*text, *escaped})


def _may_outgrow_floats(program: str, code: str, text: str) -> bool:
    """Whether a product, a power or a sum on the way to the answer could pass 2**53."""
    if _HIDES_SIZE.search(program):
        is_repeated = _LOOPS.search(code) and re.search(r"\.\s*\*|\*\s*\.(?![\w\[])|\*=", code)
        if is_repeated or re.search(r"(?<![.\w$])(?:pow|exp\d*)\b", code):
            return True
    products = _PRODUCT.findall(code)
    if not (products or re.search(r"\+|\badd\b", code)):
        return False
    amounts = {
        field: list(map(float, re.findall(rf'"{re.escape(field)}"\s*:\s*[\["]?{_AMOUNT}', text)))
        for field in set(map("".join, _FIELD.findall(program)))
    }
    named = [amount for found in amounts.values() for amount in found]
    if sum(named) >= _EXACT and max(named) < _EXACT and re.search(r"\+|\badd\b", code):
        return True
    if not products:
        return False
    # A factor such as `$x` or `.[0]` may be any number that the filter reaches.
    reached = named or map(float, re.findall(rf"(?:^|[:,\[])\s*{_AMOUNT}\s*(?=[,\]}}]|$)", text))
    largest = max(reached, default=0) or max(map(float, re.findall(_AMOUNT, code)), default=0)

    def bound(factor: str) -> float:
        if literal := re.fullmatch(rf"[(\s]*{_AMOUNT}[)\s]*", factor):
            return float(literal[1])
        if "length" in factor:
            return len(text)
        fields = ["".join(field) for field in _FIELD.findall(factor)]
        return max((n for field in fields for n in amounts.get(field, ())), default=largest)

    return any(math.prod(map(bound, product.split("*"))) >= _EXACT for product in products)


def _about_order(field: str, program: str, text: str) -> Iterator[str]:
    name = re.escape(field)
    key = rf'"{name}"\s*:\s*'
    renamed = re.findall(rf"(\w+)\s*:[\s.\w]*\.{name}\b|\.{name}\s+as\s+\$(\w+)", program)
    names = f"(?:{'|'.join([name, *map(''.join, renamed)])})"
    ordered = (
        rf'{names}[])"\s]*(?:[<>]|\|\s*(?:max|min|sort)\b)|(?:[<>]=?|_by\()[-\s.$\w["]*?{names}\b'
    )
    if not re.search(ordered, program):
        return
    bounds = re.findall(rf'{names}[])"\s]*[<>]=?\s*("[^"]*"|\(?now\b|\d+)', program)
    if not (word := re.search(rf'{key}("[^"]{{0,70}}")', text)):
        if any(bound.startswith('"') for bound in bounds) and re.search(rf"{key}-?\d", text):
            yield (
                f"{field} is a number, and jq sorts text above every number. For seconds since "
                "1970, `todate` gives an ISO time."
            )
        return
    values = re.findall(rf'{key}"([^"\d]{{0,20}}\d[^"]{{0,70}})"', text)
    if dates.are_dates(values[:200]) or (values and all(map(dates.from_clock, values[:200]))):
        times = re.findall(key + _TIME, text) + re.findall(_TIME, program)
        spellings = {(mark, len(seconds), zone) for mark, seconds, zone in times}
        if len(spellings) > 1 or not _sort_by_time([*(f'"{each}"' for each in values), *bounds]):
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


def _sort_by_time(written: list[str]) -> bool:
    """Whether all these JSON values are ISO dates, or all are times of day with two-digit hours."""
    layouts = (r'"\d{4}(?:-\d\d(?:-\d\d(?:[T ]\d\d.*)?)?)?"', r'"\d\d:\d\d[\d:.]*"')
    return any(all(map(re.compile(layout).fullmatch, written)) for layout in layouts)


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
