"""What we rely on behind the SDK's underscores, and that only one file does."""

import ast
import asyncio
import contextlib
from pathlib import Path

import anyio
import httpx2
import pytest
import uvicorn
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from tests.support.protocol import until
from tests.support.wire import DEADLINE
from upstreams.wire import sdk_private
from upstreams.wire.dispatcher import over_streams

ROOT = Path(__file__).parents[2]
PUBLIC = {"_asdict", "_replace", "_exit"}  # Of named tuples, and of os.
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


def private_names(source):
    names = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name(id="self")):
                pass
            case ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                names.update(name.split("."))
            case ast.Call(ast.Name("getattr" | "setattr"), [_, ast.Constant(name), *_]):
                names.add(name)
    return {name for name in names - PUBLIC if name[0] == "_" and not name.endswith("__")}


@pytest.mark.parametrize(
    "source",
    ["import mcp._x", "from mcp._x.y import z", "from mcp import _x", "a.b._x", "getattr(a, '_x')"],
)
def test_every_way_to_a_private_name_is_seen(source):
    assert private_names(source) == {"_x"}


def test_one_file_holds_every_private_name():
    files = [*ROOT.glob("upstreams/**/*.py"), *ROOT.glob("gateway/server/**/*.py")]
    found = {file.relative_to(ROOT).as_posix(): private_names(file.read_bytes()) for file in files}
    assert {file: names for file, names in found.items() if names} == {
        "upstreams/wire/sdk_private.py": {
            "_connection",
            "_per_request_error",
            "_request_outbound",
            "_stream_protocols",
        }
    }


@contextlib.asynccontextmanager
async def server():
    """The SDK's server, which asks back in words that MCP does not have, and notes who called."""
    connections = []

    async def middleware(ctx, call_next):
        if not ctx.method.startswith("odd/"):
            return await call_next(ctx)
        connection, channel = sdk_private.back_channels(ctx)
        connections.append(connection)
        await channel.notify("odd/news", {"id": channel.request_id})
        return await channel.send_raw_request("odd/question", {"odd": 1})

    sdk = Server("test")
    sdk.middleware[:] = [middleware]
    manager = StreamableHTTPSessionManager(sdk)
    config = uvicorn.Config(
        manager.handle_request, port=0, interface="asgi3", lifespan="off", log_config=None
    )
    web = uvicorn.Server(config)
    async with asyncio.timeout(DEADLINE), manager.run():
        serving = asyncio.create_task(web.serve())
        try:
            await until(lambda: web.started)
            yield f"http://127.0.0.1:{web.servers[0].sockets[0].getsockname()[1]}", connections
        finally:
            web.should_exit = True
            await serving


class Refusing(httpx2.AsyncClient):
    async def send(self, request, **options):
        if b"odd/refused" in request.content:
            raise sdk_private.PerRequestError from KeyError("ours")
        return await super().send(request, **options)


@contextlib.asynccontextmanager
async def client(url):
    heard = []

    async def echo(_, method, params):
        heard.append((method, params))
        return {"echo": params["odd"]} if "odd" in params else None

    async with (
        Refusing(trust_env=False) as http,
        streamable_http_client(url, http_client=http) as streams,
        anyio.create_task_group() as tasks,
    ):
        dispatcher = over_streams(*streams)
        await tasks.start(dispatcher.run, echo, echo)
        await dispatcher.send_raw_request("initialize", HELLO)
        await dispatcher.notify("notifications/initialized", None)
        yield dispatcher, heard
        tasks.cancel_scope.cancel()


async def test_a_requests_channel_has_its_id_and_carries_unknown_messages():
    async with server() as (url, _), client(url) as (dispatcher, heard):
        assert await dispatcher.send_raw_request("odd/call", {}, {"request_id": 77}) == {"echo": 1}
        assert heard[0] == ("odd/news", {"id": 77})


async def test_a_client_has_one_connection_which_ends_with_its_session():
    ended = []
    async with server() as (url, connections):
        async with client(url) as (one, _), client(url) as (other, _):
            for dispatcher in (one, one, other):
                await dispatcher.send_raw_request("odd/call", {})
            assert connections[0] is connections[1] is not connections[2]
            connections[0].exit_stack.callback(ended.append, "ended")
            assert not ended
        await until(lambda: ended)


async def test_per_request_error_keeps_its_cause_and_the_connection():
    async with server() as (url, _), client(url) as (dispatcher, _):
        with pytest.raises(sdk_private.PerRequestError) as caught:
            await dispatcher.send_raw_request("odd/refused", {})
        assert caught.value.__cause__.args == ("ours",)
        assert await dispatcher.send_raw_request("odd/call", {}) == {"echo": 1}
