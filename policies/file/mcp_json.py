"""A client's own list of MCP servers, read as the upstreams of a policy."""

from typing import Any

from policies.base.dialect import Dialect
from policies.base.errors import PolicyError, did_you_mean
from policies.base.json_values import Json
from policies.base.places import APPLICATION
from policies.file.client_entry import Untranslatable, translate

ROOTS = ("mcpServers", "servers", "context_servers", "mcp")


def policy_table(document: Any, dialect: Dialect | None) -> tuple[Json, list[str]]:
    """A policy's table for the servers in a client's settings.

    It comes with a notice on each server that cannot run as it did in the client.
    """
    keys = list(document) if isinstance(document, dict) else []
    root = next((key for key in ROOTS if key in keys), None)
    if root is None or not isinstance(document[root], dict):
        hint = next(filter(None, (did_you_mean(key, ROOTS[:1]) for key in keys)), "")
        raise PolicyError(f'there is no "mcpServers" object that lists the servers.{hint}')
    servers = document[root]
    if root == "mcp" and isinstance(servers.get("servers"), dict):
        servers = servers["servers"]
    upstreams, notices = {}, []
    for name, entry in servers.items():
        if not isinstance(entry, dict):
            raise PolicyError(f'{root}.{name} must be an object with a "command" or a "url".')
        if dialect and name == APPLICATION:
            continue  # It would start itself.
        try:
            table, unknown = translate(entry, dialect)
        except Untranslatable as reason:
            notices.append(f"Upstream {name} is disabled, because {reason}.")
            continue
        if "command" not in table and "url" not in table:
            hint = next(filter(None, (did_you_mean(k, ("command", "url")) for k in unknown)), "")
            raise PolicyError(f'{root}.{name} needs a "command" or a "url".{hint}')
        if unknown and table.get("enabled", True):
            notices.append(f"Upstream {name}: the gateway does not apply {', '.join(unknown)}.")
        upstreams[name] = table
    return {"upstreams": upstreams}, notices
