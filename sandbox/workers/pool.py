"""The reader's few workers, each lent to one thread at a time, and the texts that each holds."""

import hashlib
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from sandbox.workers.messages import R, Request
from sandbox.workers.parent import POLL_SECONDS, Worker, WorkerError, check_cancelled
from sandbox.workers.reader_protocol import Job, Upload
from store.sources import Hints

_MOST_WORKERS = 4
_IDLE_SECONDS = 900
_CACHED_BYTES, _CACHED_TEXTS = 24_000_000, 200


class PoolBusy(WorkerError):
    """No worker came free in time."""


class TextRef(NamedTuple):
    """A text that a request is about. It is loaded only for a worker that lacks it."""

    checksum: bytes
    load: Callable[[], bytes]
    as_lines: bool = False
    hints: Hints = Hints()

    @property
    def key(self) -> str:
        """Tells apart the readings of one text."""
        reading = "as lines" if self.as_lines else self.hints.to_json()
        return hashlib.sha256(self.checksum + reading.encode()).hexdigest()


class _CachingWorker(Worker):
    """This end decides what the worker keeps, and so knows what to send without asking."""

    def __init__(self) -> None:
        super().__init__("sandbox.workers.reader", idle_seconds=_IDLE_SECONDS)
        self.sizes: dict[str, int] = {}
        """Of the texts that it holds, by key, the least recently used first."""

    def job(self, request: Request[R], texts: Sequence[TextRef], seconds: float | None) -> Job[R]:
        """Plan a request. The job must then be sent, since the cache is taken to follow it."""
        wanted = {text.key: text for text in texts}
        missing = (text for key, text in wanted.items() if key not in self.sizes)
        uploads = [
            Upload(text.key, text.load(), text.as_lines, text.hints.to_json()) for text in missing
        ]
        self.sizes |= {upload.key: len(upload.data) for upload in uploads}
        for key in wanted:
            self.sizes[key] = self.sizes.pop(key)
        evictions, held = [], sum(self.sizes.values())
        for key in list(self.sizes):
            if key in wanted or (held <= _CACHED_BYTES and len(self.sizes) <= _CACHED_TEXTS):
                break
            held -= self.sizes.pop(key)
            evictions.append(key)
        return Job(request, [text.key for text in texts], uploads, evictions, seconds)


class ReaderPool:
    """Starts workers as they are needed, up to a few, and replaces those that have ended."""

    def __init__(self) -> None:
        self._workers: list[_CachingWorker] = []
        self._lent: set[_CachingWorker] = set()
        self._changed = threading.Condition()

    def warm(self) -> None:
        """Start a worker ahead of its first request."""
        with self._changed:
            if not self._workers:
                self._workers.append(_CachingWorker())

    def ask_by(self, deadline: float, request: Request[R], texts: Sequence[TextRef] = ()) -> R:
        """Run a request that must end by `deadline`, the wait for a worker included."""
        with self._borrow(texts, deadline) as worker:
            return worker.ask(worker.job(request, texts, None), deadline - time.monotonic())

    def ask(self, seconds: float, request: Request[R], texts: Sequence[TextRef] = ()) -> R:
        """Run a request with `seconds` to wait for a worker, and as many for each of its steps."""
        with self._borrow(texts, time.monotonic() + seconds) as worker:
            return worker.ask(worker.job(request, texts, seconds), seconds)

    def close(self) -> None:
        with self._changed:
            workers, self._workers = self._workers, []
        for worker in workers:
            worker.close()

    @contextmanager
    def _borrow(self, texts: Collection[TextRef], deadline: float) -> Iterator[_CachingWorker]:
        """The free worker that holds most of the texts."""
        keys = {text.key for text in texts}
        with self._changed:
            while not (free := self._free()):
                check_cancelled()
                if time.monotonic() >= deadline:
                    raise PoolBusy(f"found all {_MOST_WORKERS} workers busy")
                self._changed.wait(POLL_SECONDS)
            worker = max(free, key=lambda each: len(keys & each.sizes.keys()))
            self._lent.add(worker)
        try:
            yield worker
        finally:
            with self._changed:
                self._lent.remove(worker)
                if worker in self._workers and not worker.is_usable():
                    self._discard(worker)
                self._changed.notify()

    def _free(self) -> list[_CachingWorker]:
        for worker in list(self._workers):
            if worker not in self._lent and not worker.is_usable():
                self._discard(worker)
        if self._lent.issuperset(self._workers) and len(self._workers) < _MOST_WORKERS:
            self._workers.append(_CachingWorker())
        return [worker for worker in self._workers if worker not in self._lent]

    def _discard(self, worker: _CachingWorker) -> None:
        self._workers.remove(worker)
        worker.close()
