"""A handshake upstream's call, held while a stateless agent answers its question."""

import asyncio
from types import SimpleNamespace

import pytest
from mcp.shared.exceptions import MCPError

from gateway.server.requests import AgentRequest, PausedCalls
from tests.support.protocol import ASKABLE, until
from upstreams.wire import eras


def request(name="tool", **params):
    params = {"name": name, "_meta": {eras.CAPABILITIES: ASKABLE}, **params}
    return AgentRequest(SimpleNamespace(request_id=1), "tools/call", params, stateless=True)


class Work:
    def __init__(self):
        self.events = []

    async def __call__(self, _, caller):
        self.events.append("started")
        try:
            return await caller.ask("roots/list", {})
        except asyncio.CancelledError:
            self.events.append("cancelled")
            raise


async def test_state_serves_one_retry_of_one_call_and_an_unanswered_question_is_repeated():
    paused_calls, work = PausedCalls(), Work()
    first = await paused_calls.run(request(), work)
    with pytest.raises(MCPError, match="requestState"):
        await paused_calls.run(request("other", requestState=first["requestState"]), work)
    again = await paused_calls.run(request(requestState=first["requestState"]), work)
    assert again["inputRequests"] == first["inputRequests"]
    answers = {key: {"roots": []} for key in again["inputRequests"]}
    retry = request(requestState=again["requestState"], inputResponses=answers)
    assert await paused_calls.run(retry, work) == {"roots": []}
    with pytest.raises(MCPError, match="requestState"):
        await paused_calls.run(retry, work)
    assert work.events == ["started"]


async def test_call_that_nobody_resumes_is_cancelled():
    paused_calls, work = PausedCalls(expiry=0), Work()
    paused = await paused_calls.run(request(), work)
    await until(lambda: work.events == ["started", "cancelled"])
    with pytest.raises(MCPError, match="requestState"):
        await paused_calls.run(request(requestState=paused["requestState"]), work)
