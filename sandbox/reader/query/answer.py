"""What a query gives, in either language."""

from typing import NamedTuple


class Answer(NamedTuple):
    text: str
    rows: int
    """For jq, its outputs."""
    notices: list[str]
