"""The gateway's end of `call_tool` and `load`.

A script appends requests to one file, and waits for a file named after its ticket. Files work
under every confinement, with the network cut, on every platform, and from threads and children.
The script can write nothing else in the folder, so it cannot redirect a reply with a link.
"""

import json
from pathlib import Path
from typing import NamedTuple

from policies.base.json_values import Json

MAX_REQUEST_BYTES = 100_000_000


class ScriptRequest(NamedTuple):
    """One `call_tool` or `load`, as the script wrote it: only the ticket has been checked."""

    ticket: str
    name: object = None
    arguments: object = None
    source: object = None
    """For `load`, in place of the other two."""


class Mailbox:
    """The folder through which one script sends requests and gets their replies."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.requests = folder, folder / "requests"
        self._position = 0
        folder.mkdir()
        self.requests.touch()

    def collect(self) -> list[ScriptRequest]:
        """The requests that the script has finished writing since the last call."""
        try:
            with self.requests.open("rb") as file:
                file.seek(self._position)
                unread = file.read(MAX_REQUEST_BYTES)
        except FileNotFoundError:
            return []  # The script has ended.
        complete = unread[: unread.rfind(b"\n") + 1]
        self._position += len(complete)
        return [request for line in complete.splitlines() if (request := _parse(line))]

    def answer(self, request: ScriptRequest, reply: Json) -> None:
        """Write the reply under the request's ticket, so that it appears whole."""
        draft = self.folder / f"{request.ticket}.draft"
        try:
            draft.write_text(json.dumps(reply), encoding="utf-8")
            draft.replace(self.folder / request.ticket)
        except FileNotFoundError:
            return  # The script has ended.


def reply_for(result: Json) -> Json:
    """A tool's result in the form that a script wants: its data, without the envelope."""
    blocks = result.get("content") or []
    texts = [block.get("text") for block in blocks if block.get("type") == "text"]
    if result.get("isError"):
        return {"error": "\n".join(map(str, texts)) or json.dumps(result)}
    if (structured := result.get("structuredContent")) is not None and len(texts) == len(blocks):
        # Servers wrap a plain return value like this, to satisfy the protocol.
        is_wrapped = isinstance(structured, dict) and list(structured) == ["result"]
        if not (is_wrapped and texts == [structured["result"]]):
            return {"value": structured}
    return {"text": texts[0]} if len(texts) == len(blocks) == 1 else {"value": result}


def _parse(line: bytes) -> ScriptRequest | None:
    try:
        request = ScriptRequest(**json.loads(line))
        int(request.ticket, 16)
    except (ValueError, TypeError, RecursionError):
        return None
    return request if len(request.ticket) == 16 else None
