"""The marked block of routing text in an instruction file, for clients without hooks."""

import re

from gateway.clients.routing_text import ROUTING_TEXT

_BEGIN, _END = "<!-- ctx-gateway:begin -->", "<!-- ctx-gateway:end -->"
_BLOCK = rf"{_BEGIN}(?:(?!{_BEGIN})[\s\S])*?{_END}"


def added_to(text: str | None) -> str:
    block = f"{_BEGIN}\n{ROUTING_TEXT.strip()}\n{_END}"
    if text and re.search(_BLOCK, text):
        return re.sub(_BLOCK, lambda _: block, text)
    return f"{text}\n{block}\n" if text else f"{block}\n"


def removed_from(text: str | None) -> str | None:
    """None if the block was all there was."""
    if not text or not re.search(_BLOCK, text):
        return text
    # With the line break that `added_to` put before it, unless that now parts the user's lines.
    return re.sub(rf"\n{_BLOCK}\n?\Z|(?:(?<=\n)\n)?{_BLOCK}\n?", "", text) or None
