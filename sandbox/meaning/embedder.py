"""The two workers that run the model: one for queries, and one that embeds in the background."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import psutil

from policies.base.errors import UserError
from sandbox.meaning import protocol
from sandbox.meaning.model import Model
from sandbox.workers.parent import Worker, WorkerError

_LOAD_SECONDS = 60
# Without the worker for queries, words alone answer, so it outlasts any pause in a session.
_IDLE_SECONDS = 7 * 86_400

Job = Callable[[Callable[[], Worker]], Iterator[None]]
"""Work for the background. It calls for a worker if it needs one, and pauses between steps."""

log = logging.getLogger(__name__)


class Running(NamedTuple):
    """A worker that has loaded the model."""

    worker: Worker
    fingerprint: str


def start(model: Model) -> Running:
    """Start a worker, and wait until it has loaded the model."""
    worker = Worker("sandbox.meaning.worker", idle_seconds=_IDLE_SECONDS)
    try:
        loaded = worker.ask(protocol.Load(model.weights, model.tokenizer), _LOAD_SECONDS)
    except WorkerError as error:
        raise UserError(f"Loading the model {model.weights} {error}") from error
    except UserError:
        worker.close()
        raise
    return Running(worker, loaded.fingerprint)


class Embedder:
    """One model, for all the users of a process. Only `wait` blocks.

    Jobs stand in lanes, which take turns step by step, so that nobody waits for another's files.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._for_queries: Running | None = None
        self._for_jobs: Worker | None = None
        self._lanes: dict[str, dict[str, Job]] = {}
        self._begun: dict[tuple[str, str], Iterator[None]] = {}
        self._failed: set[str] = set()
        self._changed = threading.Condition()
        self._is_busy = self._is_closed = False

    def running(self) -> Running | None:
        """The worker for queries. If there is none yet, one is started for a later call."""
        if (running := self._for_queries) and running.worker.is_usable():
            return running
        self._wake()
        return None

    def add(self, lane: str, key: str, job: Job) -> None:
        """Queue a job, unless one with its key is waiting in the lane or has failed."""
        with self._changed:
            if not (self._is_closed or key in self._failed):
                self._lanes.setdefault(lane, {}).setdefault(key, job)
                self._wake()

    def wait(self, seconds: float | None) -> int:
        """Wait until nothing is left to do, or for this long. Returns the number of jobs left."""
        with self._changed:
            self._changed.wait_for(lambda: not self._is_busy, seconds)
            return sum(map(len, self._lanes.values()))

    def close(self) -> None:
        """End the workers. The thread ends any that it is still starting."""
        self._is_closed = True
        for worker in (self._for_jobs, self._for_queries and self._for_queries.worker):
            if worker:
                worker.close()

    def _wake(self) -> None:
        with self._changed:
            if not (self._is_busy or self._is_closed):
                self._is_busy = True
                threading.Thread(target=self._work, name="embedding", daemon=True).start()

    def _work(self) -> None:
        while True:
            try:
                self._step()
            except Exception as error:
                if not self._is_closed:
                    log.warning("Searches go by words alone. %s", error)
                self._is_closed = True
            with self._changed:
                if self._is_closed:
                    self.close()
                    self._lanes.clear()
                if not self._lanes:
                    self._end_job_worker()
                    self._is_busy = False
                    self._changed.notify_all()
                    return

    def _step(self) -> None:
        """Take one step of the first job in the lane whose turn it is."""
        if not (self._for_queries and self._for_queries.worker.is_usable()):
            if self._for_queries:
                self._for_queries.worker.close()
            self._for_queries = start(self.model)
        with self._changed:
            if not self._lanes:
                return
            lane = next(iter(self._lanes))
            jobs = self._lanes[lane] = self._lanes.pop(lane)
            key, job = next(iter(jobs.items()))
        try:
            next(self._begun.setdefault((lane, key), job(self._job_worker)))
            return
        except StopIteration:
            pass
        except WorkerError as error:
            log.debug("Embedding a text %s", error)
            self._failed.add(key)
        except UserError as error:  # The text is gone, or the store is busy.
            log.debug("A text was not embedded: %s", error)
        with self._changed:
            del jobs[key], self._begun[lane, key]
            if not jobs:
                del self._lanes[lane]

    def _job_worker(self) -> Worker:
        if not (self._for_jobs and self._for_jobs.is_usable()):
            self._end_job_worker()
            self._for_jobs = start(self.model).worker
            with suppress(psutil.Error):
                lowest = getattr(psutil, "IDLE_PRIORITY_CLASS", 10)
                psutil.Process(self._for_jobs.pid).nice(lowest)
        return self._for_jobs

    def _end_job_worker(self) -> None:
        worker, self._for_jobs = self._for_jobs, None
        if worker:
            worker.close()
