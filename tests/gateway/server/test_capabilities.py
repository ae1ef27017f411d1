"""What upstreams say of themselves reaches the agent: instructions, and tools that change."""

import json
import sys

from gateway.server.capabilities import fit_instructions
from tests.support.scratch import SCRIPTED_UPSTREAM, upstream


def test_short_instructions_stay_whole_and_long_ones_share_the_rest():
    theirs = {"a": "One two. " * 400, "b": "Be brief.", "c": "😀" * 2000}
    text = fit_instructions("Ours.", "d is down.", theirs, 1000)
    _, _, trouble, a, b, c = text.split("\n\n")
    assert 980 < len(text.encode("utf-16-le")) / 2 <= 1000
    assert (trouble, b) == ("d is down.", "## b\nBe brief.")
    assert a.endswith("two. […]")
    assert abs(len(a) - 2 * len(c)) < 30
    assert fit_instructions("Ours.", "", {"b": "Be brief."}, 21) == "Ours.\n\n## b\nBe brief."


def test_the_rest_of_the_instructions_and_an_unannounced_tool_arrive(scratch):
    guide, file = "Mind the order. " * 400, scratch.root / "tools.json"
    schema = {"type": "object", "properties": {"$top": {}}}

    def offer(*names):
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps([{"name": name, "inputSchema": schema} for name in names]))
        draft.replace(file)

    offer("a")
    policy = upstream(command=(sys.executable, SCRIPTED_UPSTREAM, file))
    policy += f'env = {{ TTL_MS = "0", INSTRUCTIONS = "{guide}" }}'
    with scratch.serve(policy, "--client", "claude-code") as wire:
        assert guide == wire.text("ctx_tools", name="up")
        wire.request("tools/list")
        offer("a", "b")
        wire.wait_for("notifications/tools/list_changed")
        offer("a", "b", "c")
        sent = json.loads(wire.text("up__c", top=3))
    assert sent == {"name": "c", "arguments": {"$top": 3}}
