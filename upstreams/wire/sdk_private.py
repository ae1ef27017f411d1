"""Every private name of the MCP SDK that we rely on. No other file may use one."""

from typing import Any

from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.shared._per_request_error import PerRequestError
from mcp.shared._stream_protocols import ReadStream, WriteStream
from mcp.shared.dispatcher import DispatchContext

__all__ = ["PerRequestError", "ReadStream", "WriteStream", "back_channels"]


def back_channels(ctx: ServerRequestContext[Any, Any]) -> tuple[Connection, DispatchContext[Any]]:
    """The channels to the client and to this request. The public ones refuse unknown methods."""
    return ctx.session._connection, ctx.session._request_outbound
