"""The upstreams' prompts, named like their tools and routed by table."""

from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS

from gateway.server.listings import Listings
from policies.base.errors import did_you_mean
from policies.base.json_values import Json
from upstreams.caller import Caller
from upstreams.managed import ManagedUpstream
from upstreams.pool import Pool


class Prompts:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._listings = Listings(pool, "prompts/list", "prompts", "name")
        self._routes: dict[str, tuple[str, str]] = {}

    async def list_all(self) -> Json:
        prompts, routes = [], {}
        for link, prompt in await self._listings.gather():
            name = wanted = link.upstream.listed_prefix(link.name) + prompt["name"]
            while name in routes:
                name = f"{link.name}__{name}"
            if name != wanted:
                self._listings.report_clash(link, wanted, name)
            routes[name] = link.name, prompt["name"]
            prompts.append({**prompt, "name": name})
        self._routes = routes
        return {"prompts": prompts}

    async def get(self, params: Json, caller: Caller) -> Json:
        link, name = await self.route(params["name"])
        return await link.request("prompts/get", {**params, "name": name}, caller)

    def forget(self) -> None:
        """After an edit of the policy, which may have closed some."""
        self._routes = {}

    async def route(self, name: str) -> tuple[ManagedUpstream, str]:
        if name not in self._routes or self._routes[name][0] not in self._pool.upstreams:
            await self.list_all()
        while name not in self._routes and await self._pool.await_latecomer():
            await self.list_all()
        if name not in self._routes:
            hint = did_you_mean(name, self._routes)
            raise MCPError(INVALID_PARAMS, f'No prompt is named "{name[:100]}".{hint}')
        upstream, original = self._routes[name]
        return self._pool.upstreams[upstream], original
