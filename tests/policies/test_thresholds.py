import pytest

from policies.file.model import Policy, Results, ToolRule
from policies.rules.thresholds import NEVER, thresholds_for

POLICY = Policy(results=Results(threshold=10_000, intent_threshold=5_000, code_threshold=32_000))


@pytest.mark.parametrize(
    ("rule", "options", "expected"),
    [
        (ToolRule(), {}, (10_000, 32_000, 32_000)),
        (ToolRule(), {"intent": "errors"}, (5_000, 5_000, 32_000)),
        (ToolRule(), {"client_would_cut": True}, (10_000, 10_000, 32_000)),
        (ToolRule(threshold=50_000), {}, (50_000, 50_000, 50_000)),
        (ToolRule(threshold=0), {}, (200, 200, 32_000)),
        (ToolRule(passthrough=True), {"intent": "errors"}, NEVER),
    ],
)
def test_thresholds(rule, options, expected):
    assert thresholds_for(POLICY, rule, **options) == expected


def test_nothing_is_stored_once_no_tool_may_read_it():
    denied = POLICY._replace(tools={"ctx_*": ToolRule(deny=True)})
    assert thresholds_for(denied, ToolRule()) == NEVER
    readable = POLICY._replace(tools={"ctx_query": ToolRule(deny=True)})
    assert thresholds_for(readable, ToolRule()).result == 10_000
