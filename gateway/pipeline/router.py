"""Takes a call to the upstream that has the tool, and enters every call in the ledger."""

import time
from collections.abc import Callable, Sequence

from anyio import to_thread

from gateway.catalog.catalog import Catalog
from gateway.catalog.entries import UpstreamTool
from gateway.catalog.own_tools import Tool
from gateway.clients.registry import profile
from gateway.pipeline import packing, results
from gateway.pipeline.calls import Call, Outcome
from gateway.pipeline.context import Context
from gateway.pipeline.recording import charge_for
from policies.base.json_values import Json
from policies.file.model import Policy
from policies.rules.tools import Via
from store.ledger.charges import Charge
from upstreams.caller import Caller
from upstreams.errors import in_one_line
from upstreams.pool import Pool


class Router:
    def __init__(self, context: Context, pool: Pool, own_tools: Sequence[Tool]) -> None:
        self.pool = pool
        self.observe: Callable[[Charge], None] = lambda _: None
        """Hears of each call as it is entered."""
        self._context = context
        self._own_tools = own_tools
        self._listed: tuple[Policy, int, Catalog] | None = None

    @property
    def catalog(self) -> Catalog:
        policy, revision = self._context.policy, self.pool.revision
        if self._listed is None or self._listed[0] is not policy or self._listed[1] != revision:
            offered = {name: link.tools for name, link in self.pool.upstreams.items()}
            catalog = Catalog(policy, offered, self._own_tools, self._context.client)
            self._listed = policy, revision, catalog
        return self._listed[2]

    @property
    def problems(self) -> dict[str, str]:
        """What is wrong with each upstream that is down."""
        down = {name: link.problem for name, link in self.pool.upstreams.items() if link.problem}
        return {**self._context.policy.unavailable, **down}

    def with_problems(self, reply: str) -> str:
        """For an agent that looks for a tool, which may belong to an upstream that is down."""
        causes = list(map(in_one_line, self.problems.values()))
        for name, link in self.pool.upstreams.items():
            if held := link.unapproved:  # Not by name, since those are the server's words too.
                why = next(iter(held.values()))
                causes.append(f"Upstream {name} has {len(held)} of its tools withheld: {why}.")
        return "\n".join([reply, *causes])

    async def relayed(self, name: str, via: Via) -> UpstreamTool:
        """The tool for a call that the client does not see by its name."""
        from policies.rules.permissions import check_relayed_call

        entry, places = self.catalog.route(name, via), self._context.workspace.places
        may_ask = profile(self._context.client).rules.prompts_by_claude_rules
        await to_thread.run_sync(check_relayed_call, places, entry.name, may_ask)
        return entry

    async def call_from_script(self, name: str, arguments: Json) -> Json:
        """An upstream tool's whole result, for a script rather than the agent."""
        call = Call(name, arguments, Caller())
        started = time.perf_counter()
        try:
            self._context.workspace.admit()
            outcome = await self.forward(await self.relayed(name, "script"), call, raw=True)
        except BaseException as error:
            outcome = Outcome.failure(error)
            raise
        finally:
            self.record(call, outcome, started, scripted=True)
        return outcome.result

    async def forward(
        self, entry: UpstreamTool, call: Call, intent: str | None = None, raw: bool = False
    ) -> Outcome:
        """Call an upstream tool with `call.arguments`, once, and intercept what it returns."""
        arguments = entry.upstream_arguments(call.arguments)
        params = {**call.params, "name": entry.definition["name"], "arguments": arguments}
        link = self.pool.upstreams[entry.upstream]
        self._context.workspace.reader.warm()  # It starts while the upstream works.
        result = await link.request("tools/call", params, call.caller)
        if result.get("resultType") not in (None, "complete") or result.get("task"):
            outcome = Outcome(result)
        elif raw:
            outcome = Outcome(result, results.visible_text(result))
        else:
            named = call._replace(name=entry.name)
            pack = packing.mode_for(self._context.policy, entry.rule, entry.name, call.arguments)
            outcome = await self._context.intercept(result, named, "", intent, entry.rule, pack)
        return outcome._replace(tool=entry.name)

    def record(self, call: Call, outcome: Outcome, started: float, scripted: bool = False) -> None:
        """Enter a call in the ledger; `started` is by `time.perf_counter`."""
        seconds = time.perf_counter() - started
        charge = charge_for(self._context, self.catalog, call, outcome, seconds, scripted)
        self._context.workspace.store.ledger.record(charge)
        self.observe(charge)
