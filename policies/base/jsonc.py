"""JSON with comments and trailing commas, as editors write their settings."""

import json
import re
from typing import Any

_STRING = r'("(?>[^"\\\n]|\\.)*+"?)'


def loads(text: str) -> Any:
    """Raises `json.JSONDecodeError`, with the line and column in `text`."""
    bare = re.sub(rf"{_STRING}|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|\A\ufeff", _blanked, text)
    return json.loads(re.sub(rf"{_STRING}|,(?=\s*+[\]}}])", _blanked, bare))


def _blanked(match: re.Match[str]) -> str:
    """Strings stay; anything else becomes spaces, so that positions hold."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])
