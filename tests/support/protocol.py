import asyncio
import contextlib
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

from policies.file.model import Policy, Upstream
from tests.support.scratch import PROGRAM, upstream
from tests.support.wire import DEADLINE, Wire, text_of
from upstreams.caller import Agent, Caller
from upstreams.pool import UpstreamPool
from upstreams.wire import eras

HERE = Path(__file__).parent
ERAS = ("handshake", "stateless")
ASKABLE = {"elicitation": {}, "sampling": {}, "roots": {"listChanged": True}}


class StatelessAgent(Agent):
    stateless = True


def puppet_command(**settings):
    return [sys.executable, "-IS", str(HERE / "puppet.py"), json.dumps(settings, default=str)]


def puppet_table(name="up", **settings):
    return upstream(name, puppet_command(name=name, **settings))


def puppet(**settings):
    command, *arguments = puppet_command(**settings)
    return Upstream(command=command, args=tuple(arguments))


@contextlib.asynccontextmanager
async def linked(scratch, server, agent=None, secrets=()):
    """The link to one upstream, once it has connected or failed."""
    policy = Policy(upstreams={"up": server}, secrets=secrets)
    async with UpstreamPool(policy, scratch.places, agent) as pool:
        link = pool.upstreams["up"]
        await until(lambda: not link.starting)
        yield link


async def call(link, tool, /, **arguments):
    async with asyncio.timeout(DEADLINE):
        return await link.request("tools/call", {"name": tool, "arguments": arguments}, Caller())


async def value(link, tool, /, **arguments):
    return json.loads(text_of(await call(link, tool, **arguments)))


async def until(condition):
    async with asyncio.timeout(DEADLINE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return outcome


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Client(Wire):
    """A bare client of either era, which answers questions the way that era does."""

    def __init__(self, scratch, era, *arguments, capabilities=None, answers=None, env=None):
        command = [PROGRAM, "serve", "--policy", str(scratch.policy), *arguments]
        super().__init__(
            command, env=scratch.env | (env or {}), cwd=scratch.project, answers=answers
        )
        self.stateless = era == "stateless"
        self.capabilities = capabilities or {}

    def greet(self):
        if self.stateless:
            self.hello = self.request("server/discover")
            return self
        return self.initialize(capabilities=self.capabilities)

    def send(self, method, params=None):
        params = params or {}
        if self.stateless:
            envelope = {
                eras.VERSION: eras.STATELESS_VERSION,
                eras.CLIENT_INFO: {"name": "tests", "version": "1"},
                eras.CAPABILITIES: self.capabilities,
            }
            params = {**params, "_meta": envelope | params.get("_meta", {})}
        return super().send(method, params)

    def call(self, tool, /, **arguments):
        params = {"name": tool, "arguments": arguments}
        result = self.request("tools/call", params)
        while eras.needs_input(result):
            asked = result["inputRequests"]
            answers = {key: self.answers[question["method"]] for key, question in asked.items()}
            retry = {"inputResponses": answers, "requestState": result["requestState"]}
            result = self.request("tools/call", params | retry)
        return result

    def value(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def listen(self, **wanted):
        """Make sure of hearing these changes. Returns what to cancel, in the stateless era."""
        if not self.stateless:
            for uri in wanted.get("resourceSubscriptions", ()):
                self.request("resources/subscribe", {"uri": uri})
            return None
        stream = self.send("subscriptions/listen", {"notifications": wanted})
        acknowledged = self.wait_for("notifications/subscriptions/acknowledged")["params"]
        assert acknowledged == {"notifications": wanted, "_meta": {eras.SUBSCRIPTION: stream}}
        return stream

    def cancel(self, request_id):
        self.write({"method": "notifications/cancelled", "params": {"requestId": request_id}})


@contextlib.contextmanager
def web_server(command, scratch):
    """Runs a server that picks its own port and names it on stderr. Yields it and its origin."""
    log = scratch.root / f"web-{time.monotonic_ns()}.log"
    with log.open("wb") as stderr:
        process = subprocess.Popen(
            command, stdout=stderr, stderr=stderr, env=scratch.env, cwd=scratch.project
        )

    def announced():
        assert process.poll() is None, log.read_text(encoding="utf-8")
        return re.search(r"on (http://127\.0\.0\.1:\d+)\W", log.read_text(encoding="utf-8"))

    try:
        process.log = log
        yield process, wait_until(announced)[1]
    finally:
        process.terminate()
        try:
            process.wait(DEADLINE)
        finally:
            process.kill()


def http_gateway(scratch, policy):
    scratch.policy.write_text(policy, encoding="utf-8")
    return web_server([PROGRAM, "serve", "--policy", str(scratch.policy), "--http", "0"], scratch)
