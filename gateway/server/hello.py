"""The opening of a session in either era. Standard library only, for the sake of start-up."""

from typing import NamedTuple

from gateway import __version__
from policies.base.json_values import Json
from upstreams.wire import eras

SERVER_INFO = {"name": "ctx-gateway", "version": __version__}
# Any list may change with the next edit of the policy, and may be one user's alone.
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class ClientHello(NamedTuple):
    """What a client declares in `initialize`, or in each stateless request."""

    version: str
    info: Json
    capabilities: Json

    @property
    def stateless(self) -> bool:
        return self.version == eras.STATELESS_VERSION


class ServerHello(NamedTuple):
    """What the gateway declares in reply."""

    capabilities: Json
    instructions: str


def from_handshake(params: Json) -> ClientHello:
    asked = params.get("protocolVersion")
    version = asked if asked in eras.HANDSHAKE_VERSIONS else eras.HANDSHAKE_VERSIONS[-1]
    info = eras.part(params, "clientInfo") or SERVER_INFO
    return ClientHello(version, info, eras.part(params, "capabilities"))


def from_envelope(params: Json) -> ClientHello:
    meta = eras.part(params, "_meta")
    info = eras.part(meta, eras.CLIENT_INFO) or SERVER_INFO
    return ClientHello(eras.STATELESS_VERSION, info, eras.part(meta, eras.CAPABILITIES))


def has_envelope(params: Json) -> bool:
    """Whether a request has the stateless era's `_meta`."""
    return eras.VERSION in eras.part(params, "_meta")


def opening_result(client: ClientHello, server: ServerHello) -> Json:
    """The result of `initialize` or `server/discover`."""
    if client.stateless:
        return {"supportedVersions": [client.version], **server._asdict(), **UNCACHED}
    return {"protocolVersion": client.version, "serverInfo": SERVER_INFO, **server._asdict()}


def stateless_result(result: Json) -> Json:
    """Add the fields that the stateless era requires of a result."""
    return eras.with_meta({"resultType": "complete", **result}, {eras.SERVER_INFO: SERVER_INFO})
