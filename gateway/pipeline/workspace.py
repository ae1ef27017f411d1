"""What all the sessions of one process share."""

import contextlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from policies.base.errors import UserError
from policies.base.places import Places
from policies.file.model import Policy
from store.api import Store, open_store
from store.errors import StoreError

if TYPE_CHECKING:
    from sandbox.workers.reader_client import ReaderClient

_MINUTE = 60
_FIRST_UPKEEP_SECONDS = 5
_UPKEEP_SECONDS = 30
# A larger payload enters the directory only when a search of the whole project needs it.
_UNASKED_BYTES = 2_000_000

log = logging.getLogger(__name__)


class Workspace:
    """A project's policy, store and reader."""

    def __init__(self, places: Places, policy: Policy, store: Store | None = None) -> None:
        self.places = places
        self.policy = policy
        self.store = store or open_store(places, url=policy.store.url)
        self._call_times: deque[float] = deque()

    @cached_property
    def reader(self) -> "ReaderClient":
        from sandbox.workers.reader_client import ReaderClient

        return ReaderClient(self.store)

    def for_user(self, name: str, policy: Policy) -> "Workspace":
        """One user's view. It shares this one's connections and workers, and is never closed."""
        from sandbox.workers.reader_client import ReaderClient

        view = Workspace(self.places, policy, self.store.of(name))
        view.reader = ReaderClient(view.store, beside=self.reader)
        return view

    def check_rate_limit(self) -> None:
        """Count a call, or refuse it if it would pass the rate of the user's role."""
        if not (self.policy.role and (rate := self.policy.role.calls_per_minute)):
            return
        now, times = time.monotonic(), self._call_times
        while times and times[0] <= now - _MINUTE:
            times.popleft()
        if len(times) >= rate:
            raise UserError(
                f"Refused: the user's role has a limit of {rate} calls_per_minute. "
                f"Try again in {math.ceil(times[-rate] + _MINUTE - now)} s."
            )
        times.append(now)

    def is_served(self) -> bool:
        """Whether a gateway is known to be running for the project."""
        with contextlib.suppress(StoreError):
            return self.store.sessions.is_any_served()
        return False

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Count tokens exactly and tidy the store, for as long as a server runs."""
        from sandbox.workers.token_counter import TokenCounter

        self.store.ledger.count_exactly(TokenCounter(self.places.data))
        stopped = threading.Event()
        threading.Thread(
            target=self._maintain_store, args=[stopped], name="upkeep", daemon=True
        ).start()
        try:
            yield
        finally:
            stopped.set()

    def move(self, places: Places, policy: Policy) -> None:
        """Switch to another project, before any tool has been called."""
        from sandbox.workers.token_counter import TokenCounter

        self.close()
        self.places, self.policy = places, policy
        self.store = open_store(places, url=policy.store.url)
        self.store.ledger.count_exactly(TokenCounter(places.data))

    def close(self) -> None:
        if reader := vars(self).pop("reader", None):
            reader.close()
        self.store.close()

    def _maintain_store(self, stopped: threading.Event) -> None:
        from sandbox.workers.directory import Directory

        pause = _FIRST_UPKEEP_SECONDS
        while not stopped.wait(pause):
            pause = _UPKEEP_SECONDS
            try:
                self.store.apply_retention(self.policy.store)
                Directory(self.store, self.reader.list_words).catch_up(_UNASKED_BYTES)
            except UserError as error:
                log.debug("The store was not tidied: %s", error)
