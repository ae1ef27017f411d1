"""Answers a client's opening from a snapshot while the SDK loads. Standard library only."""

import json
import os
import select
import threading

from gateway.server import hello, snapshots
from gateway.server.launch import Launch
from policies.base.json_values import Json
from policies.file.model import Policy
from upstreams.wire import eras


class Opening:
    """Answers on a thread what a snapshot can answer, and keeps all else for the real server."""

    def __init__(self, launch: Launch, policy: Policy) -> None:
        # From here on a stray print goes to stderr, and no child can read the client's messages.
        self.input, self.output = os.dup(0), os.dup(1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self.finished = threading.Event()
        """Set once the client has its tools, or can only wait."""
        self.client: hello.ClientHello | None = None
        self.snapshot: snapshots.Snapshot | None = None
        self.listed = False
        self._launch, self._policy = launch, policy
        self._unread = bytearray()
        self._stop, self._stop_signal = os.pipe()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def hand_over(self) -> bytes:
        """Stop, and return the input that is still to be dealt with."""
        os.close(self._stop_signal)
        self._thread.join()
        os.close(self._stop)
        return bytes(self._unread)

    def _run(self) -> None:
        examined = 0
        try:
            while self._stop not in select.select([self.input, self._stop], [], [])[0]:
                chunk = os.read(self.input, 65536)
                self._unread += chunk
                while (end := self._unread.find(b"\n", examined) + 1) > 0:
                    if self._take(json.loads(self._unread[examined:end])):
                        del self._unread[examined:end]
                    elif self.snapshot:
                        examined = end
                    else:
                        return
                if not chunk or len(self._unread) > 1_000_000:
                    return
        except (OSError, ValueError, RecursionError):
            pass  # The real server reads the same input, and knows what to say.
        finally:
            self.finished.set()

    def _take(self, message: Json) -> bool:
        if not isinstance(message, dict) or not isinstance(message.get("id"), int | str):
            return False
        method, params = message.get("method"), eras.part(message, "params")
        stateless = method != "initialize" and _is_sound_envelope(eras.part(params, "_meta"))
        if method == "initialize" and _is_sound_handshake(params):
            self._set_client(hello.from_handshake(params))
        elif stateless and not self.client:
            self._set_client(hello.from_envelope(params))
        elif not self.client or hello.has_envelope(params) != stateless:
            return False
        if not self.client or not self.snapshot or self.client.stateless != stateless:
            return False
        if method == ("server/discover" if stateless else "initialize"):
            result = hello.opening_result(self.client, self.snapshot.offer)
        elif (
            method == "tools/list" and params.get("cursor") is None and not eras.is_chained(params)
        ):
            result = {"tools": self.snapshot.listing, **(hello.UNCACHED if stateless else {})}
            self.listed = True
        else:
            return False
        self._reply(message["id"], hello.stateless_result(result) if stateless else result)
        if self.listed:
            self.finished.set()
        return True

    def _set_client(self, client: hello.ClientHello) -> None:
        self.snapshot = snapshots.load(snapshots.path_for(self._launch, self._policy, client))
        self.client = client if self.snapshot else None

    def _reply(self, request_id: int | str, result: Json) -> None:
        reply = {"jsonrpc": "2.0", "id": request_id, "result": result}
        line = memoryview(json.dumps(reply, separators=(",", ":")).encode() + b"\n")
        while line:
            select.select([], [self.output], [])
            line = line[os.write(self.output, line) :]


def _is_sound_handshake(params: Json) -> bool:
    return "protocolVersion" in params and "name" in eras.part(params, "clientInfo")


def _is_sound_envelope(meta: Json) -> bool:
    return meta.get(eras.VERSION) == eras.STATELESS_VERSION and eras.CAPABILITIES in meta
