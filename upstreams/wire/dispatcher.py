"""Matches JSON-RPC requests with their replies, on either side of the gateway.

The SDK's `Dispatcher` interface sits below everything that is MCP. Its own implementation serves
HTTP. Ours serves stdio at half the cost a call: it takes each message as it is read, and waits
on plain futures.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

import anyio
import anyio.abc
from mcp.shared.dispatcher import CallOptions, Outbound, as_request_id, coerce_request_id
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher, handler_exception_to_error_data
from mcp.shared.message import SessionMessage
from mcp_types import (
    CONNECTION_CLOSED,
    INTERNAL_ERROR,
    ErrorData,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

from policies.base.json_values import Json
from upstreams.wire.framing import Item
from upstreams.wire.pipes import MessageReader, MessageWriter
from upstreams.wire.sdk_private import ReadStream, WriteStream
from upstreams.wire.tasks import TaskSet

logger = logging.getLogger(__name__)

CLOSED = "Connection closed"
"""What both implementations say when the whole connection has ended."""
_LINGER_SECONDS = 1.5
_CLEAN_UP_SECONDS = 5
_INPUT_ENDED = (
    "The gateway's input ended, so the request was cancelled. It may have taken effect. "
    "Keep standard input open until the reply arrives."
)

Params = Mapping[str, Any] | None


class Channel(Outbound, Protocol):
    """The way back to whoever sent a request."""

    @property
    def request_id(self) -> RequestId | None: ...


OnRequest = Callable[[Channel, str, Params], Awaitable[Json]]
OnNotify = Callable[[Channel, str, Params], Awaitable[None]]


class Dispatcher(Outbound, Protocol):
    on_stream_exception: Callable[[Exception], Awaitable[None]] | None

    async def run(
        self,
        on_request: OnRequest,
        on_notify: OnNotify,
        *,
        task_status: anyio.abc.TaskStatus[None] = ...,
    ) -> None:
        """Until the input ends. Each message is handled in a task, started in wire order."""


def over_streams(
    reader: ReadStream[SessionMessage | Exception], writer: WriteStream[SessionMessage]
) -> Dispatcher:
    """The SDK's dispatcher, for one of its HTTP transports."""
    return JSONRPCDispatcher(reader, writer)


class StdioDispatcher:
    def __init__(self, reader: MessageReader, writer: MessageWriter) -> None:
        self.on_stream_exception: Callable[[Exception], Awaitable[None]] | None = None
        self.on_end_of_input: Callable[[], None] | None = None
        """If set, it is called then, and unanswered requests get `_LINGER_SECONDS` to finish."""
        self._reader, self._writer = reader, writer
        self._ids = count(1)
        self._awaited: dict[RequestId, asyncio.Future[Json]] = {}
        self._unanswered: dict[RequestId, anyio.CancelScope] = {}
        self._handlers = TaskSet()
        self._closed = False

    async def run(
        self,
        on_request: OnRequest,
        on_notify: OnNotify,
        *,
        task_status: anyio.abc.TaskStatus[None] = anyio.TASK_STATUS_IGNORED,
    ) -> None:
        self._on_request, self._on_notify = on_request, on_notify
        task_status.started()
        try:
            await self._reader.read_into(self._dispatch)
            self._close()
            if self.on_end_of_input:
                self.on_end_of_input()
                await self._linger()
        finally:
            self._close()
            for scope in self._unanswered.values():
                scope.cancel()
            with anyio.move_on_after(_CLEAN_UP_SECONDS, shield=True):
                await self._handlers.wait()

    async def send_raw_request(
        self, method: str, params: Params, opts: CallOptions | None = None
    ) -> Json:
        opts = opts or {}
        request_id = opts.get("request_id") or next(self._ids)
        if self._closed or not self._send(method, params or None, id=request_id):
            raise ConnectionClosedError(CONNECTION_CLOSED, CLOSED)
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._awaited[request_id] = reply
        try:
            return await reply
        except asyncio.CancelledError:
            if opts.get("cancel_on_abandon", True):
                self._send("notifications/cancelled", {"requestId": request_id})
            raise
        finally:
            del self._awaited[request_id]

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        await self._writer.wait_for_room()
        self._send(method, params)

    def refuse(self, request_id: RequestId | None, error: ErrorData) -> None:
        """Answer a request with an error."""
        details = {key: value for key, value in vars(error).items() if value is not None}
        self._writer.write({"jsonrpc": "2.0", "id": request_id, "error": details})

    def _send(self, method: str, params: Params, **more: RequestId) -> bool:
        message: Json = {"jsonrpc": "2.0", **more, "method": method}
        if params is not None:
            message["params"] = params
        return self._writer.write(message)

    def _dispatch(self, item: Item) -> None:
        if isinstance(item, JSONRPCRequest):
            scope = self._unanswered[item.id] = anyio.CancelScope()
            self._handlers.start(self._answer(item, scope))
        elif isinstance(item, JSONRPCNotification):
            if item.method == "notifications/cancelled":
                cancelled = as_request_id((item.params or {}).get("requestId"))
                if cancelled is not None and cancelled in self._unanswered:
                    self._unanswered[cancelled].cancel()
            self._handlers.start(self._on_notify(_Channel(self, None), item.method, item.params))
        elif isinstance(item, Exception):
            if self.on_stream_exception:
                self._handlers.start(self.on_stream_exception(item))
        elif item.id is not None:
            reply = self._awaited.get(coerce_request_id(item.id))
            if reply is None or reply.done():
                return  # Late, repeated or made up.
            if isinstance(item, JSONRPCResponse):
                reply.set_result(item.result)
            else:
                reply.set_exception(MCPError.from_jsonrpc_error(item))

    async def _answer(self, request: JSONRPCRequest, scope: anyio.CancelScope) -> None:
        """A cancelled request gets no reply."""
        try:
            with scope:
                channel = _Channel(self, request.id)
                result = await self._on_request(channel, request.method, request.params)
                if not scope.cancel_called:
                    self._writer.write({"jsonrpc": "2.0", "id": request.id, "result": result})
        except Exception as error:
            if not (known := handler_exception_to_error_data(error)):
                logger.exception("%s failed", request.method)
            unknown = ErrorData(code=INTERNAL_ERROR, message="The gateway failed; see its stderr.")
            self.refuse(request.id, known or unknown)
        finally:
            if self._unanswered.get(request.id) is scope:
                del self._unanswered[request.id]

    async def _linger(self) -> None:
        """The end of input is how a client asks us to exit, so the wait for answers is short."""
        with anyio.move_on_after(_LINGER_SECONDS):
            await self._handlers.wait()
        for request_id, scope in self._unanswered.items():
            if not scope.cancel_called:
                self.refuse(request_id, ErrorData(code=CONNECTION_CLOSED, message=_INPUT_ENDED))

    def _close(self) -> None:
        self._closed = True
        for reply in self._awaited.values():
            with suppress(asyncio.InvalidStateError):
                reply.set_exception(ConnectionClosedError(CONNECTION_CLOSED, CLOSED))


class _Channel:
    """A pipe has one way back, whichever request a message belongs to."""

    def __init__(self, dispatcher: StdioDispatcher, request_id: RequestId | None) -> None:
        self.request_id = request_id
        self.send_raw_request = dispatcher.send_raw_request
        self.notify = dispatcher.notify
