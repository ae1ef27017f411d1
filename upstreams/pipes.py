"""The SDK's message streams directly on POSIX descriptors, with no thread or task between."""

import asyncio
import os
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Self

import anyio
from mcp.shared.message import SessionMessage

from upstreams.framing import MAX_MESSAGE_BYTES, Item, Lines, encode

CHUNK = 65536
_ENDLESS = 3 * MAX_MESSAGE_BYTES
_MAX_BACKLOG = 256
_FLUSH_SECONDS = 2


class PipeReader:
    """Messages from `fd`, after those in `unread`. The descriptor stays its owner's."""

    def __init__(
        self, fd: int, unread: bytes = b"", linger: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self._fd = fd
        self._linger = linger
        self._lines = Lines()
        self._items = deque(self._lines.feed(unread))
        self._arrived: asyncio.Future[None] | None = None
        self._ended = False
        self._loop = asyncio.get_running_loop()
        os.set_blocking(fd, False)
        self._loop.add_reader(fd, self._read)

    async def receive(self) -> Item:
        try:
            return await self.__anext__()
        except StopAsyncIteration:
            raise anyio.EndOfStream from None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        while not self._items:
            if self._ended:
                if self._linger:
                    await self._linger()
                raise StopAsyncIteration
            self._arrived = self._loop.create_future()
            await self._arrived
        return self._items.popleft()

    def finish(self) -> None:
        """Take what has been written and end, even if another process holds the pipe open."""
        for _ in range(16):
            if self._ended or not self._read():
                break
        self._end()

    async def aclose(self) -> None:
        self._end()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._end()

    def _read(self) -> bool:
        try:
            chunk = os.read(self._fd, CHUNK)
        except BlockingIOError:
            return False
        except OSError:
            chunk = b""
        self._items.extend(self._lines.feed(chunk))
        if not chunk or self._lines.discarded > _ENDLESS:
            self._end()
        elif self._items:
            self._wake()
        return True

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            self._loop.remove_reader(self._fd)
            self._items.extend(self._lines.finish())
            self._wake()

    def _wake(self) -> None:
        if self._arrived and not self._arrived.done():
            self._arrived.set_result(None)


class PipeWriter:
    """Messages to `fd`. Each is queued whole, so a cancelled sender never leaves half a line."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._backlog: deque[memoryview] = deque()
        self._drained = asyncio.Event()
        self._drained.set()
        self._closed = False
        self._loop = asyncio.get_running_loop()
        os.set_blocking(fd, False)

    async def send(self, item: SessionMessage, /) -> None:
        if len(self._backlog) > _MAX_BACKLOG:
            await self._drained.wait()
        if not self._closed:
            self._backlog.append(memoryview(encode(item.message)))
            self._write()
        if self._closed:
            raise anyio.BrokenResourceError

    async def flush(self) -> None:
        with anyio.move_on_after(_FLUSH_SECONDS):
            await self._drained.wait()

    def close(self) -> None:
        self._closed = True
        self._backlog.clear()
        self._write()

    async def aclose(self) -> None:
        """Leaves the backlog to be written; the owner flushes or closes."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _write(self) -> None:
        try:
            while self._backlog:
                self._backlog[0] = self._backlog[0][os.write(self._fd, self._backlog[0]) :]
                if not self._backlog[0]:
                    self._backlog.popleft()
        except BlockingIOError:
            if self._drained.is_set():
                self._drained.clear()
                self._loop.add_writer(self._fd, self._write)
            return
        except OSError:
            self._closed = True
            self._backlog.clear()
        if not self._drained.is_set():
            self._loop.remove_writer(self._fd)
            self._drained.set()
