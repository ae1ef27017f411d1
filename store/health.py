"""How each upstream last was, and what commands have asked running gateways to do about one."""

import time
from typing import Literal, NamedTuple

from policies.base.utf8 import well_formed
from store.tables import Tables

Action = Literal["restart", "review"]


class UpstreamState(NamedTuple):
    upstream: str
    time: float
    state: str
    """One of "up", "down" and, for a lazy upstream that is not running, "idle"."""
    tools: int
    problem: str | None = None


class Health:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def states(self) -> dict[str, UpstreamState]:
        """The latest state of each upstream."""
        rows = self._tables.rows(
            "SELECT upstream, time, state, tools, problem FROM upstream_states"
            f" WHERE {self._tables.visible} ORDER BY time"
        )
        return {row[0]: UpstreamState(*row) for row in rows}

    def record(self, state: UpstreamState, replace: bool = True) -> None:
        """Save a state. Without `replace`, one that is there already stays."""
        update = "UPDATE SET time = :time, state = :state, tools = :tools, problem = :problem"
        self._tables.change(
            "INSERT INTO upstream_states"
            " VALUES (:owner, :upstream, :time, :state, :tools, :problem)"
            f" ON CONFLICT (owner, upstream) DO {update if replace else 'NOTHING'}",
            **state._replace(problem=state.problem and well_formed(state.problem))._asdict(),
        )

    def request(self, upstream: str, action: Action) -> None:
        """Ask every running gateway to do this to an upstream."""
        self._tables.change(
            "INSERT INTO upstream_orders VALUES (:upstream, :action, :now)"
            " ON CONFLICT (upstream, action) DO UPDATE SET time = :now",
            upstream=upstream,
            action=action,
            now=time.time(),
        )

    def requests(self) -> set[tuple[str, Action, float]]:
        """The latest request of each kind for each upstream, with its time."""
        return set(map(tuple, self._tables.rows("SELECT * FROM upstream_orders")))
