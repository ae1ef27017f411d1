"""The transport to an upstream that runs as a child process."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
import anyio.to_thread

from upstreams.connection import Transport
from upstreams.log import UpstreamLog
from upstreams.transports import process
from upstreams.wire.descriptors import non_blocking
from upstreams.wire.dispatcher import StdioDispatcher
from upstreams.wire.pipes import MessageReader, MessageWriter


@asynccontextmanager
async def over_stdio(child: process.ChildProcess, log: UpstreamLog) -> AsyncIterator[Transport]:
    """Speak to a child over its standard streams, and end its process tree afterwards."""
    loop = asyncio.get_running_loop()
    stdin = non_blocking(child.stdin.fileno(), "w")
    stdout = non_blocking(child.stdout.fileno(), "r")
    stderr = non_blocking(child.stderr.fileno(), "r")
    reader, writer = MessageReader(stdout), MessageWriter(stdin)
    exited = asyncio.Event()

    def drain_stderr() -> None:
        with suppress(BlockingIOError):
            if data := stderr.read():
                log.add(data)
            else:
                stderr.unwatch()

    def on_exit() -> None:
        if not child.stderr.closed:
            drain_stderr()
            reader.finish()
        exited.set()

    def wait_for_exit() -> None:
        child.process.wait()
        time.sleep(stdout.lag)
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(on_exit)

    async def ending() -> str:
        with anyio.move_on_after(0.5):
            await exited.wait()
        match child.process.returncode:
            case None:
                return "closed its connection"
            case code if code < 0:
                return f"was ended by signal {-code}"
            case code:
                return f"exited with status {code}"

    stderr.watch(loop, drain_stderr)
    threading.Thread(target=wait_for_exit, daemon=True).start()
    try:
        yield Transport(StdioDispatcher(reader, writer), ending)
    finally:
        writer.close()
        with anyio.CancelScope(shield=True):
            # A limiter of its own, so that no upstream waits for another's thread.
            await anyio.to_thread.run_sync(child.stop, limiter=anyio.CapacityLimiter(1))
        stdout.release()
        stderr.release()
        child.stdout.close()
        child.stderr.close()
