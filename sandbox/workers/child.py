"""A worker's own end: it limits itself, and answers messages until its input ends."""

import faulthandler
import json
import os
import signal
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from policies.base import utf8
from policies.base.errors import UserError
from policies.base.json_values import Json

MEMORY_BYTES = 2_000_000_000

_LENGTHS = struct.Struct("!II")
_GRACE_SECONDS = 5


class Message:
    """JSON and plain bytes, so reading one runs no code. Keys that start with `_` are taken."""

    def __init__(self, fields: Json, body: bytes = b"") -> None:
        self.fields, self.body = fields, body

    def take_text(self) -> str:
        """Lets go of the bytes, so that a large text is held once."""
        text, self.body = utf8.decode(self.body), b""
        return text

    def send(self, pipe: IO[bytes]) -> None:
        fields = json.dumps(self.fields).encode()
        pipe.writelines([_LENGTHS.pack(len(fields), len(self.body)), fields, self.body])
        pipe.flush()


def receive(pipe: IO[bytes]) -> Message:
    def read(length: int) -> bytes:
        if len(data := pipe.read(length)) < length:
            raise EOFError
        return data

    fields, body = map(read, _LENGTHS.unpack(read(_LENGTHS.size)))
    return Message(dict(json.loads(fields)), body)


def serve(answer: Callable[[Message], Message]) -> None:
    """The main function of a module that `parent.Worker` runs."""
    memory, idle_seconds = int(sys.argv[1]), float(sys.argv[2])
    _confine(memory)
    with open(os.dup(1), "wb") as replies, suppress(EOFError):
        os.dup2(2, 1)  # What a library prints must not be taken for a reply.
        while True:
            # These timers end an orphan too. They need no GIL, which jq never gives up.
            faulthandler.dump_traceback_later(idle_seconds, exit=True)
            _reply(answer, memory).send(replies)


def _reply(answer: Callable[[Message], Message], memory: int) -> Message:
    request = receive(sys.stdin.buffer)
    faulthandler.dump_traceback_later(request.fields.pop("_seconds") + _GRACE_SECONDS, exit=True)
    try:
        return answer(request)
    except UserError as error:
        return Message({"_error": utf8.clip(str(error), 10_000)})
    except MemoryError:
        return Message({"_failure": f"needs more than the limit of {memory / 1e9:g} GB of memory"})
    except Exception as error:
        return Message({"_failure": f"failed: {utf8.clip(repr(error), 200)}"})


def _confine(memory: int) -> None:
    os.environ.clear()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # After Ctrl-C the parent may have last requests.
    if sys.platform != "win32":
        import resource

        for limit, most in ((resource.RLIMIT_AS, memory), (resource.RLIMIT_CORE, 0)):
            with suppress(ValueError, OSError):
                resource.setrlimit(limit, (most, most))
