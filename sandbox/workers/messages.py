"""Typed messages between a worker and its parent, and how they cross a pipe.

A message is sent as JSON, followed by its `bytes` values. Reading one runs no code: it can only
build subclasses of `Message`, which hold data and nothing else.
"""

import json
import struct
from typing import IO, Any, Generic, TypeVar, dataclass_transform

from policies.base import utf8

R = TypeVar("R", bound="Message")

_LENGTH = struct.Struct("!I")
_TYPES: dict[str, type["Message"]] = {}


@dataclass_transform(eq_default=False)
class Message:
    """A subclass declares fields as a dataclass does: scalars, bytes, messages and lists of those.

    Real dataclasses would cost each hook that uses a worker 2.5 ms to define.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _TYPES[cls.__name__] = cls

    def __init__(self, *values: Any, **named: Any) -> None:
        vars(self).update(zip(type(self).__annotations__, values, strict=False), **named)


class Request(Message, Generic[R]):
    """A message that a worker answers with an `R`."""


class Timed(Message):
    """A request or a step, with the time that the worker has for it."""

    message: Message
    seconds: float | None
    """None leaves the deadline as it is."""


class Refusal(Message):
    """The reply to a request that raised a `UserError`."""

    text: str


class Failure(Message):
    """The reply to a request that raised anything else."""

    text: str
    is_out_of_memory: bool = False


def send(message: Message, pipe: IO[bytes]) -> None:
    blobs: list[bytes] = []

    def tagged(value: Message | bytes) -> dict[str, Any]:
        if isinstance(value, Message):
            kind = type(value)
            return {kind.__name__: [getattr(value, name) for name in kind.__annotations__]}
        blobs.append(value)
        return {"bytes": len(value)}

    head = utf8.encode(json.dumps(message, default=tagged, ensure_ascii=False))
    pipe.writelines([_LENGTH.pack(len(head)), head, *blobs])
    pipe.flush()


def receive(pipe: IO[bytes]) -> Message:
    """Raises `EOFError` if the pipe closes, and `ValueError` if it carries anything else."""

    def read(length: int) -> bytes:
        if len(data := pipe.read(length)) < length:
            raise EOFError
        return data

    def untagged(tagged: dict[str, Any]) -> Message | bytes:
        ((tag, value),) = tagged.items()
        if tag == "bytes":
            return read(value)
        return _TYPES[tag](**dict(zip(_TYPES[tag].__annotations__, value, strict=True)))

    (length,) = _LENGTH.unpack(read(_LENGTH.size))
    try:
        message = json.loads(utf8.decode(read(length)), object_hook=untagged)
    except (KeyError, TypeError) as error:
        raise ValueError(f"not a message: {error!r}") from error
    if not isinstance(message, Message):
        raise ValueError("not a message")
    return message
