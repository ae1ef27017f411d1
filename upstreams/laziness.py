"""What lets a lazy upstream stay stopped: a memory of what it offers, and a timer of its use."""

import asyncio
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from policies.base.files import write_atomically
from policies.base.json_values import Json
from policies.base.places import Places, private_folder
from policies.file.model import Upstream
from upstreams.caller import Agent
from upstreams.wire import eras

# Clients ask for these as they start. Each has its key in the result, and its items' identity.
OTHER_LISTS = {
    "prompts/list": ("prompts", "name"),
    "resources/list": ("resources", "uri"),
    "resources/templates/list": ("resourceTemplates", "uriTemplate"),
}
_FRESH_SECONDS = 86_400
_FORGOTTEN_SECONDS = 30 * 86_400
# For a server that was started only to learn what it offers.
_UNCALLED_SECONDS = 5


class Known(NamedTuple):
    learnt: float
    stateless: bool
    capabilities: Json
    instructions: str | None
    lists: dict[str, list[Json]]
    """By method."""

    @property
    def is_stale(self) -> bool:
        return not 0 <= time.time() - self.learnt < _FRESH_SECONDS


class Memory:
    """A file named after all that could change the server's lists, so a changed one finds none."""

    def __init__(self, upstream: Upstream, places: Places, agent: Agent) -> None:
        self._upstream, self._folder, self._agent = upstream, places.store / "offers", agent

    def recall(self) -> Known | None:
        with suppress(OSError, ValueError, TypeError):
            return None if self._is_personal else Known(*json.loads(self._path().read_bytes()))
        return None

    def keep(self, known: Known) -> None:
        """A failure only costs the next session a start."""
        with suppress(OSError, ValueError, RecursionError):
            if not self._is_personal:
                private_folder(self._folder)
                write_atomically(self._path(), json.dumps(known), private=True)
            for file in self._folder.iterdir():
                if file.stat().st_mtime < time.time() - _FORGOTTEN_SECONDS:
                    file.unlink()

    @property
    def _is_personal(self) -> bool:
        """What a server lists after a sign-in is that user's alone."""
        return bool(self._upstream.url and self._agent.sign_in)

    def _path(self) -> Path:
        upstream, agent = self._upstream, self._agent
        words = [shutil.which(upstream.command or "") or "", *upstream.args]
        files = filter(os.path.isfile, (os.path.join(upstream.cwd or "", word) for word in words))
        client = agent.info.get("name"), agent.stateless, eras.relayable(agent.capabilities)
        inputs = upstream, client, [*map(os.path.getmtime, files)]
        return self._folder / hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]


class IdleTimer:
    def __init__(self, seconds: float, expired: Callable[[], None]) -> None:
        self._seconds, self._expired = seconds, expired
        self._timer: asyncio.TimerHandle | None = None
        self._requests = 0
        self._was_called = self._may_hold_state = False

    def connected(self) -> None:
        self._was_called = self._may_hold_state = False
        self._restart()

    def called(self, may_leave_state: bool) -> None:
        self._was_called = True
        self._may_hold_state |= may_leave_state

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._requests += 1
        self.cancel()
        try:
            yield
        finally:
            self._requests -= 1
            self._restart()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _restart(self) -> None:
        self.cancel()
        if not self._requests and not self._may_hold_state:
            seconds = self._seconds if self._was_called else min(self._seconds, _UNCALLED_SECONDS)
            self._timer = asyncio.get_running_loop().call_later(seconds, self._expired)
