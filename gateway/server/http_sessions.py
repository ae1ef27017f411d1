"""The sessions of `serve --http`: whose each is, and which one a request belongs to.

The SDK's middleware hands us each message as a plain dict, where typed handlers would drop the
fields that they do not know.
"""

import asyncio
import hashlib
import time
from collections import Counter
from collections.abc import Hashable
from functools import partial
from typing import Any

import pydantic_core
from mcp.server.connection import Connection
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS

from gateway.pipeline.upstream_records import UpstreamRecords
from gateway.pipeline.workspace import Workspace
from gateway.server import hello, lifecycle, telemetry
from gateway.server.launch import ServeOptions
from gateway.server.requests import AgentRequest
from gateway.server.session import AgentSession, check_request
from gateway.team.identity import User
from gateway.team.members import Member
from gateway.team.sign_ins import SignIns
from policies.base.json_values import Json
from policies.file.model import Policy
from upstreams.caller import Agent
from upstreams.pool import UpstreamPool
from upstreams.wire import eras, sdk_private
from upstreams.wire.tasks import TaskSet

IDLE_SECONDS = 1800
USER, ADOPTED = "ctx-gateway/user", "ctx-gateway/adopted"
"""In a request's scope: who sent it, and the id of a session that another replica opened."""
_STREAM_OPENS_SECONDS = 0.25
# How long a user's secrets are cached. Missing ones are looked up at each request.
_SECRETS_SECONDS = 5

Context = ServerRequestContext[Any, Any]


class HttpSessions(Agent):
    """Every open session. To the `shared` upstreams it is one agent that stands for all."""

    shared = True

    def __init__(self, launch: ServeOptions, workspace: Workspace, sign_ins: SignIns) -> None:
        super().__init__()
        self.sessions: dict[Hashable, AgentSession] = {}
        self.opened_here: dict[str | None, User | None] = {}
        """The user of each handshake session, by its id."""
        self._unanswered: set[AgentRequest] = set()
        self.metrics = telemetry.metrics(self.sessions.__len__, lambda: self.in_flight)
        self._tracing = telemetry.tracing()
        self._launch, self._workspace, self._sign_ins = launch, workspace, sign_ins
        self.common = UpstreamPool(
            self._shared_policy(), workspace.places, self, state_store=UpstreamRecords(workspace)
        )
        self._members: dict[User, Member] = {}
        self._last_used: dict[Hashable, float] = {}
        self._busy: Counter[Hashable] = Counter()
        self._tasks, self._closing = TaskSet(), TaskSet()

    @property
    def in_flight(self) -> int:
        return len(self._unanswered)

    async def start(self) -> None:
        await self.common.__aenter__()
        self._tasks.start(self._expire_idle())
        self._tasks.start(lifecycle.watch_server_commands(self._workspace, self._pools))
        sessions = self.sessions.values
        self._tasks.start(
            lifecycle.watch_policy(self._launch, self._workspace, sessions, self._apply_policy)
        )

    async def close(self) -> None:
        await self._tasks.close()
        for key in list(self.sessions):
            self.end(key)
        await self._closing.wait()
        await self.common.__aexit__()
        if self._tracing:
            await asyncio.to_thread(self._tracing.close)

    def end(self, key: Hashable) -> None:
        """Close a session in the background."""
        self._last_used.pop(key, None)
        if session := self.sessions.pop(key, None):
            session.outbox.end_streams()
            self._closing.start(session.close())

    def on_notification(self, upstream: str, method: str, params: Json) -> None:
        """Relay only changes of lists, since anything else may concern one client's call."""
        if method not in eras.LIST_CHANGES:
            return
        for session in self.sessions.values():
            if upstream in session.pool.upstreams:
                session.on_notification(upstream, method, {})

    def upstreams_changed(self) -> None:
        for session in self.sessions.values():
            session.upstreams_changed()

    async def middleware(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Take a message from the SDK's server, and answer it in the sender's session."""
        connection, channel = sdk_private.back_channels(ctx)
        if ctx.request_id is None:
            if session := self.sessions.get(connection):
                self._tasks.start(self._notice(session, ctx.method))
            return await call_next(ctx)
        assert ctx.request
        stateless = ctx.protocol_version == eras.STATELESS_VERSION
        params = dict(ctx.params or {})
        request = AgentRequest(channel, ctx.method, params, stateless, ctx.request.headers)
        answer = partial(self._answer, request, ctx, connection)
        if ctx.method != "subscriptions/listen":  # It never ends, so a shutdown cannot wait for it.
            self._unanswered.add(request)
        try:
            traced = self._tracing.traced(request, answer) if self._tracing else answer()
            return _sendable(await traced)
        finally:
            self._unanswered.discard(request)

    async def _answer(self, request: AgentRequest, ctx: Context, connection: Connection) -> Json:
        http = ctx.request
        assert http
        user, adopted = http.scope.get(USER), http.scope.get(ADOPTED)
        workspace = await self._workspace_of(user)
        if request.stateless:
            # This era has no session id, so a client is known by what stays the same about it.
            client, name = hello.from_envelope(request.params), http.query_params.get("session")
            key: Hashable = user, http.client and http.client.host, name, repr(client.info)
            session = self.sessions.get(key) or await self._open(key, workspace, user, client)
            session.shared = not name
            return await self._answer_unconnected(key, session, request)
        if adopted:
            # Its answers to questions would go to any replica, so elicitation is off.
            client = hello.from_handshake({"protocolVersion": ctx.protocol_version})
            key = user, adopted
            session = self.sessions.get(key) or await self._open(
                key, workspace, user, client, adopted
            )
            return await self._answer_unconnected(key, session, request)
        if request.method == "initialize":
            await self._initialize(request, connection, workspace, user)
        if connection not in self.sessions:
            raise MCPError(INVALID_PARAMS, "Send initialize before any other request")
        return await self.sessions[connection].answer(request)

    async def _initialize(
        self, request: AgentRequest, connection: Connection, workspace: Workspace, user: User | None
    ) -> None:
        check_request(request)
        client, session_id = hello.from_handshake(request.params), connection.session_id
        session = self.sessions.get(connection)
        session = session or await self._open(connection, workspace, user, client, session_id)
        self.opened_here[session_id] = user
        connection.exit_stack.callback(self.opened_here.pop, session_id, None)
        connection.exit_stack.callback(self.end, connection)
        await session.initialize(client, connection)

    async def _answer_unconnected(
        self, key: Hashable, session: AgentSession, request: AgentRequest
    ) -> Json:
        """Answer in a session that has no connection, and so ends only by being idle."""
        self._busy[key] += 1
        try:
            return await session.answer(request)
        finally:
            self._busy[key] -= 1
            if not self._busy[key]:
                del self._busy[key]
            self._last_used[key] = time.monotonic()

    async def _workspace_of(self, user: User | None) -> Workspace:
        if user is None:
            return self._workspace
        if user not in self._members:
            self._members[user] = Member(self._workspace, user)
        member = self._members[user]
        own = member.workspace
        is_due = own.policy.unavailable or time.monotonic() > member.refreshed + _SECRETS_SECONDS
        if is_due and self._workspace.policy.personal and await asyncio.to_thread(member.refresh):
            affected = [s for s in self.sessions.values() if s.gateway.workspace is own]
            await asyncio.gather(*(session.apply_policy() for session in affected))
        return own

    async def _open(
        self,
        key: Hashable,
        workspace: Workspace,
        user: User | None,
        client: hello.ClientHello,
        session_id: str | None = None,
    ) -> AgentSession:
        if len(self.sessions) >= (most := self._workspace.policy.http.max_sessions):
            raise MCPError(INTERNAL_ERROR, f"The gateway is at http.max_sessions, {most} clients")
        # Hashed, so that it is the same on every replica and the ledger reveals no session id.
        name = hashlib.sha256(session_id.encode()).hexdigest()[:12] if session_id else ""
        session = AgentSession(
            workspace, self._launch.client, client, common=self.common, name=name
        )
        if user:
            session.sign_in = partial(self._sign_ins.auth_for, user.name)
        if self.metrics:
            session.gateway.on_charge = self.metrics.observe
        self.sessions[key] = session
        await session.open()
        return session

    async def _apply_policy(self) -> None:
        await self.common.update(self._shared_policy())
        for member in list(self._members.values()):
            await asyncio.to_thread(member.refresh)

    def _pools(self) -> list[UpstreamPool]:
        return [self.common, *(session.pool for session in self.sessions.values())]

    def _shared_policy(self) -> Policy:
        policy = self._workspace.policy
        return policy._replace(upstreams={n: u for n, u in policy.upstreams.items() if u.shared})

    async def _notice(self, session: AgentSession, method: str) -> None:
        if method == "notifications/initialized":
            # Only now does the client open the stream on which it can be spoken to.
            await asyncio.sleep(_STREAM_OPENS_SECONDS)
        await session.handle_notification(method)

    async def _expire_idle(self) -> None:
        """End idle sessions that have no connection. The SDK ends the others."""
        while True:
            await asyncio.sleep(IDLE_SECONDS / 30)
            for key, used in list(self._last_used.items()):
                if not self._busy[key] and time.monotonic() - used > IDLE_SECONDS:
                    self.end(key)


def _sendable(result: Json) -> Json:
    """Raise for a result that the SDK would drop unwritten, which would hang the call."""
    try:
        pydantic_core.to_json([[result]])
    except ValueError as error:
        raise MCPError(INTERNAL_ERROR, f"The result cannot be sent over HTTP: {error}") from error
    return result
