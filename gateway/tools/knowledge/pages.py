"""What `ctx_fetch_and_index` does: fetch pages or find them cached, store them, and sum them up."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import anyio
from anyio import to_thread

from gateway.pipeline import interception
from gateway.pipeline.calls import Call, Outcome, meta_of
from gateway.pipeline.results import text_block
from gateway.pipeline.workspace import Workspace
from gateway.tools.knowledge.page_text import text_of
from policies.base.errors import UserError
from policies.base.json_values import Json
from policies.base.utf8 import clip, utf8_length
from policies.redaction import mask_text
from sandbox.fetch import Page, fetch
from store.errors import StoreError
from store.sources import Origin, Source

DAY_MS = 86_400_000
MAX_REQUESTS = 20
_LABEL_BYTES = 120


class Request(NamedTuple):
    url: str
    label: str


async def fetch_and_index(workspace: Workspace, session: str, call: Call) -> Outcome:
    if not workspace.policy.sandbox.network:
        raise UserError("The policy sets `sandbox.network = false`, so nothing is fetched.")
    requests = _requests(call.arguments)
    results = workspace.policy.results
    budget = min(results.digest, max(results.threshold, results.digest) // len(requests) - 2)
    visit = _Visit(workspace, session, call, budget)
    slots = anyio.Semaphore(call.arguments.get("concurrency", 4))
    outcomes: dict[Request, Outcome] = {}

    async def run(request: Request) -> None:
        async with slots:
            outcomes[request] = await visit.outcome(request)
        await call.caller.progress(len(outcomes), len(requests))

    async with anyio.create_task_group() as tasks:
        for request in requests:
            tasks.start_soon(run, request)
    return _joined([outcomes[request] for request in requests])


def _requests(arguments: Json) -> list[Request]:
    given = arguments.get("requests") or [arguments]
    if len(given) > MAX_REQUESTS:
        raise UserError(f"The limit is {MAX_REQUESTS} requests a call. Split them.")
    return list(dict.fromkeys(map(_request, given)))


def _request(given: Any) -> Request:
    match given:
        case {"url": str(url), "source": str(source)} if source and _address(url):
            return Request(_address(url), f"{source}::{_address(url)}")
        case str(url) | {"url": str(url)} if _address(url):
            return Request(_address(url), _address(url))
    raise UserError('Give a `url`, or `requests` such as [{"url": "https://…", "source": "docs"}].')


def _address(url: str) -> str:
    """A fragment never reaches the server, so it names no other page."""
    return url.partition("#")[0].strip()


def _joined(outcomes: list[Outcome]) -> Outcome:
    """Several pages are an error only if all of them failed."""
    if len(outcomes) == 1:
        return outcomes[0]
    texts = [block["text"] for outcome in outcomes for block in outcome.result["content"]]
    failed = all(outcome.result.get("isError") for outcome in outcomes)
    raw = "".join(outcome.raw or "" for outcome in outcomes)
    saved = tuple(outcome.stored for outcome in outcomes if outcome.stored)
    return Outcome.text("\n\n".join(texts), is_error=failed)._replace(raw=raw or None, saved=saved)


class _Visit(NamedTuple):
    workspace: Workspace
    session: str
    call: Call
    budget: int
    """Bytes for each page's reply."""

    async def outcome(self, request: Request) -> Outcome:
        policy = self.workspace.policy
        origin = interception.origin_of(policy, self.call.name, {}, self.session, request.label)
        key = self.workspace.store.indexed.key_of(self.call.name, request.label)
        try:
            if cached := await to_thread.run_sync(self._cached, key):
                return cached
            page = await fetch(request.url, policy.fetch.strict)
            return await to_thread.run_sync(self._store, key, page, origin)
        except UserError as error:
            cause = mask_text(str(error), policy.secrets)
            message = f"{clip(origin.label, _LABEL_BYTES)} was not fetched. {cause}"
            return Outcome.text(clip(message, self.budget), is_error=True)

    def _cached(self, key: bytes) -> Outcome | None:
        store, arguments = self.workspace.store, self.call.arguments
        lifetime = 0 if arguments.get("force") else arguments.get("ttl", DAY_MS) / 1000
        try:
            source = store.indexed.find(key)
            if source is None or not 0 <= (age := time.time() - source.created) < lifetime:
                return None
            note = f" (cached {age / 60:,.0f} min ago; force=true fetches again)"
            return self._reply(source, store.sources.load(source), note)
        except StoreError:
            return None

    def _store(self, key: bytes, page: Page, origin: Origin) -> Outcome:
        text, notices = text_of(page, self.workspace.reader)
        note = "".join(f"\n{notice}" for notice in notices)
        if note:
            key += b"uncached"  # A cached reply would lack the note.
        try:
            return self._reply(self.workspace.store.indexed.put(key, text, origin), text, note)
        except StoreError as error:
            notice = f"ctx-gateway passed this page on whole. {error}{note}"
            return Outcome.text(text, notice)._replace(raw=text)

    def _reply(self, source: Source, text: str, note: str = "") -> Outcome:
        head = f"{clip(source.label, min(_LABEL_BYTES, self.budget // 4))}{note}\n"
        room = self.budget - utf8_length(head)
        whole = f"Stored as source {source.handle}, and whole here:\n{text}"
        doubts: Sequence[str] = ()
        if utf8_length(whole) > room:
            intent = self.call.arguments.get("intent")
            whole, doubts, *_ = interception.summarise(self.workspace, source, text, room, intent)
        result = {"content": [text_block(head + whole)], "_meta": meta_of(source.handle, doubts)}
        return Outcome(result, text, stored=source)
