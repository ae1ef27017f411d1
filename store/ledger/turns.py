"""What a client's transcript adds to the ledger: each call's context, and the turns after it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from store.tables import Tables


class TranscriptCall(NamedTuple):
    """A call as a transcript has it. A gateway's own row is found by its name and time."""

    names: str
    asked: float
    answered: float
    context_tokens: int
    """Its turn's context, shared among the calls of that turn."""
    turn: int
    """How many turns of its stretch came before its result."""


class Turns:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def add(
        self, session: str, client: str, turns: int, seen: Sequence[TranscriptCall], compacted: bool
    ) -> None:
        """The next stretch of a conversation. What is `compacted` away is carried no further."""
        change, whose = self._tables.change, {"session": session, "client": client, "turns": turns}
        strpos = self._tables.dialect.strpos
        carried = "owner = :owner AND carried_in = :session"
        change(f"UPDATE calls SET later_turns = later_turns + :turns WHERE {carried}", **whose)
        for call in seen:
            # Clients prefix a tool's name, and some write its dashes as underscores.
            change(
                "UPDATE calls SET carried_in = :session, context_tokens = :context_tokens,"
                " later_turns = :later WHERE owner = :owner AND later_turns IS NULL"
                " AND time BETWEEN :asked AND :answered AND client IN (:client, '')"
                f" AND {strpos}(replace(:names, '-', '_'), replace(called, '-', '_')) > 0",
                **whose,
                **call._asdict(),
                later=max(turns - call.turn - 1, 0),
            )
        if compacted:
            change(f"UPDATE calls SET carried_in = NULL WHERE {carried}", **whose)
        change(
            "INSERT INTO conversations VALUES (:owner, :session, :client, :now, :turns)"
            " ON CONFLICT (owner, session) DO UPDATE SET turns = conversations.turns + :turns",
            **whose,
            now=time.time(),
        )
