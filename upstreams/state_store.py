"""What a link asks of whoever keeps records. By itself this keeps none."""

from collections.abc import Sequence
from typing import Literal

from policies.base.json_values import Json

State = Literal["up", "idle", "down"]


class UpstreamStateStore:
    def note(self, upstream: str, state: State, tools: int, problem: str | None = None) -> None:
        """The upstream has connected, been put to rest, or failed."""

    async def unapproved(self, upstream: str, tools: Sequence[Json]) -> dict[str, str]:
        """Of a pinned upstream's tools, those to withhold, with the reason."""
        return {}
