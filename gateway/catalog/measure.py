"""What a definition costs."""

import json
from typing import Any

from policies.jsonc import Json


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def size(tool: Json) -> int:
    """What a model is shown of a tool: its name, description and input schema, in bytes."""
    shown = {key: tool[key] for key in ("name", "description", "inputSchema") if key in tool}
    return len(dumps(shown).encode(errors="replace"))
