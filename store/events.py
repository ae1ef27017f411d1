"""The history of client sessions: what hooks saw, kept so that it outlives compaction."""

import sqlite3
import time
from typing import NamedTuple

MAX_EVENTS = 5000
# A user may take a while to approve the call that a hook announced.
CALL_SECONDS = 600
# A call that deletes may have waited overnight, and must not be taken for a newer one.
PURGE_SECONDS = 86_400
# Not every client says when a session ends, so one that is silent for this long counts as over.
IDLE_SECONDS = 3600

# Every kind of event, the most important first. Eviction starts from the end.
KINDS = (
    "constraint",
    "decision",
    "task",
    "error",
    "file-change",
    "user-prompt",
    "plan",
    "blocker",
    "git",
    "rule",
    "rejected-approach",
    "error-resolution",
    "environment",
    "compaction",
    "handle",
    "subagent",
    "skill",
    "reference",
    "mcp-call",
    "file-read",
    "command",
    "search",
)


class Note(NamedTuple):
    """One fact about a session. `key` says which earlier note of its kind it replaces."""

    kind: str
    key: str
    text: str
    settled: bool = False
    time: float = 0.0
    repeats: int = 1


class Session:
    """One session's rows. Make it and use it within a transaction."""

    def __init__(self, db: sqlite3.Connection, session: str) -> None:
        self.db = db
        self.id = session

    def touch(self, client: str) -> bool:
        """Mark the session as active, and say whether it is new."""
        now = time.time()
        update = "UPDATE hook_sessions SET seen = ?, ended = 0 WHERE id = ?"
        if self.db.execute(update, (now, self.id)).rowcount:
            return False
        self.db.execute(
            "INSERT INTO hook_sessions (id, client, seen, owed) VALUES (?, ?, ?, 'routing')",
            (self.id, client, now),
        )
        return True

    def end(self) -> None:
        self.db.execute("UPDATE hook_sessions SET ended = 1 WHERE id = ?", (self.id,))

    def owe(self, what: str | None) -> None:
        self.db.execute("UPDATE hook_sessions SET owed = ? WHERE id = ?", (what, self.id))

    def owed(self) -> str | None:
        query = "SELECT owed FROM hook_sessions WHERE id = ?"
        what: str | None = self.db.execute(query, (self.id,)).fetchone()[0]
        return what

    def announce(self, call: str) -> None:
        """Add a gateway call to those that this session has under way, which take a line each."""
        self.db.execute(
            "UPDATE hook_sessions SET calling = ?, calling_since = ? WHERE id = ?",
            ("\n".join([*self._calls(), call]), time.time(), self.id),
        )

    def withdraw(self, call: str | None = None) -> None:
        """Say that an announced call is over, or that all are."""
        left = [each for each in self._calls() if each != call] if call else []
        update = "UPDATE hook_sessions SET calling = ? WHERE id = ?"
        self.db.execute(update, ("\n".join(left) or None, self.id))

    def _calls(self) -> list[str]:
        query = "SELECT coalesce(calling, '') FROM hook_sessions WHERE id = ?"
        lines: str = self.db.execute(query, (self.id,)).fetchone()[0]
        return lines.splitlines()

    def advance_transcript(self, size: int) -> int:
        """Record how much of the transcript has been read, and return the previous amount."""
        query = "SELECT transcript_read FROM hook_sessions WHERE id = ?"
        previous: int = self.db.execute(query, (self.id,)).fetchone()[0]
        update = "UPDATE hook_sessions SET transcript_read = ? WHERE id = ?"
        self.db.execute(update, (size, self.id))
        return previous

    def add(self, note: Note) -> None:
        self.db.execute(
            """
            INSERT OR REPLACE INTO events (session, kind, key, text, settled, time, repeats)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, 1 + coalesce(
                (SELECT repeats FROM events WHERE session = ?1 AND kind = ?2 AND key = ?3), 0))
            """,
            (self.id, note.kind, note.key, note.text, note.settled, time.time()),
        )

    def settle(self, kind: str, key: str | None = None) -> None:
        """Settle one note, or all of its kind. They stay in the history."""
        self.db.execute(
            "UPDATE events SET settled = 1"
            " WHERE session = ? AND kind = ? AND key = coalesce(?, key)",
            (self.id, kind, key),
        )

    def notes(self, kind: str | None = None) -> list[Note]:
        """The history, or one kind of it, oldest first."""
        rows = self.db.execute(
            "SELECT kind, key, text, settled, time, repeats FROM events"
            f" WHERE session = ? {'AND kind = ?' if kind else ''} ORDER BY id",
            (self.id, kind) if kind else (self.id,),
        )
        return [Note(*row) for row in rows]

    def evict(self, keep: int = MAX_EVENTS) -> None:
        """Drop the least important notes beyond `keep`, and never the last request."""
        count = "SELECT count(*) FROM events WHERE session = ?"
        excess = self.db.execute(count, (self.id,)).fetchone()[0] - keep
        if excess <= 0:
            return
        # A settled note ranks with the fixes, whatever it was while open.
        self.db.execute(
            """
            DELETE FROM events WHERE id IN (
                SELECT id FROM events WHERE session = ?1 AND id IS NOT (
                    SELECT max(id) FROM events WHERE session = ?1 AND kind = 'user-prompt')
                ORDER BY max(instr(?2, ' ' || kind || ' '),
                             settled * instr(?2, ' error-resolution ')) DESC, id
                LIMIT ?3)
            """,
            (self.id, f" {' '.join(KINDS)} ", excess),
        )


def calling_sessions(
    db: sqlite3.Connection, client: str | None, call: str, seconds: float = CALL_SECONDS
) -> list[str]:
    """Those whose hooks announced `call`, newest first. A gateway cannot see their ids itself."""
    rows = db.execute(
        "SELECT id, calling FROM hook_sessions WHERE client = coalesce(?, client)"
        " AND calling IS NOT NULL AND calling_since > ? ORDER BY calling_since DESC",
        (client, time.time() - seconds),
    )
    return [session for session, calls in rows if call in calls.splitlines()]


def latest_session(db: sqlite3.Connection, client: str | None) -> str | None:
    """The most recently active of the sessions that are not over."""
    row = db.execute(
        "SELECT id FROM hook_sessions WHERE client = coalesce(?, client) AND NOT ended"
        " AND seen > ? ORDER BY seen DESC",
        (client, time.time() - IDLE_SECONDS),
    ).fetchone()
    return row[0] if row else None


def forget(db: sqlite3.Connection, session: str | None = None) -> int:
    """Delete one session, or all. Returns the number of events deleted."""
    return _delete_sessions(db, "id = coalesce(?, id)", session)


def expire(db: sqlite3.Connection, before: float) -> int:
    """Delete the sessions last seen before a Unix time."""
    return _delete_sessions(db, "seen < ?", before)


def forget_finished(db: sqlite3.Connection) -> int:
    return _delete_sessions(db, "ended OR seen < ?", time.time() - IDLE_SECONDS)


def _delete_sessions(db: sqlite3.Connection, condition: str, value: object) -> int:
    deleted = db.execute(
        f"DELETE FROM events WHERE session IN (SELECT id FROM hook_sessions WHERE {condition})",
        (value,),
    ).rowcount
    db.execute(f"DELETE FROM hook_sessions WHERE {condition}", (value,))
    return deleted
