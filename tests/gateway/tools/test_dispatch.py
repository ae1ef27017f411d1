"""`ctx_tools` and `ctx_call` on a real gateway process."""

import json
import sys

import pytest

from gateway.catalog.schemas import definition_bytes
from tests.gateway.catalog.samples import TRACKER
from tests.support.scratch import SCRIPTED_UPSTREAM, upstream
from tests.support.wire import handle_of, text_of

RULES = """
[catalog]
mode = "deferred"
[tools."*delete*"]
deny = true
[tools."*merge*"]
direct = true
"""
LOG = "".join(f"2026-01-01 10:00:00 INFO job {n} finished\n" for n in range(600))
LOG += "2026-01-01 10:00:01 ERROR the walrus escaped\n" + LOG


@pytest.fixture(scope="module")
def policy(module_scratch):
    tools = module_scratch.root / "tools.json"
    tools.write_text(json.dumps(TRACKER), encoding="utf-8")
    return upstream("tracker", (sys.executable, SCRIPTED_UPSTREAM, tools)) + upstream() + RULES


@pytest.fixture(scope="module")
def gateway(module_scratch, policy):
    with module_scratch.serve(policy) as wire:
        yield wire


def test_a_tool_is_found_described_and_called_without_changing_the_list(gateway):
    before = gateway.tools()
    found = gateway.text("ctx_tools", query="file a bug")
    assert found.startswith("tracker__create_issue(title, body?) Open an issue.\n")
    definition = json.loads(gateway.text("ctx_tools", name="tracker__create_issue"))
    assert definition == {**TRACKER[2], "name": "tracker__create_issue"}
    assert not gateway.call("ctx_call", name="tracker__create_issue", arguments={"title": "x"}).get(
        "isError"
    )
    assert gateway.tools() == before


@pytest.mark.parametrize(
    "spelling",
    [
        {"arguments": {"title": "x"}},
        {"arguments": '{"title": "x"}'},
        {"args": {"title": "x"}},
        {"input": '{"title": "x"}', "wait_for_previous": True},
        {"title": "x"},
    ],
)
def test_arguments_arrive_however_they_were_sent(gateway, spelling):
    arrived = json.loads(gateway.text("ctx_call", name="tracker__create_issue", **spelling))
    assert arrived == {"name": "create_issue", "arguments": {"title": "x"}}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"name": "tracker__get_issue", "arguments": "{oops"}, '"arguments" must fit'),
        ({"name": "tracker__get_issue", "arguments": {}, "number": 1}, 'no argument "number"'),
        ({"name": "tracker__get_issue", "arguments": {"number": "x"}}, '{"type":"integer"}'),
        ({"name": "get_issue"}, "Did you mean tracker__get_issue?"),
        ({"name": "tracker__delete_issue"}, "withholds"),
        ({"name": "tracker__mergePullRequest"}, "under its own name"),
        ({"name": "ctx_execute"}, "under its own name"),
    ],
)
def test_a_refused_call_says_what_to_do(gateway, arguments, expected):
    result = gateway.call("ctx_call", **arguments)
    assert result["isError"]
    assert expected in text_of(result)


def test_the_check_can_be_skipped(gateway):
    arrived = gateway.text("ctx_call", name="tracker__get_issue", unchecked=True)
    assert json.loads(arrived) == {"name": "get_issue", "arguments": {}}


def test_a_denied_tool_is_neither_described_nor_called_directly(gateway):
    assert "withholds" in gateway.text("ctx_tools", name="tracker__delete_issue")
    assert "withholds" in gateway.text("tracker__delete_issue", number=1)


def test_intent_gives_the_matching_records_and_raw_gives_all(gateway):
    result = gateway.call("ctx_call", name="up__echo", arguments={"text": LOG}, intent="walrus")
    assert "the walrus escaped" in text_of(result)
    assert len(text_of(result)) <= 4_000
    assert gateway.read_whole(handle_of(result)) == LOG
    assert gateway.text("ctx_call", name="up__echo", arguments={"text": LOG}, raw=True) == LOG


def test_our_own_tools_show_their_rare_arguments_by_name(gateway):
    assert "unchecked" not in json.dumps(gateway.tools()["ctx_call"])
    assert "unchecked" in gateway.text("ctx_tools", name="ctx_call")


def test_clients_are_told_to_ask_before_dispatching(gateway):
    hints = gateway.tools()["ctx_call"]["annotations"]
    assert (hints["readOnlyHint"], hints["destructiveHint"]) == (False, True)


def test_the_tools_command_shows_modes_and_sizes(scratch, cli, policy):
    scratch.policy.write_text(policy, encoding="utf-8")
    lines = cli("tools", "--policy", scratch.policy).stdout.splitlines()
    rows = {line.split()[0]: line.split()[1:] for line in lines}
    assert rows["tracker__get_issue"] == ["deferred", str(definition_bytes(TRACKER[0])), "0"]
    assert rows["tracker__delete_issue"][0] == "withheld"
    before = definition_bytes(TRACKER[4])
    after = before + len("tracker__")
    assert rows["tracker__mergePullRequest"] == ["compact", str(before), str(after), "direct"]
