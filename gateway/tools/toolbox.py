"""Assembles a session's gateway. A tool can reach only what it is handed here."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial

from gateway.pipeline.context import Context
from gateway.pipeline.gateway import Gateway, Handler
from gateway.pipeline.router import Router
from gateway.pipeline.upstream_records import UpstreamRecords
from gateway.pipeline.workspace import Workspace
from gateway.tools import (
    dispatch,
    execute,
    housekeeping,
    index,
    maintenance,
    note,
    query,
    read,
    search,
)
from gateway.tools.execution.background import Background
from policies.base.places import Places
from policies.file.load import load_policy
from upstreams.pool import Pool

_FAMILIES = (dispatch, execute, housekeeping, index, maintenance, note, query, read, search)
OWN_TOOLS = tuple(tool for family in _FAMILIES for tool in family.TOOLS)


def new_gateway(workspace: Workspace, pool: Pool, client: str | None, session: str = "") -> Gateway:
    context = Context(workspace, session or os.urandom(6).hex(), client)
    router = Router(context, pool, OWN_TOOLS)
    background = Background()
    run_script = partial(execute.execute, context, background, router.call_from_script)
    handlers: dict[str, Handler] = {
        "ctx_tools": partial(dispatch.find_tools, router),
        "ctx_call": partial(dispatch.call_tool, context, router),
        "ctx_execute": run_script,
        "ctx_execute_file": run_script,
        "ctx_batch_execute": partial(execute.batch_execute, context),
        "ctx_stats": partial(housekeeping.stats, context),
        "ctx_insight": partial(housekeeping.insight, workspace),
        "ctx_purge": partial(housekeeping.purge, context),
        "ctx_index": partial(index.index, context),
        "ctx_fetch_and_index": partial(index.fetch_and_index, context),
        "ctx_doctor": lambda _: maintenance.doctor(workspace.places, pool),
        "ctx_upgrade": maintenance.upgrade,
        "ctx_note": partial(note.note, context),
        "ctx_query": partial(query.query, context),
        "ctx_read": partial(read.read, context),
        "ctx_search": partial(search.search, context, search.Throttle()),
    }
    gateway = Gateway(context, router, handlers)
    gateway.exits.enter_context(workspace.store.sessions.serving(context.session))
    gateway.exits.push_async_callback(background.close)
    return gateway


@asynccontextmanager
async def open_gateway(places: Places, client: str | None = None) -> AsyncIterator[Gateway]:
    """A whole gateway with its upstreams connected, for a command that acts as the agent."""
    with closing(Workspace(places, load_policy(places))) as workspace:
        state_store = UpstreamRecords(workspace, is_command=True)
        async with Pool(workspace.policy, places, state_store=state_store) as pool:
            await pool.settle()
            gateway = new_gateway(workspace, pool, client)
            async with gateway.exits:
                yield gateway
