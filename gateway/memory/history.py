"""A session's history, as `ctx_search` gives it."""

import re
import time
from collections.abc import Sequence

from gateway.memory.announcements import search_call
from gateway.memory.guide import write_guide
from policies.base.utf8 import GAP, clip, utf8_length, well_formed
from sandbox.reader.search.words import STOP_WORDS, stem
from store.api import Store
from store.sessions import KINDS, Note

EVERYTHING = "session-events"

# Nobody labels what was said, so a search for one of these gives the quotes that may hold it too.
_TOPICS = {
    "constraint": ("quote",),
    "decision": ("decision", "answer", "quote", "remark"),
    "blocker": ("quote", "remark"),
    "rejected-approach": ("rejected-approach", "quote", "remark"),
}
_MATCHES = 10
_LINE_BYTES = 300
_LONGEST_LINE_BYTES = 3000
_FOOTER_BYTES = 100
_STARTED = time.time()


def names_events(source: str | None) -> bool:
    """Whether a search's `source` names the history, or one kind of event in it."""
    return source == EVERYTHING or source in KINDS or source in _TOPICS


def search_history(
    store: Store,
    session: str,
    queries: Sequence[str],
    source: str | None,
    timeline: bool,
    limit: int | None,
    budget: int,
    client: str | None = None,
) -> str | None:
    """The calling session's matching events in time order; None if history is not what is asked.

    `session` is the gateway's own. What it saw is the whole history for a client without hooks.
    """
    if not (names_events(source) if source else timeline):
        return None
    if source and store.sources.with_label(source):
        return None
    notes = store.sessions.get(session).notes("note")
    hooked = store.sessions.get(_caller(store, client, queries) or session)
    # A hook has the same notes, and more.
    notes = list({(note.kind, note.key): note for note in notes + hooked.notes()}.values())
    notes.sort(key=lambda note: note.time)
    if source == "compaction" and (guide := write_guide(notes, hooked.live_handles())):
        return clip(guide, budget)
    if not any(note.kind == "mcp-call" for note in notes):
        store.ledger.flush()
        notes = sorted(notes + _seen_by_gateway(store, session), key=lambda note: note.time)
    if source and source not in (EVERYTHING, "compaction"):
        notes = [note for note in notes if note.kind in _TOPICS.get(source, (source,))]
    return well_formed(clip(_report(notes, queries, limit, budget), budget))


def _caller(store: Store, client: str | None, queries: Sequence[str]) -> str | None:
    """The session whose hook announced this call, or else the only one that it can be."""
    candidates = store.sessions.calling(client, search_call(queries))
    if not candidates and client:
        candidates = store.sessions.active(client)
        if candidates[1:]:  # Those that were killed never said that they had ended.
            candidates = store.sessions.active(client, since=_STARTED)
    return candidates[0] if len(candidates) == 1 else None


def _seen_by_gateway(store: Store, session: str) -> list[Note]:
    notes = [
        Note("handle", s.handle, f"{s.handle} {s.tool} {s.arguments}", time=s.created)
        for s in store.sources.of_session(session)
    ]
    return notes + [
        Note("error", tool, f"{tool} failed", time=last, repeats=times)
        if failed
        else Note("mcp-call", tool, tool, time=last, repeats=times)
        for tool, failed, last, times in store.accounts.tools_used(session)
    ]


def _report(notes: list[Note], queries: Sequence[str], limit: int | None, budget: int) -> str:
    if not notes:
        return "This session has no such events yet."
    terms = [found for query in queries if (found := _terms(query))]
    matches = _best_first(notes, terms) if terms else list(reversed(range(len(notes))))
    head = f"{len(matches)} of {len(notes)} session events match" if terms else ""
    if not matches:
        head, matches = "No event matches; these are the latest", list(reversed(range(len(notes))))
    wanted = matches[: (limit or _MATCHES) * len(terms) or limit]
    room = budget - _FOOTER_BYTES - utf8_length(head)
    line_bytes = min(max(room // len(wanted) - 50, _LINE_BYTES), _LONGEST_LINE_BYTES)
    lines = {}
    for index in wanted:
        line = _line(notes[index], [term for each in terms for term in each], line_bytes)
        room -= utf8_length(line) + 1
        if room < 0:
            break
        lines[index] = line
    report = [f"{head or f'{len(notes)} session events'}, oldest first:"]
    report += [lines[index] for index in sorted(lines)]
    if left_out := len(matches) - len(lines):
        report.append(f"{left_out} more: narrow the queries or source.")
    return "\n".join(report)


def _terms(query: str) -> list[str]:
    words = (word.strip(".-/") for word in re.findall(r"[\w./-]+", query.casefold()))
    kept = [word for word in words if word and word not in STOP_WORDS]
    # Terms match as substrings, so a word cut to its stem, or four letters, finds its other forms.
    return [re.sub(r"(?<![a-z])[a-z]++$", _cut_to_stem, word) for word in kept]


def _cut_to_stem(word: re.Match[str]) -> str:
    return word[0][: max(4, len(stem(word[0]).removesuffix("i")))]  # "retry" stems to "retri".


def _best_first(notes: list[Note], queries: list[list[str]]) -> list[int]:
    """Indexes of the matching notes, with the queries taking turns. Rare terms count for more."""
    texts = [f"{note.kind} {note.text}".casefold() for note in notes]
    ranks: dict[int, int] = {}
    for terms in queries:
        scores: dict[int, float] = {}
        for term in set(terms):
            holders = [index for index, text in enumerate(texts) if term in text]
            for index in holders:
                scores[index] = scores.get(index, 0) + 1 + 1 / len(holders)
        order = sorted(scores, key=lambda i: (-scores[i], KINDS.index(notes[i].kind), -i))
        for rank, index in enumerate(order):
            ranks[index] = min(rank, ranks.get(index, rank))
    return sorted(ranks, key=ranks.__getitem__)


def _line(note: Note, terms: list[str], max_bytes: int) -> str:
    text = " ".join(note.text.split())
    if utf8_length(text) > max_bytes:
        lowered = text.lower()
        first = min((at for term in terms if (at := lowered.find(term)) >= 0), default=0)
        start = first - max_bytes // 8
        text = clip(GAP + text[start:] if start > 0 else text, max_bytes)
    state = " (closed)" if note.settled else ""
    if note.repeats > 1:
        state += f" ×{note.repeats}"
    return f"{time.strftime('%m-%d %H:%M', time.localtime(note.time))} {note.kind}{state}: {text}"
