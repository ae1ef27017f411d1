"""The tool definitions that the user has approved, and those that wait for approval."""

import hashlib
import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from policies.base.json_values import Json
from store.tables import Tables

# A tool that another client is offered stays on the waiting list for this long.
_WAITING_SECONDS = 7 * 86_400


class Change(NamedTuple):
    tool: str
    checksum: str
    offered: Json
    approved: Json | None
    """The definition that was last approved; None for a new tool."""


class Pins:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def review(self, upstream: str, tools: Sequence[Json]) -> set[str]:
        """Record these tools, and name those that need approval. A first list needs none."""
        now, unapproved = time.time(), set()
        is_offered = self._tables.dialect.in_list("tool", "tools")
        with self._tables.transaction():
            self._tables.change(
                "DELETE FROM pins WHERE upstream = :upstream AND approved IS NULL"
                f" AND ({is_offered} OR seen < :lately)",
                upstream=upstream,
                tools=[_key(tool) for tool in tools],
                lately=now - _WAITING_SECONDS,
            )
            query = "SELECT checksum FROM pins WHERE upstream = :upstream AND approved IS NOT NULL"
            approved = {checksum for (checksum,) in self._tables.rows(query, upstream=upstream)}
            for tool in tools if approved else [{"name": ""}, *tools]:
                # `_meta` reaches no model, and some servers put their version there.
                shown = {key: value for key, value in tool.items() if key != "_meta"}
                definition = json.dumps(shown, sort_keys=True)
                checksum = hashlib.sha256(definition.encode()).hexdigest()
                if checksum in approved:
                    continue
                if approved:
                    unapproved.add(tool["name"])
                self._tables.change(
                    "INSERT INTO pins VALUES (:upstream, :tool, :checksum, :definition, :now, :at)"
                    " ON CONFLICT DO NOTHING",
                    upstream=upstream,
                    tool=_key(tool),
                    checksum=checksum,
                    definition=definition,
                    now=now,
                    at=None if approved else now,
                )
        return unapproved

    def waiting(self, upstream: str) -> list[Change]:
        """The definitions that wait for approval."""
        rows = self._tables.rows(
            "SELECT tool, checksum, definition, (SELECT definition FROM pins AS old"
            "   WHERE (old.upstream, old.tool) = (pins.upstream, pins.tool)"
            "   AND old.approved IS NOT NULL ORDER BY old.approved DESC LIMIT 1)"
            " FROM pins WHERE upstream = :upstream AND approved IS NULL ORDER BY tool",
            upstream=upstream,
        )
        return [
            Change(tool, checksum, json.loads(new), old and json.loads(old))
            for tool, checksum, new, old in rows
        ]

    def approve(self, upstream: str, changes: Sequence[Change]) -> int:
        """Approve exactly these definitions, whatever the server has offered since."""
        was_shown = self._tables.dialect.in_list("checksum", "shown")
        return self._tables.change(
            f"UPDATE pins SET approved = :now WHERE upstream = :upstream AND {was_shown}",
            upstream=upstream,
            shown=[change.checksum for change in changes],
            now=time.time(),
        )

    def forget(self, upstream: str) -> None:
        self._tables.change("DELETE FROM pins WHERE upstream = :upstream", upstream=upstream)


def _key(tool: Json) -> str:
    """A tool's name in a form that can be stored: a server may put anything in it."""
    return json.dumps(tool["name"][:200])[1:-1]
