"""What a notation claims of a text: its values, and nothing of what is written around them."""

import re
from collections.abc import Sequence

from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.data._nodes import Node

FRAMING = re.compile(r"\s*(?:(?:```|~~~)\w*|[\[\],;]|---|\.\.\.)$")
"""Fences, and the marks between values."""


def claims_of(name: str, text: str, values: Sequence[Node], own: re.Pattern[str] | None) -> Claims:
    """`own` matches what else the notation has, such as its comments, from the start of a line."""

    def framing(line: str) -> object:
        return FRAMING.match(line) or (own and own.match(line))

    unfinished = ""
    if not values[-1].complete:
        line = text.count("\n", 0, values[-1].end) + 1
        unfinished = (
            f"The {name} is cut off or malformed at line {line:,}; counts are of what came before."
        )
    spans = [(value.start, value.end) for value in values]
    if own and (prolog := own.match(text, 0, values[0].start)):
        spans.append(prolog.span())
    return Claims(Evidence.PARSER, spans, framing, unfinished=unfinished)
