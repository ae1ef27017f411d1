"""JSON with comments and trailing commas, as editors write their settings."""

import json
import re
from typing import Any

_STRING = r'("(?>[^"\\\n]|\\.)*+"?)'


def loads(text: str) -> Any:
    """Parse `text`. A `json.JSONDecodeError` has the line and column of the original."""
    bare = re.sub(rf"{_STRING}|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|\A\ufeff", _blanked, text)
    return json.loads(re.sub(rf"{_STRING}|,(?=\s*+[\]}}])", _blanked, bare))


def _blanked(match: re.Match[str]) -> str:
    """Keep a string, and replace anything else with spaces, so that positions hold."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])
