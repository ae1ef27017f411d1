"""One session's calls: to a tool of our own, or through the router to an upstream."""

import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from functools import partial

from gateway.catalog.catalog import Catalog, UnknownTool
from gateway.pipeline.calls import Call, Outcome
from gateway.pipeline.context import Context
from gateway.pipeline.router import Router
from policies.base.errors import UserError
from policies.base.json_values import Json
from policies.file.model import Policy
from upstreams.caller import Caller
from upstreams.wire import eras

Handler = Callable[[Call], Awaitable[Outcome]]


class Gateway:
    def __init__(self, context: Context, router: Router, handlers: Mapping[str, Handler]) -> None:
        self.context = context
        self.router = router
        self.pool = router.pool
        self.exits = AsyncExitStack()
        """What ends with the session."""
        self._handlers = handlers

    @property
    def policy(self) -> Policy:
        return self.context.policy

    @property
    def catalog(self) -> Catalog:
        return self.router.catalog

    @property
    def problems(self) -> dict[str, str]:
        return self.router.problems

    def list_tools(self) -> list[Json]:
        """The listing, whose cost the ledger notes. Slow for a large catalogue: use a thread."""
        workspace, session, client = self.context
        workspace.store.ledger.record_listing(session, client, self.catalog.sizes, self.problems)
        return self.catalog.listing

    async def call(self, params: Json, caller: Caller) -> Json:
        """Answer `tools/call`. An upstream's protocol error is raised as it came."""
        call = Call(str(params.get("name")), params.get("arguments") or {}, caller, params)
        started = time.perf_counter()
        try:
            outcome = await self._run(call)
        except UserError as error:
            is_unknown = isinstance(error, UnknownTool)
            reply = self.router.with_problems(str(error)) if is_unknown else str(error)
            outcome = Outcome.text(reply, is_error=True)._replace(raised=error)
        except BaseException as error:
            outcome = Outcome.failure(error)
            raise
        finally:
            caller.after_reply(partial(self.router.record, call, outcome, started))
        return outcome.result

    async def _run(self, call: Call) -> Outcome:
        self.context.workspace.admit()
        if not isinstance(call.arguments, dict):
            raise UserError(f"The arguments of {call.name} must be a JSON object.")
        if tool := self.catalog.own(call.name):
            return await self._handlers[tool.name](
                call._replace(arguments=tool.accept(call.arguments))
            )
        entry = self.catalog.route(call.name, "direct")
        return await self.router.forward(entry, call, raw=eras.is_chained(call.params))
