"""The threshold under which each tool's past results would have cost the least."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gateway.clients.registry import profile
from gateway.reports.report import Report, caps_of
from policies.file.model import Policy
from policies.rules.thresholds import NEVER, thresholds_for
from policies.rules.tools import rule_for
from store.ledger import prices
from store.ledger.totals import Sized, Totals

_CANDIDATES = (3_000, 4_000, 6_000, 8_000, 10_000, 15_000, 20_000, 25_000, 30_000, 40_000, 50_000)
# With fewer digests to go by, a new one is taken to need a follow-up as large as itself.
_ENOUGH_DIGESTS = 5


class Best(NamedTuple):
    threshold: int
    gain: int
    results: int
    is_higher: bool


class _Habit(NamedTuple):
    """What follows a digest of this tool."""

    turns: float
    share_read: float
    least_bytes: int = 0


def best_by_tool(report: Report) -> dict[str, Best]:
    calls = defaultdict(list)
    for call in report.store.accounts.sizes(report.since, _CANDIDATES[0]):
        calls[call.tool].append(call)
    found = ((row.name, _best(report.policy, row, calls[row.name])) for row in report.rows("tool"))
    return {tool: best for tool, best in found if best}


def _best(policy: Policy, totals: Totals, calls: Sequence[Sized]) -> Best | None:
    thresholds = thresholds_for(policy, rule_for(policy, totals.name))
    if not calls or thresholds == NEVER:
        return None
    current = thresholds.result
    digested = [call for call in calls if _was_digested(call)]
    read = totals.retrieved_bytes / max(totals.stored_bytes, 1)
    seen = _Habit(totals.follow_ups / max(len(digested), 1), read)
    likely = seen
    if len(digested) < _ENOUGH_DIGESTS:
        likely = _Habit(max(seen.turns, 1), read, policy.results.digest)

    def habit(call: Sized) -> _Habit:
        # What was stored but passed whole is code, and is there to be read.
        return seen if _was_digested(call) else _Habit(1, 1) if call.is_stored else likely

    worth = [(call, _worth(policy, call, habit(call))) for call in calls]
    highest, options = min(_cap(policy, call) for call in calls), []
    for threshold in (
        size for size in _CANDIDATES if size != current and size <= max(highest, current)
    ):
        # Both are decided anew, so that advice which was followed is not given again.
        changes = [
            gain if call.size > threshold else -gain
            for call, gain in worth
            if (call.size > threshold) != _would_digest(policy, call, current)
        ]
        options.append(Best(threshold, round(sum(changes)), len(changes), threshold > current))
    return max(options, key=lambda best: (best.gain, -abs(best.threshold - current)), default=None)


def _was_digested(call: Sized) -> bool:
    return call.is_stored and call.delivered_bytes < call.size


def _would_digest(policy: Policy, call: Sized, threshold: int) -> bool:
    is_code = call.is_stored and not _was_digested(call)
    return call.size > threshold and not (is_code and rule_for(policy, call.tool).threshold is None)


def _worth(policy: Policy, call: Sized, habit: _Habit) -> float:
    """By how much it is cheaper as a digest than whole."""
    rates = policy.accounting
    later = rates.later_turns if call.later_turns is None else call.later_turns
    context = rates.context_tokens if call.context_tokens is None else call.context_tokens
    reply = call.delivered_bytes if _was_digested(call) else policy.results.digest
    spared = call.size - reply - max(call.size * habit.share_read, habit.least_bytes)
    turns = habit.turns * prices.extra_turn(rates, context, later)
    return spared * call.tokens_a_byte * prices.carried(rates, later) - turns


def _cap(policy: Policy, call: Sized) -> int:
    """The highest threshold under which this call's client would have cut nothing."""
    client, caps = profile(call.client), caps_of(policy)
    if client.result_lines:
        return 0  # The ledger does not count lines.
    cap = caps.by_client.get(call.client, caps.otherwise)
    if call.cap is None:
        return cap
    cap = min(cap, client.hooks.cut_bytes)
    return cap if call.cap >= call.size else min(cap, call.size - 1)
