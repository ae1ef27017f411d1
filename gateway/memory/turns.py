"""Tells the ledger, when the agent stops, what the turns since its last stop were."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from gateway.clients import transcripts
from gateway.clients.event import Event
from gateway.clients.transcripts import Compaction, Layout, Result, Turn
from store.api import Store
from store.ledger.turns import TranscriptCall

# Of a longer stretch only the end is read, since the user is waiting.
_MOST_BYTES = 20_000_000


def note_turns(event: Event, layout: Layout, store: Store) -> None:
    """Add the turns since the last stop to the ledger, from the client's transcript."""
    size = transcripts.size_of(event.transcript)
    with store.sessions.updating(event.session) as session:
        offset = max(session.advance_transcript(size), size - _MOST_BYTES)
    stretches: list[list[tuple[Turn, list[Result]]]] = [[]]
    for step in layout.steps(transcripts.records(event.transcript, offset, "{", size)):
        match step:
            case Turn(thread="", continues=False) if step.context:
                stretches[-1].append((step, []))
            case Result(thread="") if stretches[-1]:
                stretches[-1][-1][1].append(step)
            case Compaction(thread=""):
                stretches.append([])
    with store.sessions.updating(event.session):
        for turns in stretches if any(stretches) or stretches[1:] else ():
            seen = [call for n, turn in enumerate(turns, 1) for call in _calls_of(n, *turn)]
            compacted = turns is not stretches[-1]
            store.turns.add(event.session, event.client, len(turns), seen, compacted)


def _calls_of(number: int, turn: Turn, results: list[Result]) -> Iterator[TranscriptCall]:
    for call, asked, answered, *_ in results:
        names = [call.name, *call.arguments["tools"]] if call.role == "script" else [call.name]
        if call.role in ("shell", "script"):
            names.append("Bash")  # As hooks are told, whatever the model calls it.
        with suppress(ValueError, OverflowError):
            start, end = (datetime.fromisoformat(at).timestamp() for at in (asked, answered))
            # Transcripts round their times down to a millisecond.
            yield TranscriptCall(
                " ".join(names), start, end + 1e-3, turn.context // len(results), number
            )
