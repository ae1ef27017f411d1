"""Sums up past sessions: their bill, where their context went, and the results within reach."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from gateway.clients.transcripts import Compaction, Definitions, Result, Turn
from gateway.forecast import sessions
from gateway.forecast.replay import Reach, Replay
from policies.base.utf8 import utf8_length
from policies.file.model import Accounting
from store.ledger import prices, tokens

# Beside a result of this many tokens, whatever else entered the context in that turn is noise.
_MEASURABLE_TOKENS = 2_000
_FEWEST_MEASURES = 20


class Exposure(NamedTuple):
    """A result within reach, with what it costs to carry it and to ask again."""

    tool: str
    shown: int
    reach: Reach
    byte_price: float
    turn_price: float
    page: int | None
    """The most that its client passes whole."""


class _Pending(NamedTuple):
    tool: str
    shown: int
    tokens: int
    turn: int
    reach: Reach | None


class _Context:
    """One context, from its start or a compaction to the next."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        """In tokens, at each turn."""
        self.results: list[_Pending] = []
        self.added = self.written = 0
        """Since the last turn: the results' estimated tokens, and the model's own."""


class History:
    """The totals of the transcripts that are added. Costs are in uncached input tokens."""

    def __init__(self, accounting: Accounting, replay: Replay) -> None:
        self.sessions: set[tuple[str, str]] = set()
        self.turns = self.damaged_lines = 0
        self.bill = self.output_cost = 0.0
        self.results: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        self.definitions: dict[str, int] = {}
        self.exposures: list[Exposure] = []
        self.prefix_price: defaultdict[str, float] = defaultdict(float)
        """By client: what one token would have cost, at the head of each of its contexts."""
        self._prices, self._replay = accounting, replay
        self._measures: list[float] = []

    @property
    def token_scale(self) -> float:
        """The models' tokens for each that we estimate, going by how their contexts grew."""
        return statistics.median(self._measures) if len(self._measures) >= _FEWEST_MEASURES else 1

    def add(self, transcript: sessions.Transcript, advance: Callable[[int], None]) -> None:
        client, read = transcript.client, set[tuple[str, str]]()
        self.sessions.add((client.id, transcript.session))
        contexts: defaultdict[str, _Context] = defaultdict(_Context)
        records = self._counting_damage(sessions.records(transcript.path, advance))
        for step in transcript.layout.steps(records):
            match step:
                case Turn():
                    self._add_turn(step, contexts[step.thread])
                case Result(call=call, thread=thread):
                    is_first_read = call.reads_whole_file and (thread, call.path) not in read
                    if is_first_read:
                        read.add((thread, call.path))
                    reach = (
                        self._replay.reach(call, client, is_first_read)
                        if step.can_replace
                        else None
                    )
                    shown, turn = utf8_length(call.output), len(contexts[thread].sizes)
                    count = tokens.estimate(call.output, shown)
                    contexts[thread].added += count
                    contexts[thread].results.append(_Pending(call.name, shown, count, turn, reach))
                case Compaction(thread=thread):
                    self._settle(contexts.pop(thread, _Context()), transcript)
                case Definitions(sizes=sizes):
                    self.definitions |= sizes
        for context in contexts.values():
            self._settle(context, transcript)

    def _counting_damage(self, records: Iterable[Any]) -> Iterator[Any]:
        for record in records:
            if not isinstance(record, dict):
                self.damaged_lines += 1
            yield record

    def _add_turn(self, turn: Turn, context: _Context) -> None:
        rates = self._prices
        self.bill += turn.fresh + turn.written * rates.cache_write + turn.cached * rates.cache_read
        self.bill += turn.output * rates.output
        if not turn.continues:
            if context.added >= _MEASURABLE_TOKENS and context.sizes:
                growth = turn.context - context.sizes[-1] - context.written
                if growth > 0:
                    self._measures.append(growth / context.added)
            self.turns += 1
            context.sizes.append(turn.context)
            context.added = context.written = 0
        context.written += turn.output

    def _settle(self, context: _Context, transcript: sessions.Transcript) -> None:
        client, turns = transcript.client, len(context.sizes)
        self.prefix_price[client.id] += prices.carried(self._prices, turns - 1) if turns else 0
        for tool, shown, count, turn, reach in context.results:
            self.results[tool] += 1
            self.bytes[tool] += shown
            later = turns - turn - 1
            # A result that no request followed was never paid for.
            cost = count * prices.carried(self._prices, later) if later >= 0 else 0
            self.output_cost += cost
            if reach and shown:
                again = prices.extra_turn(
                    self._prices, context.sizes[turn - 1] if turn else 0, later
                )
                self.exposures.append(
                    Exposure(
                        tool, shown, reach, cost / shown, again if cost else 0, client.result_cap
                    )
                )
