"""Sums over the ledger. Every figure in every report comes from here."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from store.ledger_rows import HOOKS, ROUTING_TEXT

GROUPS = {
    "tool": "tool",
    "upstream": "upstream",
    "session": "session",
    "client": "client",
    "hour": "strftime('%Y-%m-%d %H:00', time, 'unixepoch', 'localtime')",
    "day": "date(time, 'unixepoch', 'localtime')",
    "month": "strftime('%Y-%m', time, 'unixepoch', 'localtime')",
}


class Caps(NamedTuple):
    """The size at which clients cut a result by themselves."""

    by_client: Mapping[str, int]
    otherwise: int


class Totals(NamedTuple):
    name: str = ""
    calls: int = 0
    scripted_calls: int = 0
    follow_ups: int = 0
    errors: int = 0
    seconds: float = 0
    raw_bytes: int = 0
    delivered_bytes: int = 0
    retrieved_bytes: int = 0
    argument_bytes: int = 0
    added_argument_bytes: int = 0
    stored_bytes: int = 0
    net_bytes: int = 0
    capped_net_bytes: int = 0
    raw_tokens: int = 0
    reply_tokens: int = 0
    argument_tokens: int = 0
    net_tokens: int = 0
    capped_net_tokens: int = 0
    estimated_rows: int = 0

    @property
    def mean_seconds(self) -> float:
        return self.seconds / self.calls if self.calls else 0


class Listed(NamedTuple):
    upstream: str
    original_bytes: int
    listed_bytes: int
    problem: str | None
    sessions: int
    """How many sessions of the period listed it."""


# `added`: the arguments of a ctx_* call are a cost of the gateway's; a direct call has them anyway.
# `shown`: what the client would have let through without us, which is one copy of a text that the
# server sent twice, and no more than `cut`.
# `passed`: the same limit on our reply, unless a hook has said what really arrived.
_TOTALS = """
    WITH chosen AS (
        SELECT calls.*, called GLOB 'ctx_*' OR retrieved_bytes > 0 AS added,
            coalesce(cap, {client_cap}) AS cut,
            iif(stored_bytes, max(stored_bytes, delivered_bytes), raw_bytes) AS once
        FROM calls
        WHERE time >= :since AND NOT (upstream = :hooks AND tool = :routing)
            AND (:sessions IS NULL OR session IN (SELECT value FROM json_each(:sessions)))
    )
    SELECT {group},
        sum(NOT retrieved_bytes), sum(scripted), sum(retrieved_bytes > 0), sum(error),
        total(seconds * (NOT retrieved_bytes)),
        sum(raw_bytes), sum(delivered_bytes), sum(retrieved_bytes), sum(argument_bytes),
        sum(argument_bytes * added), sum(stored_bytes),
        sum(raw_bytes - delivered_bytes - retrieved_bytes - argument_bytes * added),
        sum(shown - passed - retrieved_bytes - argument_bytes * added),
        sum(raw_tokens), sum(reply_tokens), sum(argument_tokens),
        sum(raw_tokens - reply_tokens - argument_tokens * added),
        sum(raw_tokens * shown / max(raw_bytes, 1) - argument_tokens * added
            - coalesce(reply_tokens * passed / delivered_bytes, reply_tokens)),
        sum(NOT exact)
    FROM (
        SELECT *, min(raw_bytes, once, cut) AS shown,
            iif(cap IS NULL, min(delivered_bytes, cut), delivered_bytes) AS passed
        FROM chosen
    )
    GROUP BY 1 ORDER BY min(time)
"""


def totals(
    db: sqlite3.Connection,
    by: str,
    caps: Caps,
    since: float = 0,
    sessions: Sequence[str] | None = None,
) -> list[Totals]:
    """One row for each value of `by`, in order of first use."""
    values: dict[str, object] = {
        "since": since,
        "sessions": None if sessions is None else json.dumps(sessions),
        "hooks": HOOKS,
        "routing": ROUTING_TEXT,
    }
    client_cap = f"{caps.otherwise:d}"
    for n, (client, cap) in enumerate(caps.by_client.items()):
        values[f"client{n}"] = client
        client_cap = f"CASE client WHEN :client{n} THEN {cap:d} ELSE {client_cap} END"
    query = _TOTALS.format(group=GROUPS[by], client_cap=client_cap)
    return [Totals(*row) for row in db.execute(query, values)]


def combine(name: str, rows: Iterable[Totals]) -> Totals:
    return Totals(name, *map(sum, zip(*(row[1:] for row in rows), strict=True)))


def period(db: sqlite3.Connection, since: float) -> tuple[float, float] | None:
    """The times of the first and the last call."""
    first, last = db.execute(
        "SELECT min(time), max(time) FROM calls WHERE time >= ?", (since,)
    ).fetchone()
    return None if first is None else (first, last)


def latest_listing(db: sqlite3.Connection, since: float) -> list[Listed]:
    """The newest tool list of the period, the largest upstream first."""
    rows = db.execute(
        """
        SELECT upstream, original_bytes, listed_bytes, problem,
            (SELECT count(*) FROM listings WHERE upstream = newest.upstream AND time >= ?1)
        FROM listings AS newest
        WHERE session = (SELECT session FROM listings WHERE time >= ?1 ORDER BY time DESC)
        ORDER BY original_bytes DESC, upstream
        """,
        (since,),
    )
    return [Listed(*row) for row in rows]


def latest_client(db: sqlite3.Connection) -> str:
    row = db.execute("SELECT client FROM listings ORDER BY time DESC").fetchone()
    return str(row[0]) if row else ""


def routing_bytes(db: sqlite3.Connection, since: float) -> int:
    """The routing text that hooks gave an average session."""
    mean: int | None = db.execute(
        "SELECT sum(delivered_bytes) / count(DISTINCT session) FROM calls"
        " WHERE time >= ? AND upstream = ? AND tool = ?",
        (since, HOOKS, ROUTING_TEXT),
    ).fetchone()[0]
    return mean or 0
