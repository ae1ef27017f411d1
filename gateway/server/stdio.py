"""Serves the one client that started the gateway.

This uses the SDK's dispatcher without its `Server`, whose stdio loop fixes the era at the first
request. Real clients send `server/discover` and then `initialize` on the same pipe.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared._stream_protocols import ReadStream, WriteStream
from mcp.shared.dispatcher import DispatchContext
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.message import SessionMessage
from mcp.shared.transport_context import TransportContext
from mcp_types import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR, ErrorData, JSONRPCError

from gateway.server import greeting, lifecycle, snapshots
from gateway.server.launch import Launch
from gateway.server.offer import offer_of
from gateway.server.quickstart import Opening
from gateway.server.requests import Request
from gateway.server.session import Session, check_request
from gateway.workspace import Workspace
from policies.jsonc import Json
from policies.model import Policy
from upstreams.background import Background
from upstreams.framing import Item, Noise, Unreadable
from upstreams.pipes import PipeReader, PipeWriter
from upstreams.process import Child

_LINGER_SECONDS = 2

Channel = DispatchContext[TransportContext]
Params = Mapping[str, Any] | None


def run(launch: Launch, policy: Policy, opening: Opening | None, started: dict[str, Child]) -> None:
    async def serve(workspace: Workspace) -> None:
        server = _Server(launch, workspace, started)
        async with _streams(opening, server) as (reader, writer):
            interrupted = await server.serve(reader, writer, opening)
            if interrupted and not opening:
                workspace.close()
                os._exit(0)  # Stock stdio has a thread that nothing but input would wake.

    with lifecycle.serving(launch, policy) as workspace:
        asyncio.run(serve(workspace))


@asynccontextmanager
async def _streams(
    opening: Opening | None, server: "_Server"
) -> AsyncIterator[tuple[ReadStream[Item], WriteStream[SessionMessage]]]:
    if not opening:
        async with stdio_server() as streams:
            yield streams
        return
    unread = opening.hand_over()
    writer = PipeWriter(opening.pipes.output)
    yield PipeReader(opening.pipes.input, unread, server.linger), writer
    await writer.flush()


class _Server:
    def __init__(self, launch: Launch, workspace: Workspace, started: dict[str, Child]) -> None:
        self._launch, self._workspace, self._started = launch, workspace, started
        self._session: Session | None = None
        self._background = Background()
        self._busy = 0
        self._saved: object = None

    async def serve(
        self, reader: ReadStream[Item], writer: WriteStream[SessionMessage], opening: Opening | None
    ) -> bool:
        """Until the input ends or a signal comes. Returns whether it was a signal."""
        self._writer = writer
        self._dispatcher: JSONRPCDispatcher[TransportContext] = JSONRPCDispatcher(
            reader, writer, on_stream_exception=self._on_garbage
        )
        try:
            with anyio.CancelScope() as running:
                lifecycle.on_stop_signal(running.cancel)
                if opening:
                    await self._take_over(opening)
                self._background.start(
                    lifecycle.follow_policy(self._launch, self._workspace, self._sessions)
                )
                await self._dispatcher.run(self._on_request, self._on_notification)
        finally:
            await self._close()
        return running.cancel_called

    async def linger(self) -> None:
        """At the end of input, let requests finish: `echo ... | ctx-gateway serve` should work."""
        with anyio.move_on_after(_LINGER_SECONDS):
            await asyncio.sleep(0)
            for session in self._sessions():
                session.outbox.end_streams()
            while self._busy:  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    def _sessions(self) -> list[Session]:
        return [self._session] if self._session else []

    async def _take_over(self, opening: Opening) -> None:
        if not opening.client or not opening.snapshot:
            return
        session = await self._open(opening.client, opening.snapshot.tools_by_upstream())
        if not opening.client.stateless:
            await session.shake_hands(opening.client, self._dispatcher)
        if opening.listed:
            session.shown = opening.snapshot.listing
            self._background.start(self._verify_snapshot(session))

    async def _verify_snapshot(self, session: Session) -> None:
        await session.pool.settle()
        await session.listing()
        session.upstreams_changed()

    async def _open(
        self, client: greeting.Introduction, remembered: dict[str, list[Json]] | None = None
    ) -> Session:
        self._session = session = Session(
            self._workspace, self._launch.client, client, self._started, remembered
        )
        await session.open()
        self._background.start(self._keep_snapshot(session))
        return session

    async def _on_request(self, channel: Channel, method: str, received: Params) -> Json:
        params = dict(received or {})
        stateless = method != "initialize" and greeting.has_envelope(params)
        request = Request(channel, method, params, stateless)
        self._busy += 1
        try:
            if stateless:
                verdict = classify_inbound_request({"method": method, "params": params})
                if isinstance(verdict, InboundLadderRejection):
                    raise MCPError(verdict.code, verdict.message, verdict.data)
                session = self._session or await self._open(greeting.from_envelope(params))
            elif method == "initialize":
                check_request(request)
                client = greeting.from_handshake(params)
                session = self._session or await self._open(client)
                await session.shake_hands(client, self._dispatcher)
            elif self._session:
                session = self._session
            elif method == "ping":
                return {}
            else:
                check_request(request)
                raise MCPError(INVALID_PARAMS, "Send initialize before any other request")
            return await session.answer(request)
        finally:
            self._busy -= 1

    async def _on_notification(self, _: Channel, method: str, __: Params) -> None:
        if self._session:
            await self._session.notice(method)

    async def _on_garbage(self, problem: Exception) -> None:
        if isinstance(problem, Noise):
            request_id, error = None, ErrorData(code=PARSE_ERROR, message="Parse error")
        elif isinstance(problem, Unreadable):
            request_id = None if problem.is_reply else problem.id
            error = ErrorData(code=INVALID_REQUEST, message=f"The message {problem.reason}")
        else:
            return  # Stock stdio has answered already.
        with suppress(anyio.BrokenResourceError):
            reply = JSONRPCError(jsonrpc="2.0", id=request_id, error=error)
            await self._writer.send(SessionMessage(reply))

    async def _keep_snapshot(self, session: Session) -> None:
        await session.pool.settle()
        while True:
            await self._save_snapshot(session)
            await asyncio.sleep(1)

    async def _save_snapshot(self, session: Session) -> None:
        """Only as upstreams arrive: the next start will not find what calls have changed."""
        gateway, links = session.gateway, session.pool.upstreams
        path = snapshots.path_for(self._launch, gateway.policy, session.introduction)
        arrived = [name for name, link in links.items() if not link.problem]
        if self._saved == (path, arrived) or any(link.starting for link in links.values()):
            return
        self._saved = path, arrived
        tools = {name: link.tools for name, link in links.items()}
        offer = offer_of(gateway, with_problems=False)
        catalog = gateway.catalog
        await asyncio.to_thread(lambda: snapshots.save(path, offer, catalog.listing, tools))

    async def _close(self) -> None:
        await self._background.close()
        if self._session:
            await self._session.close()
        unclaimed = self._started.values()
        await asyncio.gather(*(asyncio.to_thread(child.stop, 0) for child in unclaimed))
