"""What differs between MCP's handshake revisions and its stateless one, over plain messages.

Start-up needs this before the SDK has loaded, so a test holds these constants to the SDK's.
"""

from typing import Any

from policies.base.json_values import Json

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSION = "2026-07-28"

VERSION = "io.modelcontextprotocol/protocolVersion"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
RELATED_TASK = "io.modelcontextprotocol/related-task"
APPS = "io.modelcontextprotocol/ui"

ENVELOPE = (VERSION, CLIENT_INFO, CAPABILITIES, LOG_LEVEL)
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
LIST_CHANGES = {
    "notifications/tools/list_changed": "toolsListChanged",
    "notifications/prompts/list_changed": "promptsListChanged",
    "notifications/resources/list_changed": "resourcesListChanged",
}
"""Each notification, with the filter that asks for it on `subscriptions/listen`."""
TOOLS_CHANGED, PROMPTS_CHANGED, RESOURCES_CHANGED = LIST_CHANGES
RESOURCE_UPDATED = "notifications/resources/updated"
QUESTIONS = {
    "roots/list": "roots",
    "sampling/createMessage": "sampling",
    "elicitation/create": "elicitation",
}
"""What a server may ask of a client, with the capability that it needs."""

# In the `_meta` of a request from one of our gateways to another, which then leaves the work to it.
CHAINED = "ctx-gateway/chained"


def part(message: Any, key: str) -> Json:
    """The object under `key`; an empty one if a peer sent anything else."""
    value = message.get(key) if isinstance(message, dict) else None
    return value if isinstance(value, dict) else {}


def with_meta(message: Json, entries: Json) -> Json:
    return {**message, "_meta": {**part(message, "_meta"), **entries}}


def without_meta(message: Json, *keys: str) -> Json:
    meta = part(message, "_meta")
    if meta.keys().isdisjoint(keys):
        return message
    kept = {key: value for key, value in meta.items() if key not in keys}
    return {**message, "_meta": kept} if kept else without(message, "_meta")


def without(message: Json, *keys: str) -> Json:
    return {key: value for key, value in message.items() if key not in keys}


def relayable(capabilities: Json) -> Json:
    """Those of a client's capabilities that work across the gateway."""
    names = (*QUESTIONS.values(), "experimental")
    kept = {name: capabilities[name] for name in names if name in capabilities}
    if APPS in (extensions := part(capabilities, "extensions")):
        kept["extensions"] = {APPS: extensions[APPS]}
    return kept


def wants_log(threshold: str | None, level: object) -> bool:
    """Whether a log message of `level` passes the `threshold`."""
    return threshold in LOG_LEVELS and level in LOG_LEVELS[LOG_LEVELS.index(threshold) :]


def needs_input(result: Json) -> bool:
    return result.get("resultType") == "input_required"


def bare(result: Json) -> Json:
    """A stateless server's result without the marks of that one hop."""
    if result.get("resultType") == "complete":
        result = without(result, "resultType")
    return without_meta(result, SERVER_INFO)


def for_handshake(result: Json) -> Json:
    """Wrap structured content that is not an object, which handshake clients reject."""
    structured = result.get("structuredContent")
    if structured is None or isinstance(structured, dict):
        return result
    return {**result, "structuredContent": {"result": structured}}


def is_chained(params: Json) -> bool:
    """Whether a request comes from another of our gateways."""
    return part(params, "_meta").get(CHAINED) is True
