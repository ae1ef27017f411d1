"""What the gateway tells a client unasked.

A handshake client gets it on the connection. A stateless one gets only what its open
`subscriptions/listen` requests ask for.
"""

import asyncio
from contextlib import suppress

from mcp.shared.dispatcher import Outbound
from mcp.shared.exceptions import ConnectionClosedError, NoBackChannelError

from gateway.server.requests import AgentRequest
from policies.base.json_values import Json
from upstreams.caller import CannotAsk
from upstreams.wire import eras

_MAX_WAITING = 1000

Queue = asyncio.Queue[tuple[str, Json] | None]


class Outbox:
    """Queues one client's notifications until they can be delivered."""

    def __init__(self) -> None:
        self.ready = asyncio.Event()
        """Set when a handshake client can be spoken to."""
        self._connection: Outbound | None = None
        self._direct: Queue = asyncio.Queue(_MAX_WAITING)
        self._streams: dict[Queue, Json] = {}
        self._undelivered: set[str] = set()

    async def deliver_on(self, connection: Outbound) -> None:
        """Send a handshake client its notifications, until cancelled."""
        self._connection = connection
        await self.ready.wait()
        while notification := await self._direct.get():
            await connection.notify(notification[0], notification[1] or None)

    async def ask(self, method: str, params: Json) -> Json:
        """Send a handshake client a request that belongs to none of its own."""
        await self.ready.wait()
        assert self._connection
        try:
            return await self._connection.send_raw_request(method, params)
        except (NoBackChannelError, ConnectionClosedError) as error:
            raise CannotAsk(str(error)) from error

    def post(self, method: str, params: Json, stateless: bool) -> None:
        """Queue a notification for the connection, or for each stream that asks for it."""
        queues = [self._direct]
        if stateless:
            queues = [q for q, wanted in self._streams.items() if _asks_for(wanted, method, params)]
            if not queues and method in eras.LIST_CHANGES:
                self._undelivered.add(method)
        for queue in queues:
            with suppress(asyncio.QueueFull):  # The client has stopped reading.
                queue.put_nowait((method, params))

    def listed(self, change: str) -> None:
        """Drop an undelivered change of a list that the client has now fetched."""
        self._undelivered.discard(change)

    async def listen(self, request: AgentRequest, wanted: Json) -> Json:
        """Serve `subscriptions/listen` until `end_streams`."""
        tag = {eras.SUBSCRIPTION: request.id}
        queue: Queue = asyncio.Queue(_MAX_WAITING)
        self._streams[queue] = wanted
        # A list may have changed between the client's fetching it and this request.
        for method in [method for method in self._undelivered if _asks_for(wanted, method, {})]:
            self._undelivered.remove(method)
            queue.put_nowait((method, {}))
        try:
            acknowledgement = {"notifications": wanted, "_meta": tag}
            await request.notify("notifications/subscriptions/acknowledged", acknowledgement)
            while notification := await queue.get():
                await request.notify(notification[0], eras.with_meta(notification[1], tag))
        finally:
            del self._streams[queue]
        return {"_meta": tag}

    def end_streams(self) -> None:
        for queue in self._streams:
            with suppress(asyncio.QueueFull):
                queue.put_nowait(None)


def _asks_for(wanted: Json, method: str, params: Json) -> bool:
    if method == eras.RESOURCE_UPDATED:
        # An update may name a part of the resource that was subscribed to.
        return str(params.get("uri")).startswith(tuple(wanted.get("resourceSubscriptions", ())))
    return bool(wanted.get(eras.LIST_CHANGES.get(method, "")))
