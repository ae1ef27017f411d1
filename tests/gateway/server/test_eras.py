"""Everything that crosses the gateway, in all four pairings of agent and upstream."""

import itertools
import json
import re

import pytest

from tests.support.protocol import ASKABLE, ERAS, Client, puppet_table, wait_until
from tests.support.scratch import Scratch, write
from tests.support.wire import ProtocolError, handle_of, text_of
from upstreams.wire import eras

ANSWERS = {
    "elicitation/create": {"action": "accept", "content": {"name": "Ada"}},
    "sampling/createMessage": {"role": "assistant", "model": "m", "content": {"type": "novel"}},
    "roots/list": {"roots": [{"uri": "file:///work"}]},
}
QUESTIONS = [{"method": method, "params": {"message": "?"}} for method in ANSWERS]


@pytest.fixture(scope="module", params=ERAS, ids="{}_agent".format)
def agent(request, tmp_path_factory):
    """A gateway before two upstreams, each named after its era."""
    scratch = Scratch(tmp_path_factory.mktemp("eras"))
    tables = [puppet_table(era, era=era, pages=True) + 'mode = "full"\n' for era in ERAS]
    exempt = '[tools."*__received"]\npassthrough = true\n'
    scratch.policy.write_text("".join([*tables, exempt]), encoding="utf-8")
    capabilities = {**ASKABLE, "tasks": {}, "extensions": {eras.APPS: {}, "other/one": {}}}
    with Client(scratch, request.param, capabilities=capabilities, answers=ANSWERS) as client:
        yield client.greet()


@pytest.fixture(params=ERAS, ids="{}_upstream".format)
def up(request, agent):
    agent.heard.clear()
    return request.param


def received(agent, up, method):
    return [m for m in agent.value(f"{up}__received") if m.get("method") == method]


def without_stamp(agent, result):
    if agent.stateless:
        assert result["resultType"] == "complete"
        assert result["_meta"][eras.SERVER_INFO]["name"] == "ctx-gateway"
        return eras.bare(result)
    return result


def test_offers_what_works_with_labelled_instructions(agent):
    capabilities = agent.hello["capabilities"]
    assert capabilities["resources"] == {"listChanged": True, "subscribe": True}
    assert capabilities["extensions"] == {eras.APPS: {}}
    assert "tasks" not in capabilities
    for name in ERAS:
        assert f"## {name}\nBe kind to {name}." in agent.hello["instructions"]


def test_upstreams_learn_only_capabilities_that_cross(agent, up):
    if up == "stateless":
        told = agent.value("stateless__mirror")["_meta"][eras.CAPABILITIES]
    else:
        told = received(agent, up, "initialize")[0]["params"]["capabilities"]
    assert told == {**ASKABLE, "extensions": {eras.APPS: {}}}


def test_lists_every_page_once_and_in_the_policys_order(agent):
    names = [tool["name"] for tool in agent.request("tools/list")["tools"]]
    assert len(names) == len(set(names))
    assert {"handshake__ask", "handshake__refuse", "stateless__shout"} <= set(names)
    assert [key for key, _ in itertools.groupby(n.split("_")[0] for n in names)] == ["ctx", *ERAS]
    assert agent.tools()["stateless__ask"]["novel"] == {"kept": True}


def test_result_arrives_unchanged(agent, up):
    result = {
        "content": [{"type": "hologram", "depth": None}],
        "structuredContent": {"id": 2**70 + 1, "text": "a\0b"},
        "novel": [1],
        "_meta": {"vendor/key": 1},
    }
    assert without_stamp(agent, agent.call(f"{up}__reply", result=result)) == result


def test_request_meta_crosses_and_the_envelope_suits_the_upstream(agent, up):
    params = {"name": f"{up}__mirror", "_meta": {"vendor/key": 1}, "novel": 2}
    seen = json.loads(text_of(agent.request("tools/call", params)))
    assert (seen["name"], seen["novel"], seen["_meta"]["vendor/key"]) == ("mirror", 2, 1)
    assert (eras.VERSION in seen["_meta"]) == (up == "stateless")


def test_structured_list_is_wrapped_only_for_a_handshake_agent(agent):
    result = agent.call("stateless__reply", result={"content": [], "structuredContent": [1]})
    assert result["structuredContent"] == ([1] if agent.stateless else {"result": [1]})


def test_error_keeps_its_code_and_data(agent, up):
    error = {"code": -32050, "message": "no", "data": {"why": [1]}}
    with pytest.raises(ProtocolError) as raised:
        agent.call(f"{up}__refuse", error=error)
    assert raised.value.error == error


def test_concurrent_calls_get_their_own_replies(agent, up):
    delays = [0.3, 0.2, 0.1, 0] * 10
    sent = [
        agent.send("tools/call", {"name": f"{up}__sleep", "arguments": {"seconds": s, "say": n}})
        for n, s in enumerate(delays)
    ]
    assert [int(text_of(agent.receive(request))) for request in sent] == list(range(len(delays)))


def test_progress_comes_in_order_before_the_result(agent, up):
    params = {"name": f"{up}__report", "arguments": {"steps": 200}}
    agent.request("tools/call", {**params, "_meta": {"progressToken": "mine"}})
    heard = [m["params"] for m in agent.heard if m["method"] == "notifications/progress"]
    assert heard == [{"progressToken": "mine", "progress": n, "extra": True} for n in range(200)]


def test_logs_follow_the_agents_level(agent, up):
    def levels(meta):
        agent.heard.clear()
        params = {"name": f"{up}__report", "arguments": {"steps": 0}, "_meta": meta}
        agent.request("tools/call", params)
        return [m["params"]["level"] for m in agent.heard if m["method"] == "notifications/message"]

    if agent.stateless:
        assert levels({}) == []
        assert levels({eras.LOG_LEVEL: "debug"}) == ["debug", "error"]
        assert levels({eras.LOG_LEVEL: "warning"}) == ["error"]
        return
    agent.request("logging/setLevel", {"level": "warning"})
    assert levels({}) == ["error"]
    assert agent.value("stateless__mirror")["_meta"][eras.LOG_LEVEL] == "warning"
    assert received(agent, "handshake", "logging/setLevel")[0]["params"] == {"level": "warning"}


def test_cancellation_reaches_the_upstream_under_its_own_id(agent, up):
    request = agent.send("tools/call", {"name": f"{up}__hang"})

    def hanging():
        return [m["id"] for m in received(agent, up, "tools/call") if m["params"]["name"] == "hang"]

    def cancelled():
        return [m["params"]["requestId"] for m in received(agent, up, "notifications/cancelled")]

    [their_id] = wait_until(hanging)
    agent.cancel(request)
    assert wait_until(lambda: their_id in cancelled())


def test_questions_are_answered_round_after_round(agent, up):
    assert agent.value(f"{up}__ask", questions=QUESTIONS) == list(ANSWERS.values())
    # Only a handshake agent may be sent requests.
    assert len([m for m in agent.heard if "id" in m]) == (0 if agent.stateless else 3)


def test_questions_cross_ctx_call_too(agent, up):
    arguments = {"questions": QUESTIONS}
    assert agent.value("ctx_call", name=f"{up}__ask", arguments=arguments) == [*ANSWERS.values()]


def test_tool_that_requires_a_task_works_or_is_withheld(agent):
    tools = agent.tools()
    assert "execution" not in tools["handshake__research"]
    assert agent.text("handshake__research") == "result of t1"
    assert "stateless__research" not in tools
    assert re.search("research.*stateless.*tasks", agent.stderr())


def test_changed_tool_list_is_fetched_then_announced(agent, up):
    stream = agent.listen(toolsListChanged=True)
    agent.call(f"{up}__grow", name="fresh")
    notification = agent.wait_for(eras.TOOLS_CHANGED)
    assert notification.get("params") == (stream and {"_meta": {eras.SUBSCRIPTION: stream}})
    assert f"{up}__fresh" in agent.tools()
    agent.cancel(stream)


@pytest.mark.parametrize("change", [eras.PROMPTS_CHANGED, eras.RESOURCES_CHANGED])
def test_other_list_changes_are_relayed(agent, up, change):
    stream = agent.listen(**{eras.LIST_CHANGES[change]: True})
    agent.call(f"{up}__announce", method=change, params={})
    assert agent.wait_for(change)
    agent.cancel(stream)


def test_prompts_and_their_completions_are_routed(agent, up):
    assert {"name": f"{up}__greet", "novel": 1} in agent.request("prompts/list")["prompts"]
    assert agent.request("prompts/get", {"name": f"{up}__greet"})["description"] == f"greet of {up}"
    ref = {"type": "ref/prompt", "name": f"{up}__greet"}
    done = agent.request("completion/complete", {"ref": ref, "argument": {"name": "", "value": ""}})
    assert done["completion"]["values"] == [up, "ref/prompt", "greet"]


@pytest.mark.parametrize("uri", ["note://{}", "item://{}/7", "unlisted://{}"])
def test_resource_is_read_from_its_owner(agent, up, uri):
    result = agent.request("resources/read", {"uri": uri.format(up)})
    assert result["contents"][0]["text"].endswith(up)
    assert ("ttlMs" in result) == agent.stateless


def test_template_completion_is_routed(agent, up):
    template = f"item://{up}/{{id}}"
    listed = agent.request("resources/templates/list")["resourceTemplates"]
    assert template in [item["uriTemplate"] for item in listed]
    ref = {"type": "ref/resource", "uri": template}
    done = agent.request("completion/complete", {"ref": ref, "argument": {"name": "", "value": ""}})
    assert done["completion"]["values"][0] == up


def test_both_owners_of_one_uri_stay_reachable(agent):
    listed = agent.request("resources/list")["resources"]
    uris = [item["uri"] for item in listed if item["name"] == "note://shared"]
    read = [agent.request("resources/read", {"uri": uri})["contents"][0] for uri in uris]
    assert [(item["uri"], item["text"]) for item in read] == [
        ("note://shared", "shared by handshake"),
        ("ctx-gateway://stateless/note://shared", "shared by stateless"),
    ]


def test_missing_resource_has_the_code_of_the_agents_era(agent, up):
    with pytest.raises(ProtocolError) as raised:
        agent.request("resources/read", {"uri": f"ctx-gateway://{up}/note://absent"})
    assert raised.value.error["code"] == (-32602 if agent.stateless else -32002)


def test_large_resource_is_stored_but_an_app_is_not(agent, up):
    result = agent.request("resources/read", {"uri": f"big://{up}"})
    assert len(result["contents"][0]["text"].encode()) <= 4000
    assert agent.read_whole(handle_of(result)) == "".join(f"line {n}\n" for n in range(9000))
    app = agent.request("resources/read", {"uri": f"ui://{up}"})
    assert app["contents"][0]["text"] == "<p>app</p>" * 9000


def test_resource_of_source_code_is_stored_and_arrives_whole(agent, up):
    result = agent.request("resources/read", {"uri": f"code://{up}"})
    [item] = result["contents"]
    assert item["mimeType"] == "text/x-python"
    assert item["text"] == agent.read_whole(handle_of(result))


def test_resource_arrives_whole_when_the_store_is_broken(scratch, serve):
    write(scratch.places.store)  # A file, where the store's folder should be.
    result = serve(puppet_table()).request("resources/read", {"uri": "big://up"})
    assert result["contents"][0]["text"] == "".join(f"line {n}\n" for n in range(9000))


def test_subscription_survives_a_crash(agent, up):
    update = {"method": eras.RESOURCE_UPDATED, "params": {"uri": f"note://{up}"}}
    stream = agent.listen(resourceSubscriptions=[f"note://{up}"])
    for _ in range(2):
        agent.call(f"{up}__announce", **update)
        assert agent.wait_for(eras.RESOURCE_UPDATED)["params"]["uri"] == f"note://{up}"
        assert agent.call(f"{up}__crash")["isError"]
    agent.cancel(stream)
