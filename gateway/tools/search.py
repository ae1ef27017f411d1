"""`ctx_search`: the records that match, from one stored result or from the whole project."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from typing import TYPE_CHECKING

from anyio import to_thread

from gateway.catalog.own_tools import READ_ONLY, Tool
from gateway.memory.history import names_events, search_history
from gateway.pipeline.calls import Call, Outcome
from gateway.tools.knowledge.files import refresh
from policies.base.errors import UserError
from policies.base.utf8 import utf8_length
from sandbox.reader.search import DEFAULT_LIMIT

if TYPE_CHECKING:
    from gateway.pipeline.gateway import Gateway
    from gateway.pipeline.workspace import Workspace
    from store.sources import Source

_BYTES_A_QUERY = 2_000
_BYTES_A_HIT = 400
_BYTES_A_NEIGHBOUR = 150
_MOST_QUERIES = 20
_INSTEAD = "Put several queries in one call, or filter and count with ctx_query."


class Throttle:
    """Counts recent searches of each source, so that an agent does not read it all through them."""

    WINDOW_SECONDS = 60
    FULL, SMALLER = 5, 10

    def __init__(self) -> None:
        self._times: defaultdict[str, deque[float]] = defaultdict(deque)

    def count(self, source: str, now: float) -> int:
        """This search's number among those of the last minute."""
        times = self._times[source]
        while times and now - times[0] >= self.WINDOW_SECONDS:
            times.popleft()
        times.append(now)
        return len(times)


async def search(throttle: Throttle, gateway: Gateway, call: Call) -> Outcome:
    with call.caller.progress_heartbeat("Indexing"):
        return await to_thread.run_sync(_search, gateway, throttle, call)


def _search(gateway: Gateway, throttle: Throttle, call: Call) -> Outcome:
    workspace, arguments = gateway.workspace, call.arguments
    queries = [q for q in (*arguments.get("queries", []), arguments.get("query", "")) if q.strip()]
    name, limit = arguments.get("source", "").strip(), arguments.get("limit")
    around = arguments.get("context", 0)
    budget = budget_for(workspace, queries, limit, around)
    timeline = arguments.get("sort") == "timeline"
    if timeline or (name and names_events(name)):
        history = search_history(
            workspace.store,
            gateway.session,
            queries,
            name or None,
            timeline,
            limit,
            budget,
            gateway.client,
        )
        if history is not None:
            return Outcome.text(history)
    if not 0 < len(queries) <= _MOST_QUERIES:
        raise UserError(
            f'ctx_search needs 1 to {_MOST_QUERIES} queries, such as ["timeout error"].'
        )

    sources = sources_for(workspace, name, gateway.session)
    limit, warning = limit or DEFAULT_LIMIT, ""
    if gateway.policy.search.throttle:
        key = sources[0].handle if sources and len(sources) == 1 else name
        count = throttle.count(key, time.monotonic())
        if count > Throttle.FULL:
            limit, budget = (1, budget // 2) if count <= Throttle.SMALLER else (0, budget)
            effect = "shortened" if limit else "counts only"
            warning = f"\nSearch {count} of this source in a minute: {effect}. {_INSTEAD}"
    found = workspace.reader.search(sources, queries, budget - utf8_length(warning), limit, around)
    charged = found.best or (sources[0] if sources else None)
    return Outcome.retrieval(charged, found.text + warning)._replace(also_read=found.cited)


def sources_for(workspace: Workspace, name: str | None, session: str = "") -> list[Source] | None:
    """What a search covers, with indexed files up to date; None is the whole project."""
    refresh(workspace)
    if name:
        return workspace.store.sources.find_all(name, session)
    if not workspace.store.sources.newest(1):
        raise UserError("Nothing is stored yet. Large results are, and what ctx_index is given.")
    return None


def budget_for(workspace: Workspace, queries: list[str], limit: int | None, around: int = 0) -> int:
    """The bytes for a reply, which grow with the queries, hits and context up to a page."""
    further = max(0, (limit or DEFAULT_LIMIT) - DEFAULT_LIMIT)
    first = _BYTES_A_QUERY + further * _BYTES_A_HIT
    first += (limit or DEFAULT_LIMIT) * 2 * around * _BYTES_A_NEIGHBOUR
    return min(first + first * max(0, len(queries) - 1) * 2 // 3, workspace.policy.results.page)


TOOLS = [
    Tool(
        "ctx_search",
        "Find records in a stored result (source: its handle or label), or without source in all. "
        "Give a few distinctive words a query, plus fields you want. Returns the count, the best "
        "passages and the names of other matches.",
        parameters={
            "queries": {"type": "array", "items": {"type": "string"}},
            "source": {"type": "string"},
            "limit": {"type": "integer", "minimum": 1},
            "context": {"type": "integer", "minimum": 0, "description": "Records around a hit"},
        },
        rare={
            "query": {"type": "string", "description": "One query, in place of the list."},
            "sort": {
                "type": "string",
                "enum": ["relevance", "timeline"],
                "description": "timeline searches this session's history, in order.",
            },
        },
        annotations=READ_ONLY,
    )
]
