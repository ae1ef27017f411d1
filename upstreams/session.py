"""MCP over one connection, in the era that the upstream was found to serve."""

import asyncio
import math
from contextlib import suppress
from typing import cast

import anyio
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import (
    MCP_METHOD_HEADER,
    MCP_NAME_HEADER,
    MCP_PROTOCOL_VERSION_HEADER,
    NAME_BEARING_METHODS,
    encode_header_value,
    mcp_param_headers,
    x_mcp_header_map,
)
from mcp_types import METHOD_NOT_FOUND

from policies.base.errors import UserError
from policies.base.json_values import Json
from policies.base.places import APPLICATION
from upstreams.caller import Agent, Caller
from upstreams.connection import PendingRequest, RpcConnection
from upstreams.errors import Disconnected, HttpRefusal, SessionLost, UpstreamError
from upstreams.wire import eras

MAX_PAGES = 5000
_LONGEST_TTL_MS = 86_400_000
_PROBE_SECONDS = 2
_NOT_SERVED = (400, 404, 405)


class WrongTransportOrEra(UpstreamError):
    """The server does not speak this transport or survive this opening, but might another."""


class UpstreamSession:
    def __init__(self, connection: RpcConnection, agent: Agent) -> None:
        self.connection = connection
        self.version: str | None = None
        self.capabilities: Json = {}
        self.instructions: str | None = None
        self.fresh_for: dict[str, float] = {}
        """By method, the seconds for which the server said that its last list would hold."""
        self.log_level: str | None = None
        self._agent = agent
        self._is_gateway = False

    @property
    def stateless(self) -> bool:
        return self.version == eras.STATELESS_VERSION

    async def negotiate(self, stateless_first: bool) -> None:
        """Try the agent's own era first, so that a server of both needs no bridge."""
        if stateless_first:
            try:
                # Some older servers never answer a method that they do not know.
                if await self._discover(_PROBE_SECONDS):
                    return
            except Disconnected as error:
                raise WrongTransportOrEra(str(error)) from error
        opening = PendingRequest(None, None)
        try:
            await self._initialize(opening)
        except (MCPError, HttpRefusal) as error:
            if await self._discover(2 * _PROBE_SECONDS):
                return
            refusal = WrongTransportOrEra if opening.http_status in _NOT_SERVED else UpstreamError
            if isinstance(error, HttpRefusal):
                raise refusal(str(error)) from error
            raise refusal(f"Upstream {self.connection.name} refused to connect: {error}") from error

    async def request(
        self,
        method: str,
        params: Json,
        caller: Caller | None = None,
        seconds: float | None = None,
        schema: Json | None = None,
    ) -> Json:
        """Send a request in this era. `caller` is None for our own; `schema` is the tool's."""
        params = eras.without_meta(params, *eras.ENVELOPE, eras.CHAINED)
        if self._is_gateway:
            params = eras.with_meta(params, {eras.CHAINED: True})
        if self.stateless:
            params = eras.with_meta(params, self._envelope(caller))
        options = self._options(method, params, schema)
        result = await self.connection.request(
            method, params, PendingRequest(caller, seconds), options
        )
        return eras.bare(result) if self.stateless else result

    async def notify(self, method: str) -> None:
        options = self._options(method, {}, None)
        await self.connection.transport.dispatcher.notify(method, None, options)

    async def list_all(self, method: str, key: str, identity: str) -> list[Json]:
        """Every page of a list, without items that lack their `identity` or repeat one."""
        items: dict[str, Json] = {}
        cursors: set[str] = set()
        lifetimes: list[float] = []
        params: Json = {}
        while len(cursors) < MAX_PAGES:
            try:
                page = await self.request(method, params)
            except MCPError as error:
                if error.code != METHOD_NOT_FOUND:
                    raise
                break
            if type(lifetime := page.get("ttlMs")) in (int, float):
                lifetimes.append(max(0, min(cast(float, lifetime), _LONGEST_TTL_MS)) / 1000)
            for item in page[key] if isinstance(page.get(key), list) else ():
                if isinstance(item, dict) and isinstance(item.get(identity), str):
                    items.setdefault(item[identity], item)
            cursor = page.get("nextCursor")
            if not isinstance(cursor, str) or cursor in cursors:
                break
            cursors.add(cursor)
            params = {"cursor": cursor}
        self.fresh_for[method] = min(lifetimes, default=math.inf)
        return list(items.values())

    async def set_log_level(self, level: str | None) -> None:
        """Set a handshake server's level. A stateless one is told with each request."""
        if level and level != self.log_level and not self.stateless:
            self.log_level = level
            if "logging" in self.capabilities:
                with suppress(MCPError, UserError):
                    await self.request("logging/setLevel", {"level": level}, seconds=_PROBE_SECONDS)

    async def call_as_task(self, params: Json, caller: Caller, seconds: float | None) -> Json:
        """Call a tool that requires a task, and wait for it as for any other call."""
        created = await self.request("tools/call", {**params, "task": {}}, caller, seconds)
        if "task" not in created:
            return created
        task = {"taskId": eras.part(created, "task").get("taskId")}
        try:
            result = await self.request("tasks/result", task, caller, seconds)
        except SessionLost as error:  # Unlike other requests that fail so, this call has run.
            raise UpstreamError(f"Upstream {self.connection.name} lost the call's task.") from error
        except (asyncio.CancelledError, UpstreamError):
            with anyio.CancelScope(shield=True), suppress(MCPError, UserError):
                await self.request("tasks/cancel", task, seconds=_PROBE_SECONDS)
            raise
        return eras.without_meta(result, eras.RELATED_TASK)

    async def _discover(self, seconds: float) -> bool:
        self.version = eras.STATELESS_VERSION
        params = {"_meta": self._envelope(None)}
        options = self._options("server/discover", params, None)
        options["cancel_on_abandon"] = False
        call = PendingRequest(None, seconds)
        try:
            hello = await self.connection.request("server/discover", params, call, options)
        except (MCPError, HttpRefusal, SessionLost):
            return False
        except UpstreamError:
            if call.scope.cancelled_caught:
                return False
            raise
        self._accept(hello)
        versions = hello.get("supportedVersions")
        return isinstance(versions, list) and self.version in versions

    async def _initialize(self, call: PendingRequest) -> None:
        agent = self._agent
        params = {
            "protocolVersion": eras.HANDSHAKE_VERSIONS[-1] if agent.stateless else agent.version,
            "capabilities": eras.relayable(agent.capabilities),
            "clientInfo": agent.info,
        }
        options: CallOptions = {"cancel_on_abandon": False}
        hello = await self.connection.request("initialize", params, call, options)
        # A revision that we do not know is far likelier to work than not.
        version = hello.get("protocolVersion")
        self.version = version if version in eras.HANDSHAKE_VERSIONS else eras.HANDSHAKE_VERSIONS[0]
        self._accept(hello)
        await self.notify("notifications/initialized")

    def _accept(self, hello: Json) -> None:
        self.capabilities = eras.part(hello, "capabilities")
        info = eras.part(hello, "serverInfo") or eras.part(
            eras.part(hello, "_meta"), eras.SERVER_INFO
        )
        self._is_gateway = info.get("name") == APPLICATION
        instructions = hello.get("instructions")
        self.instructions = instructions if isinstance(instructions, str) else None

    def _envelope(self, caller: Caller | None) -> Json:
        envelope = {
            eras.VERSION: self.version,
            eras.CLIENT_INFO: self._agent.info,
            eras.CAPABILITIES: eras.relayable((caller or self._agent).capabilities),
        }
        # A handshake agent hears everything until it sets a level; a stateless one, nothing.
        if caller and (caller.log_level or not caller.stateless):
            envelope[eras.LOG_LEVEL] = caller.log_level or "debug"
        return envelope

    def _options(self, method: str, params: Json, schema: Json | None) -> CallOptions:
        if not self.connection.transport.has_headers or not self.version:
            return {}
        headers = {MCP_PROTOCOL_VERSION_HEADER: self.version}
        if self.stateless:
            headers[MCP_METHOD_HEADER] = method
            if isinstance(name := params.get(NAME_BEARING_METHODS.get(method, "")), str):
                headers[MCP_NAME_HEADER] = encode_header_value(name)
            headers |= mcp_param_headers(x_mcp_header_map(schema), eras.part(params, "arguments"))
        return {"headers": headers}
