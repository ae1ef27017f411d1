"""Runs a jq filter, without the parts of jq that reach files or the environment."""

import re
from collections.abc import Iterator

from policies.base import utf8
from policies.base.errors import UserError
from sandbox.reader.formats.rows.values import is_rounded
from sandbox.reader.query import Answer, is_empty
from store.sources import MAX_BYTES

# `import` and `include` are only valid at the very start of a program, so after this they are not.
_PRELUDE = 'def env: {}; def modulemeta: error("modules are not available"); {} as $ENV | (\n'
# The binding would turn large integers into floats on their way to Python.
_POSTLUDE = "\n) | tojson"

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


def run(program: str, text: str) -> Answer:
    """Each output of the filter on a line, as compact JSON."""
    import jq

    if re.match(r"\s*(import|include)\s", program):
        raise UserError("jq modules are not available. Write the definitions in the filter.")
    outputs, size = [], 0
    try:
        for output in jq.compile(_PRELUDE + program + _POSTLUDE).input_text(text):
            outputs.append(line := str(output))
            size += len(line) + 1
            if size > MAX_BYTES:
                raise UserError("The output passed the limit of 100 MB. Select less.")
    except ValueError as error:
        raise UserError(_explained(str(error), text)) from None
    answer = "\n".join(outputs) or "(no output)"
    code = _PLAIN_STRING.sub('""', program)
    notices = list(_mixed_fields(program, text)) if _ORDERS.search(code) else []
    if _COMPUTES.search(code) and (_HUGE.search(answer) or _meets_long_number(program, text)):
        notices.append(_ROUNDED)
    return Answer(answer, len(outputs), is_empty(outputs), notices)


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


def _mixed_fields(program: str, text: str) -> Iterator[str]:
    """A notice for each field of the filter that has words among its numbers."""
    if re.search(r"\b(?:numbers|type|tonumber)\b", program):
        return
    named = re.findall(r'\.\[?"([^"]+)"|\.([^\W\d]\w*)', program)
    for field in dict.fromkeys(map("".join, named)):
        key = rf'"{re.escape(field)}"\s*:\s*'
        if (word := re.search(rf'{key}("[^"]{{0,30}}")', text)) and re.search(rf"{key}-?\d", text):
            yield (
                f"{field} has text among its numbers, such as {word[1]}. jq sorts text above "
                "every number; `numbers` leaves it out."
            )


def select(path: str, text: str) -> list[str]:
    """The JSON of each value at `path`. A path that ends at one list means that list's items."""
    program = f'[{path}\n] | if length == 1 and (.[0] | type) == "array" then .[0] end | .[]'
    try:
        answer = run(program, text)
    except UserError as error:
        raise UserError(f"path must be a jq path, such as .results[].messages[]. {error}") from None
    values = [value for value in answer.text.split("\n") if value != "null"]
    if not (answer.rows and values):
        raise UserError(f"path {utf8.clip(path, 100)} leads to nothing. {_start_of(text)}")
    return values


def _start_of(text: str) -> str:
    return f"The input starts: {utf8.clip(' '.join(text[:600].split()), 200)}"


def _explained(error: str, text: str) -> str:
    message = utf8.clip(error.removeprefix("jq: error: ").partition("\njq: ")[0], 400)
    if "<top-level>" in message:
        return "jq: " + re.sub(r"(?<=>, line )\d+", lambda line: str(int(line[0]) - 1), message)
    return f"jq: {message}. {_start_of(text)}"
