"""Keeps an upstream telling us of changes, across reconnections and in either era."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import anyio
from mcp.shared.exceptions import MCPError

from policies.base.errors import UserError
from policies.base.json_values import Json
from upstreams.session import UpstreamSession
from upstreams.wire import eras
from upstreams.wire.tasks import TaskSet

_ACKNOWLEDGEMENT_SECONDS = 2
_MAX_PAUSE_SECONDS = 60


class Subscriptions:
    def __init__(self, background: TaskSet, missed: Callable[[], None]) -> None:
        """`missed` is called when changes may have been missed."""
        self._tasks = background
        self._missed = missed
        self.uris: set[str] = set()
        self._listening: asyncio.Task[None] | None = None
        self._acknowledged = asyncio.Event()

    def acknowledge(self) -> None:
        self._acknowledged.set()

    async def restore(self, session: UpstreamSession) -> None:
        """Subscribe a new session to all that the last one had."""
        if session.stateless:
            await self._listen(session)
            return
        for uri in sorted(self.uris):
            with suppress(MCPError):
                await session.request("resources/subscribe", {"uri": uri})

    async def add(self, session: UpstreamSession, uri: str) -> None:
        if not session.stateless:
            await session.request("resources/subscribe", {"uri": uri})
        self.uris.add(uri)
        if session.stateless:
            await self._listen(session)

    async def remove(self, session: UpstreamSession | None, uri: str) -> None:
        self.uris.discard(uri)
        if session and session.stateless:
            await self._listen(session)
        elif session:
            await session.request("resources/unsubscribe", {"uri": uri})

    async def _listen(self, session: UpstreamSession) -> None:
        """A stream's filter is fixed, so a new stream opens before the old one closes."""
        wanted: Json = {
            f"{kind}ListChanged": True
            for kind in ("tools", "prompts", "resources")
            if eras.part(session.capabilities, kind).get("listChanged")
        }
        if self.uris:
            wanted["resourceSubscriptions"] = sorted(self.uris)
        previous, self._listening = self._listening, None
        try:
            if wanted:
                self._acknowledged.clear()
                self._listening = self._tasks.start(self._keep_listening(session, wanted))
                with anyio.move_on_after(_ACKNOWLEDGEMENT_SECONDS):
                    await self._acknowledged.wait()
        finally:
            if previous:
                previous.cancel()

    async def _keep_listening(self, session: UpstreamSession, wanted: Json) -> None:
        pause = 0.5
        while session.connection.open:
            try:
                with suppress(UserError):
                    await session.request("subscriptions/listen", {"notifications": wanted})
            except MCPError:
                self._acknowledged.set()  # It refuses, and would again.
                return
            await asyncio.sleep(pause)
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)
            if session.connection.open:
                self._missed()
