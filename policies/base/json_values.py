"""Writes JSON in as few bytes as it allows, and reads it as editors write their settings."""

import json
import re
from typing import Any

Json = dict[str, Any]

compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

_STRING = r'("(?>[^"\\\n]|\\.)*+"?)'


def parse_jsonc(text: str) -> Any:
    """Parse JSON that may have comments and trailing commas. An error keeps its line and column."""
    bare = re.sub(rf"{_STRING}|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|\A\ufeff", _blanked, text)
    return json.loads(re.sub(rf"{_STRING}|,(?=\s*+[\]}}])", _blanked, bare))


def _blanked(match: re.Match[str]) -> str:
    """Keep a string, and replace anything else with spaces, so that positions hold."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])
