"""Finds the tools and passages that are nearest in meaning to a query, among those embedded."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

from policies.base import utf8
from policies.base.errors import UserError
from sandbox.meaning import protocol
from sandbox.meaning.embedder import Embedder, Running
from sandbox.workers.parent import Worker, WorkerError
from sandbox.workers.reader_client import Nearby
from sandbox.workers.reader_protocol import Similarity
from store.api import Store
from store.sources import Source

_NEAREST = 100
_PASSAGES_A_STEP = 8
_STEP_SECONDS, _QUERY_SECONDS = 60, 2
_LARGEST_TEXT, _BYTES_COMPARED = 2_000_000, 24_000_000
_INDEXING_TOOLS = ("ctx_index", "ctx_fetch_and_index")

Described = tuple[str, str]
"""A tool's name, as words, and its description."""
Tools = Sequence[Described]


class _Collection(NamedTuple):
    """Passages whose vectors are made and kept together."""

    key: str
    passages: Callable[[Worker], list[protocol.Passage]]
    payload: int | None = None
    is_wanted: bool = True
    """Whether its vectors are to be made if they are missing."""


class Meaning:
    """One owner's way to the model. What has no vectors yet is embedded in the background."""

    def __init__(self, embedder: Embedder, store: Store, release: str, patience: float) -> None:
        """A query waits `patience` seconds for vectors. Another `release` may split differently."""
        self._embedder, self._store = embedder, store
        self._release, self._patience = release, patience

    def of_tools(self, servers: Sequence[Tools], need: str) -> dict[Described, float]:
        """The tools that are nearest to the need; none until every server's are ready."""
        vectors = self._vectors("tools", [self._of_server(tools) for tools in servers])
        if len(vectors) < len(servers):
            return {}
        found = self._compare([need], list(vectors.values()))
        return {servers[each.collection][each.row]: each.value for each in found}

    def of_sources(self, sources: Sequence[Source] | None, queries: Sequence[str]) -> Nearby:
        """The passages that are nearest to each query, in `sources` or in the whole project."""
        chosen, collections = self._of_sources(sources)
        vectors = {n: data for n, data in self._vectors("texts", collections).items() if data}
        embedded = [chosen[position] for position in vectors]
        return Nearby(embedded, self._compare(queries, list(vectors.values())))

    def prepare_tools(self, servers: Callable[[], Sequence[Tools]]) -> None:
        """Embed tools ahead of the first query. This returns at once."""
        self._later("tools", lambda: [self._of_server(tools) for tools in servers()])

    def prepare_sources(self) -> None:
        """Embed the indexed files and fetched pages ahead of a query. This returns at once."""
        self._later("texts", lambda: self._of_sources(None)[1])

    def progress(self) -> Iterator[int]:
        """Wait for the background, and give the number of texts left from time to time."""
        while left := self._embedder.wait(0.5):
            yield left

    def _later(self, kind: str, collections: Callable[[], list[_Collection]]) -> None:
        def job(_: Callable[[], Worker]) -> Iterator[None]:
            if running := self._embedder.running():
                self._queue_missing(kind, running, collections())
            yield

        self._embedder.add(self._lane(kind), f"prepare {id(job)}", job)

    def _of_server(self, tools: Tools) -> _Collection:
        def passages(_: Worker) -> list[protocol.Passage]:
            return [
                protocol.Passage(row, 0, f"{name}: {description}", name)
                for row, (name, description) in enumerate(tools)
            ]

        return _Collection(self._key("\0".join(chain.from_iterable(tools))), passages)

    def _of_sources(self, named: Sequence[Source] | None) -> tuple[list[Source], list[_Collection]]:
        """A tool's result is embedded only once a search names it: most are never searched."""
        chosen: dict[str, tuple[Source, _Collection]] = {}
        sources = self._store.sources.newest() if named is None else named
        ready = self._store.vectors.payloads() if named is None else set()
        room = _BYTES_COMPARED
        for source in sources:
            is_indexed = source.tool in _INDEXING_TOOLS
            is_wanted = is_indexed or named is not None
            if source.size > min(room, _LARGEST_TEXT) or not (is_wanted or source.payload in ready):
                continue
            key = self._key(f"{source.checksum.hex()} {source.hints.to_json()} {is_indexed}")
            if key not in chosen:
                passages = partial(self._split, source, is_indexed)
                chosen[key] = source, _Collection(key, passages, source.payload, is_wanted)
                room -= source.size
        return [source for source, _ in chosen.values()], [each for _, each in chosen.values()]

    def _split(self, source: Source, is_indexed: bool, worker: Worker) -> list[protocol.Passage]:
        data = self._store.sources.load_bytes(source)
        request = protocol.Split(data, source.hints.to_json(), is_indexed)
        return worker.ask(request, _STEP_SECONDS).values

    def _vectors(self, kind: str, collections: list[_Collection]) -> dict[int, bytes]:
        """The vectors of those collections that have them, by position."""
        deadline = time.monotonic() + self._patience
        if not collections:
            return {}
        if not (running := self._running(deadline)):
            self._later(kind, lambda: collections)
            return {}
        with suppress(UserError):
            if self._queue_missing(kind, running, collections):
                self._embedder.wait(max(0, deadline - time.monotonic()))
            keys = [each.key for each in collections]
            kept = self._store.vectors.load(self._version(running), keys)
            return {position: kept[key] for position, key in enumerate(keys) if key in kept}
        return {}

    def _running(self, deadline: float) -> Running | None:
        if not self._embedder.running():
            self._embedder.wait(max(0, deadline - time.monotonic()))
        return self._embedder.running()

    def _queue_missing(self, kind: str, running: Running, collections: list[_Collection]) -> bool:
        """Returns whether any were missing."""
        version = self._version(running)
        kept = self._store.vectors.keys(version, [each.key for each in collections])
        missing = [each for each in collections if each.is_wanted and each.key not in kept]
        for each in missing:
            self._embedder.add(self._lane(kind), each.key, partial(self._embed, version, each))
        return bool(missing)

    def _embed(
        self, version: str, collection: _Collection, worker: Callable[[], Worker]
    ) -> Iterator[None]:
        if self._store.vectors.keys(version, [collection.key]):
            return  # Another process was quicker.
        passages, parts = collection.passages(worker()), []
        for start in range(0, len(passages), _PASSAGES_A_STEP):
            yield
            request = protocol.Embed(passages[start : start + _PASSAGES_A_STEP])
            parts.append(worker().ask(request, _STEP_SECONDS).data)
        self._store.vectors.save(version, collection.key, collection.payload, b"".join(parts))

    def _compare(self, queries: Sequence[str], vectors: list[bytes]) -> list[Similarity]:
        if vectors and (running := self._embedder.running()):
            with suppress(WorkerError, UserError):
                request = protocol.Compare(list(queries), vectors, _NEAREST)
                return running.worker.ask(request, _QUERY_SECONDS).values
        return []

    def _version(self, running: Running) -> str:
        return f"{self._release} {running.fingerprint}"

    def _lane(self, kind: str) -> str:
        return f"{kind} {self._store.owner}"

    def _key(self, text: str) -> str:
        return hashlib.sha256(utf8.encode(f"{self._store.owner}\0{text}")).hexdigest()
