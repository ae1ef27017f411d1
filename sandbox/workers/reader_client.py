"""Digests, searches and queries stored texts, none of which is ever parsed in this process.

No text, however odd, can so stall or kill its caller. One that cannot be parsed within the limits
is read as plain lines from then on. Every method blocks, and stops when its task is cancelled.
"""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from policies.base import utf8
from policies.base.errors import UserError
from policies.base.utf8 import utf8_length
from sandbox.reader.digest import unparsed
from sandbox.reader.paging import Selection
from sandbox.reader.search import DEFAULT_LIMIT
from sandbox.workers.child import Message
from sandbox.workers.parent import Worker, WorkerError
from sandbox.workers.pool import Pool
from store.api import Store
from store.sources import MAX_BYTES, Origin, Source

DIGEST_SECONDS = 5
QUERY_SECONDS = 10
_SECONDS_A_MEGABYTE = 2
_PARSED_MEANWHILE = 1_000_000
_EARLIER_RESULTS = 3
# Reading a larger one back to compare it would keep the agent waiting.
_COMPARED_BYTES = 4_000_000


class Reply(NamedTuple):
    text: str
    doubts: Sequence[str] = ()
    is_code: bool = False
    rows: int = 0


class Found(NamedTuple):
    text: str
    best: Source | None
    """The source of the best hit; None when nothing matched."""


class _Unparsable(WorkerError):
    """A text was too much for its own format, and may yet be read as lines."""


class ReaderClient:
    def __init__(self, store: Store, beside: "ReaderClient | None" = None) -> None:
        """It shares the workers of `beside`, which know a text by a checksum that has its owner."""
        self._store = store
        self._pool: Pool = beside._pool if beside else Pool("sandbox.workers.reader")
        self._only_lines: set[str] = set()
        self._seconds_parsed: dict[bytes, float] = {}
        self.warm, self.close = self._pool.warm, self._pool.close

    def save(self, text: str, origin: Origin) -> Source:
        """A worker parses a large text while it is stored, for the digest that will follow."""
        sources, data = self._store.sources, utf8.encode(text)
        if not _PARSED_MEANWHILE <= len(data) <= MAX_BYTES:
            return sources.save_bytes(data, origin)
        with ThreadPoolExecutor(1) as aside:
            saving = aside.submit(sources.save_bytes, data, origin)
            name, started = sources.checksum(data).hex(), time.monotonic()
            with (
                suppress(WorkerError, UserError),
                self._pool.lending([name], DIGEST_SECONDS) as worker,
            ):
                left = started + DIGEST_SECONDS - time.monotonic()
                self._open(worker, name, [name], data, "document", left)
            seconds = time.monotonic() - started
        source = saving.result()
        # This counts against the digest's time. Waiting for a busy store does not.
        self._seconds_parsed[source.checksum] = seconds
        return source

    def digest(
        self, source: Source, text: str, budget: int, hints: list[str], intent: str | None = None
    ) -> Reply:
        """The records that match `intent`, else the digest; after `DIGEST_SECONDS`, a plain one."""
        deadline = _digest_deadline() - self._seconds_parsed.pop(source.checksum, 0)
        with suppress(WorkerError, UserError):
            if intent and (matches := self._matches(source, text, budget, intent, deadline)):
                return matches
            lead = "Nothing matches the intent." if intent else ""
            reply = self._digest(source, text, budget, hints, lead, deadline)
            return reply._replace(is_code=reply.is_code and not intent)
        # The call has run and its result is saved: whatever failed, the handle must get out.
        return Reply(unparsed.digest(source.handle, source.size, text, budget), [unparsed.DOUBT])

    def outline(self, source: Source, text: str, budget: int) -> Reply:
        """For a file. That of code or prose takes three times the budget."""
        options = {"handle": source.handle, "size": source.size, "budget": budget}
        deadline = _digest_deadline()
        return _reply(self._ask("outline", [source], "document", options, deadline, text))

    def headline(self, source: Source, text: str) -> Reply:
        try:
            return self._headline(source, text, _digest_deadline())
        except WorkerError:
            return Reply(unparsed.headline(source.handle, source.size, text))

    def search(
        self,
        sources: Sequence[Source] | None,
        queries: Sequence[str],
        budget: int,
        limit: int = DEFAULT_LIMIT,
        content_type: str = "",
        context: int = 0,
    ) -> Found:
        """Answer each query from `sources`, or from the whole project, within one budget."""
        from sandbox.reader.search.directory import Directory

        chosen, note = Directory(self._store).likeliest(sources, queries)
        if not chosen:
            return Found("No stored result has any of these words.", None)
        labels = [f"{source.handle} {utf8.clip(source.label, 60)}" for source in chosen]
        options = {
            "queries": list(queries),
            "budget": budget - (utf8_length(note) + 2 if note else 0),
            "limit": limit,
            "labels": [] if sources is not None and len(sources) == 1 else labels,
            "content_type": content_type,
            "context": context,
        }
        reply = self._patiently("The search", "search", chosen, "index", options)
        best = reply.fields["best"]
        text = "\n\n".join(filter(None, [note, reply.take_text()]))
        return Found(text, None if best is None else chosen[best])

    def records(self, source: Source, data: bytes, first: int, last: int | None) -> Selection:
        span = {"first": first, "last": last}
        reply = self._patiently("Finding the records", "records", [source], "document", span)
        return Selection(reply.body if reply.fields["is_rendering"] else data, **reply.fields)

    def jq(self, sources: Sequence[Source], program: str, as_list: bool = False) -> Reply:
        options = {"handles": [s.handle for s in sources], "program": program, "as_list": as_list}
        return _reply(self._patiently("The query", "jq", sources, "json", options, QUERY_SECONDS))

    def sql(
        self,
        sources: Sequence[Source],
        sql: str,
        as_list: bool = False,
        named: Sequence[Source] = (),
        path: str | None = None,
    ) -> Reply:
        """`sources` give the table `t` and its kin. Each of these or of `named` is a table too."""
        used = list({source.handle: source for source in (*sources, *named)}.values())
        options = {
            "handles": [source.handle for source in used],
            "sources": [source.handle for source in sources],
            "as_list": as_list,
            "sql": sql,
            "path": path,
            "only_load": True,
        }
        self._patiently("Loading the tables", "sql", used, "document", options)
        options["only_load"] = False
        return _reply(self._patiently("The query", "sql", used, "document", options, QUERY_SECONDS))

    def render(self, html: str, url: str) -> tuple[str, str, bool]:
        """A page's title, its Markdown, and whether it is a shell for scripts to fill.

        It has none of these if it cannot be converted within the limits.
        """
        request = Message({"method": "render", "url": url}, utf8.encode(html))
        seconds = _patience(len(request.body))
        with suppress(WorkerError), self._pool.lending((), seconds) as worker:
            reply = worker.ask(request, seconds)
            return reply.fields["title"], reply.take_text(), reply.fields["is_shell"]
        return "", "", False

    def _headline(self, source: Source, text: str, deadline: float) -> Reply:
        options = {"handle": source.handle, "size": source.size}
        return _reply(self._ask("headline", [source], "document", options, deadline, text))

    def _matches(
        self, source: Source, text: str, budget: int, intent: str, deadline: float
    ) -> Reply | None:
        head = self._headline(source, text, deadline)
        opening = "\n".join([head.text, *(f"Doubt: {doubt}" for doubt in head.doubts), ""])
        room = max(budget - utf8_length(opening), 50)
        options = {"queries": [intent], "budget": room, "tells_doubts": False}
        found = self._ask("search", [source], "index", options, deadline, text)
        if found.fields["best"] is None:
            return None
        return Reply(utf8.clip(opening + found.take_text(), budget), head.doubts)

    def _digest(
        self, source: Source, text: str, budget: int, hints: list[str], lead: str, deadline: float
    ) -> Reply:
        earlier = [] if lead else self._store.sources.before(source, _EARLIER_RESULTS)
        if same := [other for other in earlier[:1] if other.payload == source.payload]:
            lead, earlier = f"Unchanged since {same[0].handle}.", []
        options = {"handle": source.handle, "size": source.size, "budget": budget, "hints": hints}
        reply = self._ask("digest", [source], "document", {**options, "lead": lead}, deadline, text)
        largest = min(source.size * 2, _COMPARED_BYTES)
        if alike := [other for other in earlier if source.size / 2 < other.size < largest]:
            options["earlier"] = [other.handle for other in alike]
            with suppress(WorkerError, UserError):
                changed = self._ask(
                    "changes", [source, *alike], "document", options, deadline, text
                )
                reply = changed if changed.fields else reply
        return _reply(reply)

    def _patiently(
        self,
        what: str,
        method: str,
        sources: Sequence[Source],
        form: str,
        options: Mapping[str, object],
        seconds: float | None = None,
    ) -> Message:
        """For a follow-up, which may take as long as the size of its texts warrants."""
        while True:
            try:
                return self._ask(method, sources, form, options, seconds=seconds)
            except _Unparsable:
                continue
            except WorkerError as error:
                raise UserError(f"{what} {error}. Narrow it, or use ctx_execute.") from None

    def _ask(
        self,
        method: str,
        sources: Sequence[Source],
        form: str,
        options: Mapping[str, object],
        deadline: float | None = None,
        first_text: str | None = None,
        seconds: float | None = None,
    ) -> Message:
        """`first_text` spares reading back what was just saved."""

        def allowed(size: int) -> float:
            return _patience(size) if deadline is None else deadline - time.monotonic()

        names = [source.checksum.hex() for source in sources]
        total = sum({source.checksum: source.size for source in sources}.values())
        request = Message({**options, "method": method, "names": names, "form": form})
        with self._pool.lending(names, allowed(total)) as worker:
            reply = worker.ask(request, seconds or allowed(total))
            for name in reply.fields.get("unready", ()):
                source, body = sources[names.index(name)], b""
                if name == names[0] and first_text is not None:
                    body = utf8.encode(first_text)
                elif name in reply.fields["absent"]:
                    body = self._store.sources.load_bytes(source)
                try:
                    self._open(worker, name, names, body, form, allowed(source.size))
                except WorkerError as error:
                    is_last_try = deadline is None and str(error) != "was cancelled"
                    if not is_last_try or form == "json" or name in self._only_lines:
                        raise
                    self._only_lines.add(name)
                    raise _Unparsable from error
            if "unready" in reply.fields:
                reply = worker.ask(request, seconds or allowed(total))
        return reply

    def _open(
        self, worker: Worker, name: str, names: list[str], body: bytes, form: str, seconds: float
    ) -> None:
        """To make room for it, the worker may forget any text but those in `names`."""
        fields = {"method": "open", "name": name, "names": names, "form": form}
        worker.ask(Message({**fields, "as_lines": name in self._only_lines}, body), seconds)


def _digest_deadline() -> float:
    return time.monotonic() + DIGEST_SECONDS


def _patience(size: int) -> float:
    return QUERY_SECONDS + _SECONDS_A_MEGABYTE * size / 1e6


def _reply(message: Message) -> Reply:
    return Reply(message.take_text(), **message.fields)
