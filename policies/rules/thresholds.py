"""The one decision about which results are stored, and which of those still arrive whole."""

import sys
from typing import NamedTuple

from policies.file.model import Policy, ToolRule
from policies.rules.tools import rule_for

RETRIEVAL_TOOLS = ("ctx_read", "ctx_search", "ctx_query")
SMALLEST_STORED = 200
"""Below this many bytes a digest could not be both true and smaller than the result."""


class Thresholds(NamedTuple):
    """Sizes in bytes. A result that is no larger passes whole."""

    result: int
    code: int
    """For source code and diffs, of which an edit or a review needs every line."""
    outline: int
    """For a file that the client's own tool reads, under `hooks.reads = "outline"`."""


NEVER = Thresholds(sys.maxsize, sys.maxsize, sys.maxsize)


def thresholds_for(
    policy: Policy, rule: ToolRule, intent: str | None = None, client_would_cut: bool = False
) -> Thresholds:
    """The thresholds for one call of the tool that `rule` is about."""
    # A handle that no tool may read would lead nowhere.
    is_unreadable = policy.tools and all(rule_for(policy, tool).deny for tool in RETRIEVAL_TOOLS)
    if rule.passthrough or is_unreadable:
        return NEVER
    defaults = policy.results
    result = defaults.threshold if rule.threshold is None else rule.threshold
    if intent:
        result = min(result, defaults.intent_threshold)
    result = max(result, SMALLEST_STORED)
    # Code has a higher threshold so that it arrives whole, which is not always wanted or possible.
    is_plain = intent or client_would_cut or rule.threshold is not None
    code = result if is_plain else max(result, defaults.code_threshold)
    return Thresholds(result, code, outline=max(defaults.code_threshold, rule.threshold or 0))
