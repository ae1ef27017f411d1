"""Answers a client's first requests from the cache while the SDK loads. Standard library only."""

import json
import os
import threading
from contextlib import suppress
from typing import NamedTuple

from gateway import __version__
from gateway.server import hello
from gateway.server.launch import ServeOptions
from policies.base.json_values import Json
from policies.file.model import Policy
from upstreams.offers import OfferCache
from upstreams.wire import eras
from upstreams.wire.descriptors import non_blocking

_MAX_UNREAD_BYTES = 1_000_000


class Snapshot(NamedTuple):
    """The answers that a policy makes of the cached offers, which are too slow to work out here.

    It is served only while that policy and each of those records is unchanged.
    """

    server: hello.ServerHello
    listing: list[Json]


def load_snapshot(
    launch: ServeOptions, policy: Policy, client: hello.ClientHello
) -> Snapshot | None:
    cache = OfferCache(launch.places, *client)
    if saved := cache.load_derived(_key(launch, policy), policy.upstreams.values()):
        server, listing = saved
        return Snapshot(hello.ServerHello(*server), listing)
    return None


def save_snapshot(
    launch: ServeOptions, policy: Policy, client: hello.ClientHello, snapshot: Snapshot
) -> None:
    cache = OfferCache(launch.places, *client)
    cache.save_derived(_key(launch, policy), policy.upstreams.values(), snapshot)


def _key(launch: ServeOptions, policy: Policy) -> object:
    return __version__, launch.client, launch.command, launch.comparable(policy)


class EarlyAnswers:
    """Answers on a thread what a snapshot can answer, and keeps all else for the real server."""

    def __init__(self, launch: ServeOptions, policy: Policy) -> None:
        # From here on a stray print goes to stderr, and no child can read the client's messages.
        self.input, self.output = non_blocking(os.dup(0), "r"), non_blocking(os.dup(1), "w")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self.finished = threading.Event()
        """Set once the client has its tools, or can only wait."""
        self.client: hello.ClientHello | None = None
        self.snapshot: Snapshot | None = None
        self.listed = False
        self._launch, self._policy = launch, policy
        self._unread = bytearray()
        self._examined = 0
        self._reading = threading.Lock()
        self._is_handed_over = False
        threading.Thread(target=self._run, daemon=True).start()

    def hand_over(self) -> bytes:
        """Stop answering, and return the input that has not been answered."""
        with self._reading:
            self._is_handed_over = True
        return bytes(self._unread)

    def _run(self) -> None:
        try:
            while True:
                self.input.wait()
                with self._reading, suppress(BlockingIOError):
                    if self._is_handed_over or not self._read_chunk():
                        return
        except (OSError, ValueError, RecursionError):
            pass  # The real server reads the same input, and reports what is wrong with it.
        finally:
            self.finished.set()

    def _read_chunk(self) -> bool:
        """Answer the lines that it completes. Returns whether to read on."""
        chunk = self.input.read()
        self._unread += chunk
        while (end := self._unread.find(b"\n", self._examined) + 1) > 0:
            if self._answer(json.loads(self._unread[self._examined : end])):
                del self._unread[self._examined : end]
            elif self.snapshot:
                self._examined = end
            else:
                return False
        return bool(chunk) and len(self._unread) <= _MAX_UNREAD_BYTES

    def _answer(self, message: Json) -> bool:
        """Returns whether the snapshot had the answer."""
        if not isinstance(message, dict) or not isinstance(message.get("id"), int | str):
            return False
        method, params = message.get("method"), eras.part(message, "params")
        stateless = method != "initialize" and _is_valid_envelope(eras.part(params, "_meta"))
        if method == "initialize" and _is_valid_handshake(params):
            self._set_client(hello.from_handshake(params))
        elif stateless and not self.client:
            self._set_client(hello.from_envelope(params))
        elif not self.client or hello.has_envelope(params) != stateless:
            return False
        if not self.client or not self.snapshot or self.client.stateless != stateless:
            return False
        if method == ("server/discover" if stateless else "initialize"):
            result = hello.opening_result(self.client, self.snapshot.server)
        elif (
            method == "tools/list" and params.get("cursor") is None and not eras.is_chained(params)
        ):
            result = {"tools": self.snapshot.listing, **(hello.UNCACHED if stateless else {})}
        else:
            return False
        self._reply(message["id"], hello.stateless_result(result) if stateless else result)
        if method == "tools/list":
            self.listed = True
            self.finished.set()
        return True

    def _set_client(self, client: hello.ClientHello) -> None:
        self.snapshot = load_snapshot(self._launch, self._policy, client)
        self.client = client if self.snapshot else None

    def _reply(self, request_id: int | str, result: Json) -> None:
        reply = {"jsonrpc": "2.0", "id": request_id, "result": result}
        line = memoryview(
            json.dumps(reply, separators=(",", ":"), allow_nan=False).encode() + b"\n"
        )
        while line:
            self.output.wait()
            with suppress(BlockingIOError):
                line = line[self.output.write(line) :]


def _is_valid_handshake(params: Json) -> bool:
    return "protocolVersion" in params and "name" in eras.part(params, "clientInfo")


def _is_valid_envelope(meta: Json) -> bool:
    return meta.get(eras.VERSION) == eras.STATELESS_VERSION and eras.CAPABILITIES in meta
