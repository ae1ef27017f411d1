"""Sums over the ledger. Every figure in every report comes from here."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from policies.file.model import Accounting
from store.ledger.charges import HOOKS, ROUTING_TEXT
from store.tables import Tables

# Every time zone's hours begin on a quarter of an hour.
_QUARTER = 900
_USUAL_PRICES = Accounting()
_PERIODS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "month": "%Y-%m"}
_COLUMNS = {name: name for name in ("tool", "upstream", "session", "client")} | {"user": "owner"}


class Caps(NamedTuple):
    """The size at which clients cut a result by themselves."""

    by_client: Mapping[str, int]
    otherwise: int


class Totals(NamedTuple):
    """The sums over a group of calls."""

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
    priced_net_tokens: int = 0
    extra_turns: int = 0
    observed_rows: int = 0
    refusals: int = 0
    failed_follow_ups: int = 0

    @property
    def tool_errors(self) -> int:
        """The tool's own, and calls that it did not answer."""
        return self.errors - self.refusals - self.failed_follow_ups

    @property
    def mean_seconds(self) -> float:
        return self.seconds / self.calls if self.calls else 0


class ToolCount(NamedTuple):
    tool: str
    failed: bool
    last: float
    times: int


class Sized(NamedTuple):
    """One call that a threshold might decide differently."""

    tool: str
    client: str
    size: int
    """With a text that came twice counted once, if it was stored."""
    delivered_bytes: int
    is_stored: bool
    cap: int | None
    tokens_a_byte: float
    context_tokens: int | None
    later_turns: int | None


class Listed(NamedTuple):
    """One upstream's share of a tool list."""

    upstream: str
    original_bytes: int
    listed_bytes: int
    problem: str | None
    sessions: int
    """How many sessions of the period listed it."""


class DefinitionTotals(NamedTuple):
    """The tool lists of one client's sessions, summed."""

    client: str
    sessions: int
    own_bytes: int
    trimmed_bytes: int
    """By how much the upstreams' definitions were shortened."""
    routing_bytes: int
    conversations: int
    turns: int
    """Both as far as hooks saw them."""


# `added`: the arguments of a ctx_* call are a cost of the gateway's; a direct call has them anyway.
# `shown`: what the client would have let through without us, which is one copy of a text that the
# server sent twice, and no more than `cut`.
# `passed`: the same limit on our reply, unless a hook has said what really arrived.
# `extra`: a turn that only the gateway made necessary. A script stands for another call.
_TOTALS = """
    WITH chosen AS (
        SELECT calls.*, coalesce(cap, {client_cap}) AS cut,
            CASE WHEN substr(called, 1, 4) = 'ctx_' OR retrieved_bytes > 0
                THEN 1 ELSE 0 END AS added,
            CASE stored_bytes WHEN 0 THEN raw_bytes
                ELSE {sql.greatest}(stored_bytes, delivered_bytes) END AS once,
            CASE WHEN retrieved_bytes > 0 OR (substr(tool, 1, 4) = 'ctx_' AND raw_bytes = 0)
                THEN 1 ELSE 0 END AS extra
        FROM calls
        WHERE {chosen} AND NOT (upstream = :hooks AND tool = :routing)
    )
    SELECT {group},
        count(CASE WHEN retrieved_bytes = 0 THEN 1 END), sum(scripted),
        count(CASE WHEN retrieved_bytes > 0 THEN 1 END), sum(error),
        sum(CASE retrieved_bytes WHEN 0 THEN seconds ELSE 0.0 END),
        sum(raw_bytes), sum(delivered_bytes), sum(retrieved_bytes), sum(argument_bytes),
        sum(argument_bytes * added), sum(stored_bytes),
        sum(raw_bytes - delivered_bytes - retrieved_bytes - argument_bytes * added),
        sum(shown - passed - retrieved_bytes - argument_bytes * added),
        sum(raw_tokens), sum(reply_tokens), sum(argument_tokens),
        sum(raw_tokens - reply_tokens - argument_tokens * added),
        sum(spared), sum(1 - exact),
        CAST(round(sum(
            spared * (:cache_write + :cache_read * coalesce(later_turns, :later_turns))
            - argument_tokens * added * :output
            - extra * coalesce(context_tokens, :context_tokens) * :cache_read
        )) AS BIGINT),
        sum(extra), count(later_turns),
        count(CASE WHEN failure = 'refused' THEN 1 END),
        count(CASE WHEN failure = 'failed follow-up' THEN 1 END)
    FROM (
        SELECT *, raw_tokens * shown / {sql.greatest}(raw_bytes, 1) - argument_tokens * added
            - coalesce(reply_tokens * passed / nullif(delivered_bytes, 0), reply_tokens) AS spared
        FROM (
            SELECT *, {sql.least}(raw_bytes, once, cut) AS shown,
                CASE WHEN cap IS NULL THEN {sql.least}(delivered_bytes, cut)
                    ELSE delivered_bytes END AS passed
            FROM chosen
        ) AS measured
    ) AS counted
    GROUP BY 1 ORDER BY min(time)
"""


def combine(name: str, rows: Iterable[Totals]) -> Totals:
    """The sum of these rows, under a new name."""
    return Totals(name, *map(sum, zip(*(row[1:] for row in rows), strict=True)))


class Accounts:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def totals(
        self,
        by: str,
        caps: Caps,
        since: float = 0,
        sessions: Sequence[str] | None = None,
        prices: Accounting = _USUAL_PRICES,
    ) -> list[Totals]:
        """One row for each value of `by`, in order of first use."""
        values: dict[str, object] = {
            **prices._asdict(),
            "since": since,
            "sessions": list(sessions or ()),
            "hooks": HOOKS,
            "routing": ROUTING_TEXT,
        }
        client_cap = f"{caps.otherwise:d}"
        for n, (client, cap) in enumerate(caps.by_client.items()):
            values[f"client{n}"] = client
            client_cap = f"CASE client WHEN :client{n} THEN {cap:d} ELSE {client_cap} END"
        sql = self._tables.dialect
        group = f"{sql.floor('time')} / {_QUARTER}" if by in _PERIODS else _COLUMNS[by]
        chosen = self._chosen(sessions)
        query = _TOTALS.format(sql=sql, group=group, client_cap=client_cap, chosen=chosen)
        rows = self._tables.rows(query, **values)
        if by not in _PERIODS:
            return [Totals(*row) for row in rows]
        periods: dict[str, list[Totals]] = {}
        for quarter, *sums in rows:
            name = time.strftime(_PERIODS[by], time.localtime(quarter * _QUARTER))
            periods.setdefault(name, []).append(Totals(name, *sums))
        return [combine(*period) for period in periods.items()]

    def period(self, since: float) -> tuple[float, float] | None:
        """The times of the first and the last call."""
        query = f"SELECT min(time), max(time) FROM calls WHERE {self._chosen()}"
        rows = self._tables.rows(query, since=since)
        return next(((first, last) for first, last in rows if first is not None), None)

    def sizes(self, since: float, smallest: int) -> list[Sized]:
        """The sizes of the results that the agent asked for directly, above `smallest`."""
        rows = self._tables.rows(
            "SELECT tool, client, coalesce(nullif(stored_bytes, 0), raw_bytes), delivered_bytes,"
            " stored_bytes > 0, cap, CAST(raw_tokens AS FLOAT8) / raw_bytes,"
            " context_tokens, later_turns"
            f" FROM calls WHERE {self._chosen()} AND raw_bytes > :smallest"
            " AND called = tool AND scripted = 0 AND substr(tool, 1, 4) != 'ctx_'",
            since=since,
            smallest=smallest,
        )
        return [Sized(*row) for row in rows]

    def tools_used(self, session: str) -> list[ToolCount]:
        """What a session called, other than to look things up."""
        rows = self._tables.rows(
            f"SELECT tool, error, max(time), count(*) FROM calls WHERE {self._tables.visible}"
            " AND session = :session AND retrieved_bytes = 0 AND called != 'ctx_search'"
            " GROUP BY tool, error",
            session=session,
        )
        return [ToolCount(*row) for row in rows]

    def latest_listing(self, since: float) -> list[Listed]:
        """The newest tool list of the period, the largest upstream first."""
        rows = self._tables.rows(
            f"""
            WITH lists AS (SELECT * FROM tool_lists WHERE {self._chosen()})
            SELECT upstream, original_bytes, listed_bytes, problem,
                (SELECT count(*) FROM lists WHERE upstream = newest.upstream)
            FROM lists AS newest
            WHERE session = (SELECT session FROM lists ORDER BY time DESC LIMIT 1)
            ORDER BY original_bytes DESC, upstream
            """,
            since=since,
        )
        return [Listed(*row) for row in rows]

    def definitions(
        self, since: float, sessions: Sequence[str] | None = None
    ) -> list[DefinitionTotals]:
        """What the tool lists and the routing text cost each client."""
        chosen = self._chosen(sessions)
        rows = self._tables.rows(
            f"""
            SELECT client, sum(sessions), sum(own), sum(trimmed), sum(routing),
                sum(conversations), sum(turns)
            FROM (
                SELECT client, count(DISTINCT session) AS sessions,
                    sum(CASE upstream WHEN '' THEN listed_bytes ELSE 0 END) AS own,
                    sum(CASE upstream WHEN '' THEN 0 ELSE original_bytes - listed_bytes END)
                        AS trimmed,
                    0 AS routing, 0 AS conversations, 0 AS turns
                FROM tool_lists WHERE {chosen} GROUP BY client
                UNION ALL SELECT client, 0, 0, 0, delivered_bytes, 0, 0
                FROM calls WHERE {chosen} AND upstream = :hooks AND tool = :routing
                UNION ALL SELECT client, 0, 0, 0, 0, 1, turns FROM conversations WHERE {chosen}
            ) AS parts GROUP BY client
            """,
            since=since,
            sessions=list(sessions or ()),
            hooks=HOOKS,
            routing=ROUTING_TEXT,
        )
        return [DefinitionTotals(client, *map(int, sums)) for client, *sums in rows]

    def latest_client(self) -> str:
        """The client that last listed the tools."""
        query = f"SELECT client FROM tool_lists WHERE {self._tables.visible} ORDER BY time DESC"
        return self._tables.value(f"{query} LIMIT 1") or ""

    def routing_bytes(self, since: float) -> int:
        """The routing text that hooks gave an average session."""
        mean = self._tables.value(
            "SELECT CAST(sum(delivered_bytes) AS BIGINT) / count(DISTINCT session) FROM calls"
            f" WHERE {self._chosen()} AND upstream = :hooks AND tool = :routing",
            since=since,
            hooks=HOOKS,
            routing=ROUTING_TEXT,
        )
        return mean or 0

    def _chosen(self, sessions: Sequence[str] | None = None) -> str:
        """A condition for the visible rows since `:since`, and of `:sessions` if there are any."""
        condition = f"{self._tables.visible} AND time >= :since"
        if sessions is not None:
            condition += f" AND {self._tables.dialect.in_list('session', 'sessions')}"
        return condition
