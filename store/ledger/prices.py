"""What context and turns cost, in uncached input tokens. `totals.py` has the same in SQL."""

from policies.file.model import Accounting

# What a model writes to make a follow-up, where that was not measured.
CALL_TOKENS = 60


def carried(prices: Accounting, later_turns: float) -> float:
    """One token, written to the cache and then read by each later turn."""
    return prices.cache_write + prices.cache_read * later_turns


def session_turns(prices: Accounting) -> int:
    """The length of a session without a transcript: the usual result arrives half-way."""
    return 2 * prices.later_turns


def extra_turn(prices: Accounting, context_tokens: float, later_turns: float) -> float:
    """A follow-up without its reply: the context is read again, and a call is written and kept."""
    call = CALL_TOKENS * (prices.output + carried(prices, later_turns))
    return context_tokens * prices.cache_read + call
