"""Whatever an upstream or a parser does, the agent gets valid JSON and loses no result."""

import json

import pytest

from gateway.pipeline import results
from gateway.pipeline.calls import Call
from gateway.tools.toolbox import open_gateway
from sandbox.workers.reader_client import ReaderClient
from tests.faults.harness import mark_of, rows
from tests.support.protocol import puppet_table
from tests.support.wire import handle_of, text_of
from upstreams.caller import Caller

TEXT = '{"type":"text","text":"FILL"}'
ODD = {
    "nul": r'{"content":[{"type":"text","text":"a\u0000FILL"}]}',
    "raw nul": '{"content":[{"type":"text","text":"a\0FILL"}]}',
    "not utf-8": '{"content":[{"type":"text","text":"\xff\xc3FILL"}]}',
    "surrogate": r'{"content":[],"structuredContent":{"\ud83d":"\ude00FILL"}}',
    "nan": '{"content":[],"structuredContent":{"a":[NaN,-Infinity,1e999],"b":"FILL"}}',
    "nan and depth": '{"structuredContent":{"a":%s,"b":"FILL"}}' % ("[" * 400 + "NaN" + "]" * 400),
    "long number": '{"content":[],"structuredContent":{"a":%s,"b":"FILL"}}' % ("9" * 4000),
    "unknown type": '{"content":[{"type":"hologram","frames":["FILL"]}]}',
    "no type": '{"content":[{"text":"FILL"}]}',
    "type is a list": '{"content":[{"type":["text"],"text":"FILL"}]}',
    "text is an object": '{"content":[{"type":"text","text":{"a":"FILL"}}]}',
    "bare blocks": '{"content":[null,1,"FILL",[]]}',
    "content is text": '{"content":"FILL"}',
    "content is a block": f'{{"content":{TEXT}}}',
    "resource is text": '{"content":[{"type":"resource","resource":"FILL"}]}',
    "uri is a list": '{"content":[{"type":"resource","resource":{"uri":[],"text":"FILL"}}]}',
    "structured text": '{"content":[],"structuredContent":"FILL"}',
    "odd flags": f'{{"content":[{TEXT}],"isError":"no","_meta":7}}',
    "null fields": f'{{"content":[{TEXT}],"resultType":null,"task":null,"_meta":null}}',
}


@pytest.fixture(scope="module")
def wire(module_scratch):
    with module_scratch.serve(puppet_table()) as wire:
        yield wire
        assert "Traceback" not in wire.stderr()


def sent(wire, result, filler):
    line = f'{{"jsonrpc":"2.0","id":ID,"result":{result}}}'
    return wire.call("up__raw", line=line, filler=filler)


@pytest.mark.parametrize("name", ODD)
def test_an_odd_result_passes_when_small_and_is_stored_when_large(wire, name):
    small, large = sent(wire, ODD[name], 20), sent(wire, ODD[name], 20_000)
    for result in (small, large):
        json.dumps(result, allow_nan=False, ensure_ascii=False).encode("utf-8")
    assert "x" * 20 in json.dumps(small)
    assert len(text_of(large).encode()) <= 4_000
    assert "x" * 20_000 in wire.read_whole(handle_of(large))


def test_no_depth_of_structure_leaves_a_call_unanswered(wire):
    for depth in (500, 900, *range(950, 1000, 3), 1100, 5000):
        nested = '{"a":' * depth + '"FILL"' + "}" * depth
        result = sent(wire, f'{{"content":[],"structuredContent":{nested}}}', 20_000)
        if depth == 500 or not result.get("isError"):
            assert "x" * 20_000 in wire.read_whole(handle_of(result)), depth
        else:
            assert "nested" in text_of(result), depth


def fail(*_, **__):
    raise ZeroDivisionError


@pytest.mark.parametrize(("owner", "step"), [(ReaderClient, "digest"), (results, "split")])
async def test_a_bug_in_digesting_never_costs_the_result(scratch, monkeypatch, owner, step):
    monkeypatch.setattr(owner, step, fail)
    async with open_gateway(scratch.places) as gateway:
        for seed, intent in enumerate([None, None, mark_of(2)]):
            result = {"content": [results.text_block(text := rows(seed))]}
            outcome = await gateway.intercept(result, Call("tool", {}, Caller()), intent=intent)
            if outcome.stored:
                assert outcome.stored.handle in text_of(outcome.result)
                assert gateway.workspace.store.sources.load(outcome.stored) == text
            else:
                assert outcome.result["content"][0]["text"] == text
