"""The transport to an upstream that runs as a child process."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import anyio
import anyio.to_thread
from mcp.client.stdio import StdioServerParameters, stdio_client

from policies.file.model import Upstream
from upstreams.connection import Transport
from upstreams.log import UpstreamLog
from upstreams.transports import process
from upstreams.wire.dispatcher import PipeDispatcher, over_streams
from upstreams.wire.pipes import CHUNK, PipeReader, PipeWriter


@asynccontextmanager
async def over_pipes(child: process.ChildProcess, log: UpstreamLog) -> AsyncIterator[Transport]:
    loop = asyncio.get_running_loop()
    reader, writer = PipeReader(child.stdout.fileno()), PipeWriter(child.stdin.fileno())
    stderr = child.stderr.fileno()
    exited = asyncio.Event()

    def drain_stderr() -> None:
        with suppress(BlockingIOError):
            if data := os.read(stderr, CHUNK):
                log.add(data)
            else:
                loop.remove_reader(stderr)

    def on_exit() -> None:
        if not child.stderr.closed:
            drain_stderr()
            reader.finish()
        exited.set()

    def watch() -> None:
        child.process.wait()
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

    os.set_blocking(stderr, False)
    loop.add_reader(stderr, drain_stderr)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield Transport(PipeDispatcher(reader, writer), ending)
    finally:
        writer.close()
        with anyio.CancelScope(shield=True):
            # A limiter of its own, so that no upstream waits for another's thread.
            await anyio.to_thread.run_sync(child.stop, limiter=anyio.CapacityLimiter(1))
        loop.remove_reader(stderr)
        child.stdout.close()
        child.stderr.close()


@asynccontextmanager
async def over_stock_stdio(
    name: str, upstream: Upstream, log: UpstreamLog
) -> AsyncIterator[Transport]:
    """For Windows, where the SDK finds `npx.cmd` and ties the tree to a job object."""
    loop = asyncio.get_running_loop()
    ours, theirs = os.pipe()

    def drain_stderr() -> None:
        with open(ours, "rb", buffering=0) as pipe, suppress(RuntimeError):
            while data := pipe.read(CHUNK):
                loop.call_soon_threadsafe(log.add, data)

    async def ending() -> str:
        await asyncio.sleep(0.1)  # Lets its last words arrive.
        return "closed its connection"

    threading.Thread(target=drain_stderr, daemon=True).start()
    server = StdioServerParameters(
        command=upstream.command or "",
        args=list(upstream.args),
        env=process.environment(upstream),
        cwd=upstream.cwd,
    )
    async with AsyncExitStack() as stack:
        errlog = stack.enter_context(os.fdopen(theirs, "w", encoding="utf-8"))
        try:
            reader, writer = await stack.enter_async_context(stdio_client(server, errlog))
        except (OSError, ValueError) as error:
            raise process.cannot_start(name, upstream, error) from error
        yield Transport(over_streams(reader, writer), ending)
