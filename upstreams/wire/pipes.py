"""Reads and writes whole messages on a descriptor, from the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable

import anyio

from policies.base.json_values import Json
from upstreams.wire.descriptors import Descriptor
from upstreams.wire.framing import MAX_MESSAGE_BYTES, Framer, Item, encode

_ENDLESS = 3 * MAX_MESSAGE_BYTES
_MAX_BACKLOG = 256
_FLUSH_SECONDS = 2


class MessageReader:
    def __init__(self, source: Descriptor, unread: bytes = b"") -> None:
        self._source = source
        self._unread = unread
        self._framer = Framer()
        self._take: Callable[[Item], None] | None = None
        self._ended = asyncio.Event()

    async def read_into(self, take: Callable[[Item], None]) -> None:
        """Hand over each message as it arrives, until the input ends."""
        self._take = take
        self._feed(self._unread)
        self._source.watch(asyncio.get_running_loop(), self._read)
        try:
            await self._ended.wait()
        finally:
            self._source.unwatch()
            self._take = None
        for item in self._framer.finish():
            take(item)

    def finish(self) -> None:
        """Take what has been written and end, even if another process holds the pipe open."""
        for _ in range(16):
            if not self._take or not self._read():
                break
        asyncio.get_running_loop().call_later(self._source.lag, self._ended.set)

    def _read(self) -> bool:
        try:
            chunk = self._source.read()
        except BlockingIOError:
            return False
        except OSError:
            chunk = b""
        self._feed(chunk)
        if not chunk or self._framer.discarded > _ENDLESS:
            self._ended.set()
        return True

    def _feed(self, chunk: bytes) -> None:
        assert self._take
        for item in self._framer.feed(chunk):
            self._take(item)


class MessageWriter:
    """Each message is queued whole, so a cancelled sender never leaves half a line."""

    def __init__(self, sink: Descriptor) -> None:
        self._sink = sink
        self._backlog: deque[memoryview] = deque()
        self._drained = asyncio.Event()
        self._drained.set()
        self._closed = False
        self._loop = asyncio.get_running_loop()

    def write(self, message: Json) -> bool:
        """Send or queue a message. Returns whether the other end is still open."""
        if not self._closed:
            self._backlog.append(memoryview(encode(message)))
            self._write_backlog()
        return not self._closed

    async def wait_for_room(self) -> None:
        if len(self._backlog) > _MAX_BACKLOG:
            await self._drained.wait()

    async def flush(self) -> None:
        with anyio.move_on_after(_FLUSH_SECONDS):
            await self._drained.wait()

    def close(self) -> None:
        self._closed = True
        self._backlog.clear()
        self._sink.release()
        self._drained.set()

    def _write_backlog(self) -> None:
        try:
            while self._backlog:
                self._backlog[0] = self._backlog[0][self._sink.write(self._backlog[0]) :]
                if not self._backlog[0]:
                    self._backlog.popleft()
        except BlockingIOError:
            if self._drained.is_set():
                self._drained.clear()
                self._sink.watch(self._loop, self._write_backlog)
            return
        except OSError:
            self._closed = True
            self._backlog.clear()
        if not self._drained.is_set():
            self._sink.unwatch()
            self._drained.set()
