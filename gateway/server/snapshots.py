"""The catalogue as it last was, kept so that the next start can answer before the SDK loads.

A snapshot is found by everything that shaped it, so a changed policy simply finds none. Its file
has three lines: a checksum, what the client was shown, and the upstreams' own tools.
"""

import hashlib
import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gateway import __version__
from gateway.server.hello import ClientHello, ServerHello
from gateway.server.launch import Launch
from policies.base.files import write_atomically
from policies.base.json_values import Json
from policies.base.places import private_folder
from policies.file.model import Policy

_KEPT = 24


class Snapshot(NamedTuple):
    offer: ServerHello
    listing: list[Json]
    upstream_tools: bytes
    """As JSON, since reading it can wait."""


def path_for(launch: Launch, policy: Policy, client: ClientHello) -> Path:
    # Servers list different tools for clients with different capabilities.
    about_client = client.version, client.info.get("name"), client.capabilities
    inputs = __version__, launch.client, launch.command, launch.comparable(policy), about_client
    name = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]
    return launch.places.store / "catalogues" / name


def load(path: Path) -> Snapshot | None:
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
        if checksum != _checksum(body):
            return None
    except OSError:
        return None
    shown, _, upstream_tools = body.partition(b"\n")
    offer, listing = json.loads(shown)
    return Snapshot(ServerHello(*offer), listing, upstream_tools)


def save(path: Path, offer: ServerHello, listing: list[Json], tools: dict[str, list[Json]]) -> None:
    # Without a snapshot the next start is slower, and that is all.
    with suppress(OSError, ValueError, RecursionError):
        lines = (json.dumps(part, allow_nan=False).encode() for part in ([offer, listing], tools))
        body = b"\n".join(lines)
        folder = private_folder(path.parent)
        write_atomically(path, _checksum(body) + b"\n" + body, private=True)
        for old in sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime)[_KEPT:]:
            old.unlink()


def _checksum(body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body)
