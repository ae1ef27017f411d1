"""What reaches the agent, through a real gateway and a real upstream."""

import inspect
import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.pipeline import interception
from gateway.pipeline.workspace import Workspace
from policies.base.utf8 import utf8_length
from policies.file.model import Policy, Results, ToolRule
from policies.rules.thresholds import thresholds_for
from store.sources import Origin
from tests.support.scratch import upstream
from tests.support.wire import handle_of, text_of

IMAGE = {"type": "image", "mimeType": "image/png", "data": "AAAA" * 9000}
CODE = inspect.getsource(textwrap)


def said(text, **rest):
    return {"content": [{"type": "text", "text": text}], **rest}


def test_a_small_result_passes_unchanged_with_fields_that_nobody_knows(wire):
    result = said("hi", structuredContent={"id": 2**70}, novel=[1], _meta={"k": "v"})
    result["content"] += [{"type": "hologram", "depth": 3}, IMAGE]
    assert wire.call("up__reply", result=result) == result


@pytest.mark.parametrize(
    ("text", "is_stored"), [("é" * 5000, False), ("é" * 5000 + ".", True)], ids=["at", "over"]
)
def test_the_threshold_is_in_bytes(wire, text, is_stored):
    assert bool(handle_of(wire.call("up__echo", text=text))) == is_stored


def test_a_large_result_becomes_a_true_digest(wire):
    rows = [{"number": n, "body": f"é{n} " * 40} for n in range(300)]
    tickets = json.dumps({"total": 4321, "tickets": rows}, ensure_ascii=False)
    result = wire.call("up__echo", text=tickets)
    digest = text_of(result)
    assert utf8_length(digest) <= 4000
    for fact in (
        handle_of(result),
        f"{utf8_length(tickets):,} B",
        "300 ",
        "4321",
        "number",
        "ctx_search",
    ):
        assert fact in digest
    assert wire.read_whole(handle_of(result)) == tickets


def test_errors_media_and_meta_survive_a_digest(wire, tickets):
    sent = said(tickets, isError=True, _meta={"trace": "t1"})
    sent["content"].append(IMAGE)
    result = wire.call("up__reply", result=sent)
    assert (result["isError"], result["_meta"]["trace"], result["content"][1:]) == (
        True,
        "t1",
        [IMAGE],
    )


@pytest.mark.parametrize(
    "copy", [lambda t: {"content": t}, json.loads, lambda t: {"result": json.loads(t)}]
)
def test_a_structured_copy_is_stored_once(wire, copy):
    text = json.dumps({"rows": [{"n": n, "word": "six"} for n in range(600)]})
    result = wire.call("up__reply", result=said(text, structuredContent=copy(text)))
    assert "structuredContent" not in result
    assert wire.read_whole(handle_of(result)) == text


def test_whatever_differs_between_the_copies_is_kept(wire, tickets):
    sent = said("Fetched.", structuredContent={"content": tickets, "cursor": "zebra42"})
    sent["content"].append({"type": "resource", "resource": {"uri": "file:///t", "text": tickets}})
    result = wire.call("up__reply", result=sent)
    stored = wire.read_whole(handle_of(result))
    assert stored.startswith(tickets)
    assert stored.count("item300") == 1
    assert all(fact in text_of(result) for fact in ("Fetched.", "zebra42", "300 "))
    assert "cursor" in wire.text("ctx_search", source=handle_of(result), queries=["zebra42"])


def test_the_envelope_of_a_structured_copy_is_shown(wire, tickets):
    sent = said(tickets, structuredContent={"items": json.loads(tickets), "next": "zebra42"})
    result = wire.call("up__reply", result=sent)
    assert "zebra42" in text_of(result)
    assert wire.read_whole(handle_of(result)).count("item300") == 1


def test_an_upstreams_word_that_it_cut_the_result_is_passed_on(wire):
    page = "".join(f"## Part {n}\n\nSome words about part {n}.\n\n" for n in range(400))
    notice = "<error>Content truncated. Go on from 10000.</error>"
    assert notice in wire.text("up__echo", text=f"# Manual\n\n{page}{notice}")


def test_structured_content_alone_is_stored(wire, tickets):
    result = wire.call(
        "up__reply", result={"content": [], "structuredContent": json.loads(tickets)}
    )
    assert json.loads(wire.read_whole(handle_of(result))) == json.loads(tickets)


def test_rules_for_one_tool(wire, tickets):
    assert wire.call("whole__echo", text=tickets) == said(tickets)
    result = wire.call("eager__echo", text=tickets[:400])
    assert handle_of(result)
    assert utf8_length(text_of(result)) <= utf8_length(tickets[:400])


def test_source_code_passes_whole_once_up_to_its_own_threshold(wire):
    assert 16_000 < utf8_length(CODE) < 32_000
    for sent in (said(CODE), said(CODE, structuredContent={"content": CODE})):
        result = wire.call("up__reply", result=sent)
        meta = {"ctx-gateway/handle": handle_of(result), "ctx-gateway/complete": True}
        assert result == said(CODE, _meta=meta)
    result = wire.call("up__echo", text=CODE * 2)
    assert "TextWrapper" in text_of(result)
    assert handle_of(result)


def test_a_repeat_leads_with_what_changed(wire):
    before = "".join(f"service{n} is up and well\n" for n in range(900))
    first = handle_of(wire.call("up__echo", text=before))
    assert f"{first}." in wire.text("up__echo", text=before)
    after = before.replace("service77 is up", "service77 is down")
    result = wire.call("up__echo", text=after)
    assert "service77 is down" in "".join(text_of(result).splitlines()[1:3])
    assert (wire.read_whole(first), wire.read_whole(handle_of(result))) == (before, after)


def test_an_intent_gets_the_matching_records_at_once(wire, tickets):
    reply = wire.text("ctx_call", name="up__echo", arguments={"text": tickets}, intent="item217")
    assert reply.index("217 Ticket about item217") < reply.index("Ticket about item1")


def test_a_lone_surrogate_is_repaired_for_the_model(wire):
    result = wire.call("up__echo", text="half \ud83d an emoji\n" * 900)
    assert "half \ufffd an emoji" in text_of(result)
    assert "half \ufffd an emoji" in wire.text("ctx_read", source=handle_of(result), lines="1")
    assert "\ud83d" not in json.dumps(result, ensure_ascii=False)


def test_a_store_that_fails_passes_the_result_on_and_says_why(serve, scratch, tickets):
    scratch.data.write_text("a file where the folder should be", encoding="utf-8")
    result = serve(upstream()).call("up__echo", text=tickets)
    assert result["content"][0]["text"] == tickets
    assert str(scratch.data) in result["content"][1]["text"]


def test_calls_run_side_by_side(wire):
    slow = wire.send("tools/call", {"name": "up__sleep", "arguments": {"seconds": 600}})
    assert wire.text("up__echo", text="first") == "first"
    wire.write({"method": "notifications/cancelled", "params": {"requestId": slow}})


@settings(max_examples=40)
def interceptor(workspace, intent=None):
    thresholds = thresholds_for(workspace.policy, ToolRule(), intent)
    return interception.Interceptor(workspace, Origin("t"), thresholds, intent=intent)


@given(
    st.text(min_size=1),
    st.integers(1, 400),
    st.integers(300, 2000),
    st.none() | st.text(max_size=30),
)
def test_no_reply_passes_its_budget_or_what_it_replaces(scratch, piece, times, budget, intent):
    policy = Policy(results=Results(threshold=0, code_threshold=0, digest=budget))
    text = (piece * times + "x" * 300)[:20_000]
    outcome = interceptor(Workspace(scratch.places, policy), intent).result(said(text))
    assert outcome.stored.handle in text_of(outcome.result)
    assert utf8_length(text_of(outcome.result)) <= min(budget, utf8_length(text))


def test_a_digest_that_fails_still_gives_the_handle_and_the_start(scratch, monkeypatch):
    monkeypatch.setattr("sandbox.workers.reader_client.DIGEST_SECONDS", 0)
    workspace = Workspace(scratch.places, Policy())
    outcome = interceptor(workspace).result(said("Opening words. " * 900))
    workspace.close()
    assert outcome.stored.handle in text_of(outcome.result)
    assert "Opening words." in text_of(outcome.result)
