"""What the gateway and its query worker say to each other, and the limits that both know.

A message is a line of JSON that ends with the length of the text that follows it.
"""

import json
from typing import NamedTuple

from policies.jsonc import Json

QUERY_SECONDS = 10
LOAD_SECONDS = 120
IDLE_SECONDS = 300
MEMORY_BYTES = 1_000_000_000
OUT_OF_MEMORY = "The query needs more than the limit of 1 GB of memory. Ask for less at once."


class Answer(NamedTuple):
    text: str
    count: int
    """Rows, or jq's outputs."""
    notices: list[str]


def header(fields: Json, body: bytes) -> bytes:
    return json.dumps([fields, len(body)]).encode() + b"\n"
