"""The agent's side of one request, as the code that serves it sees it."""

from __future__ import annotations

from typing import Any

Json = dict[str, Any]


class Caller:
    """Whoever waits for a request. This base hears nothing: a shell command or a script."""

    stateless = False
    """Whether it takes `input_required` results, rather than requests in mid-call."""

    def __init__(self) -> None:
        self.capabilities: Json = {}
        self.log_level: str | None = None
        self.progress_token: str | int | None = None

    async def notify(self, method: str, params: Json) -> None:
        """Send a notification that belongs to this request."""

    async def ask(self, method: str, params: Json) -> Json:
        """Send a request, such as an elicitation, and return the answer."""
        raise CannotAsk(f"this client cannot answer {method}")

    async def progress(
        self, done: float, total: float | None = None, message: str | None = None
    ) -> None:
        """Report progress, if the agent asked to hear of it."""
        if self.progress_token is None:
            return
        params = {"progress": done, "total": total, "message": message}
        given = {key: value for key, value in params.items() if value is not None}
        await self.notify("notifications/progress", {"progressToken": self.progress_token, **given})


class CannotAsk(Exception):
    """Nobody is there to answer an upstream's question."""
