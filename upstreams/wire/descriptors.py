"""Non-blocking reads and writes on any file descriptor.

This is the only part of stdio that differs between a POSIX pipe and anything else: a file, a
terminal, or a pipe on Windows. Standard library only, and no asyncio, for the sake of start-up.
"""

from __future__ import annotations

import os
import select
import stat
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_CHUNK = 65536
_RETRY_SECONDS = 0.01

Mode = Literal["r", "w"]
T = TypeVar("T")


class Descriptor(Protocol):
    """One direction of a descriptor. Until it is ready, I/O raises `BlockingIOError`."""

    lag: float
    """The seconds to allow for bytes that have been written to become readable."""

    def read(self) -> bytes:
        """The next chunk, which is empty at the end of the input."""

    def write(self, data: memoryview) -> int:
        """Returns how much was written. After `BlockingIOError`, pass the same data again."""

    def wait(self) -> None:
        """Block until it is ready."""

    def watch(self, loop: AbstractEventLoop, callback: Callable[[], object]) -> None:
        """Have the loop run `callback` for as long as it is ready, until `unwatch`."""

    def unwatch(self) -> None: ...

    def release(self) -> None:
        """Stop using the descriptor, which stays its owner's to close."""


def non_blocking(fd: int, mode: Mode) -> Descriptor:
    return _Polled(fd, mode) if can_poll(fd) else _Threaded(fd)


def can_poll(fd: int) -> bool:
    """A terminal could be polled, but the shell that shares it would be left non-blocking."""
    kind = os.fstat(fd).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(kind) or stat.S_ISSOCK(kind))


class _Polled:
    lag = 0.0

    def __init__(self, fd: int, mode: Mode) -> None:
        self._fd, self._mode = fd, mode
        self._loop: AbstractEventLoop | None = None
        if sys.platform != "win32":
            os.set_blocking(fd, False)

    def read(self) -> bytes:
        return os.read(self._fd, _CHUNK)

    def write(self, data: memoryview) -> int:
        return os.write(self._fd, data)

    def wait(self) -> None:
        if self._mode == "r":
            select.select([self._fd], [], [])
        else:
            select.select([], [self._fd], [])

    def watch(self, loop: AbstractEventLoop, callback: Callable[[], object]) -> None:
        self._loop = loop
        add = loop.add_reader if self._mode == "r" else loop.add_writer
        add(self._fd, callback)

    def unwatch(self) -> None:
        if loop := self._loop:
            self._loop = None
            remove = loop.remove_reader if self._mode == "r" else loop.remove_writer
            remove(self._fd)

    def release(self) -> None:
        self.unwatch()


class _Threaded:
    """The first attempt hands a blocking call to a thread, and a later one collects its outcome."""

    lag = 0.2

    def __init__(self, fd: int) -> None:
        self._call: Callable[[int], object] | None = None
        self._outcome: Any = None
        self._is_released = False
        self._has_work = threading.Semaphore(0)
        self._ready = threading.Event()
        self._ready.set()
        self._wake_loop: Callable[[], object] | None = None
        # A blocked call cannot be interrupted, so the thread has a copy that only it closes.
        threading.Thread(target=self._work, args=[os.dup(fd)], daemon=True).start()

    def read(self) -> bytes:
        return self._attempt(lambda fd: os.read(fd, _CHUNK))

    def write(self, data: memoryview) -> int:
        return self._attempt(lambda fd: os.write(fd, data))

    def wait(self) -> None:
        self._ready.wait()

    def watch(self, loop: AbstractEventLoop, callback: Callable[[], object]) -> None:
        def wake_loop() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(call_back)

        def call_back() -> None:
            if self._wake_loop is wake_loop and self._ready.is_set():
                callback()
                if self._ready.is_set():
                    loop.call_soon(call_back)

        self._wake_loop = wake_loop
        wake_loop()

    def unwatch(self) -> None:
        self._wake_loop = None

    def release(self) -> None:
        self.unwatch()
        self._is_released = True
        self._has_work.release()

    def _attempt(self, call: Callable[[int], T]) -> T:
        if not self._call:
            self._call = call
            self._ready.clear()
            self._has_work.release()
            raise BlockingIOError
        if not self._ready.is_set():
            raise BlockingIOError
        outcome: T | OSError = self._outcome
        self._call = self._outcome = None
        if isinstance(outcome, OSError):
            raise outcome
        return outcome

    def _work(self, fd: int) -> None:
        while self._has_work.acquire() and not self._is_released:
            assert self._call
            try:
                self._outcome = self._call(fd)
            except OSError as error:
                self._outcome = error
                if isinstance(error, BlockingIOError):  # Another program left it non-blocking.
                    time.sleep(_RETRY_SECONDS)
            self._ready.set()
            if wake_loop := self._wake_loop:
                wake_loop()
        os.close(fd)
