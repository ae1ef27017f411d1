"""Messages directly on POSIX descriptors, with no thread or task between.

The descriptors stay their owner's to close.
"""

import asyncio
import os
from collections import deque
from collections.abc import Callable

import anyio

from policies.base.json_values import Json
from upstreams.wire.framing import MAX_MESSAGE_BYTES, Framer, Item, encode

CHUNK = 65536
_ENDLESS = 3 * MAX_MESSAGE_BYTES
_MAX_BACKLOG = 256
_FLUSH_SECONDS = 2


class PipeReader:
    def __init__(self, fd: int, unread: bytes = b"") -> None:
        self._fd = fd
        self._unread = unread
        self._lines = Framer()
        self._take: Callable[[Item], None] | None = None
        self._ended = asyncio.Event()
        os.set_blocking(fd, False)

    async def read_into(self, take: Callable[[Item], None]) -> None:
        """Hand over each message as it arrives, until the input ends."""
        loop = asyncio.get_running_loop()
        self._take = take
        self._feed(self._unread)
        loop.add_reader(self._fd, self._read)
        try:
            await self._ended.wait()
        finally:
            loop.remove_reader(self._fd)
            self._take = None
        for item in self._lines.finish():
            take(item)

    def finish(self) -> None:
        """Take what has been written and end, even if another process holds the pipe open."""
        for _ in range(16):
            if not self._take or not self._read():
                break
        self._ended.set()

    def _read(self) -> bool:
        try:
            chunk = os.read(self._fd, CHUNK)
        except BlockingIOError:
            return False
        except OSError:
            chunk = b""
        self._feed(chunk)
        if not chunk or self._lines.discarded > _ENDLESS:
            self._ended.set()
        return True

    def _feed(self, chunk: bytes) -> None:
        assert self._take
        for item in self._lines.feed(chunk):
            self._take(item)


class PipeWriter:
    """Each message is queued whole, so a cancelled sender never leaves half a line."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._backlog: deque[memoryview] = deque()
        self._drained = asyncio.Event()
        self._drained.set()
        self._closed = False
        self._loop = asyncio.get_running_loop()
        os.set_blocking(fd, False)

    def write(self, message: Json) -> bool:
        """Returns whether anyone is still there to read it."""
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
        self._write_backlog()

    def _write_backlog(self) -> None:
        try:
            while self._backlog:
                self._backlog[0] = self._backlog[0][os.write(self._fd, self._backlog[0]) :]
                if not self._backlog[0]:
                    self._backlog.popleft()
        except BlockingIOError:
            if self._drained.is_set():
                self._drained.clear()
                self._loop.add_writer(self._fd, self._write_backlog)
            return
        except OSError:
            self._closed = True
            self._backlog.clear()
        if not self._drained.is_set():
            self._loop.remove_writer(self._fd)
            self._drained.set()
