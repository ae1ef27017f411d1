"""A gateway is not told which session calls it, so hooks announce the calls that need to know."""

import zlib
from collections.abc import Mapping

from gateway.clients.event import Event

_ANNOUNCED_TOOLS = ("ctx_search", "ctx_purge", "ctx_stats")


def announced_call(event: Event) -> str | None:
    """How a gateway will know this call of one of its tools, if it needs to know the caller."""
    tool = next((tool for tool in _ANNOUNCED_TOOLS if event.call.name.endswith(tool)), None)
    if tool == "ctx_purge":
        return purge_call(event.call.arguments)
    if tool != "ctx_search":
        return tool
    return search_call(event.call.arguments.get("queries") or event.call.arguments.get("query"))


def search_call(queries: object) -> str:
    """A search's key, which keeps none of its words. A list and its JSON text have the same."""
    text = "".join(map(str, queries)) if isinstance(queries, list | tuple) else str(queries or "")
    return f"ctx_search {zlib.crc32(''.join(filter(str.isalnum, text)).encode())}"


def purge_call(arguments: Mapping[str, object]) -> str:
    """A purge's key, the same before and after the gateway has made `"true"` a boolean."""
    telling = (str(arguments.get("confirm")).strip().lower(), arguments.get("sessionId"))
    return f"ctx_purge {zlib.crc32(ascii(telling).encode())}"
