"""One kind of list, such as prompts, gathered from every upstream that has it."""

import asyncio
import logging
from contextlib import suppress

import anyio
from mcp.shared.exceptions import MCPError

from policies.base.errors import UserError
from policies.base.json_values import Json
from upstreams.managed import ManagedUpstream
from upstreams.pool import SETTLE_SECONDS, Pool

logger = logging.getLogger(__name__)


class Listings:
    def __init__(self, pool: Pool, method: str, key: str, identity: str) -> None:
        self.key, self.identity = key, identity
        self._pool, self._method = pool, method
        self._known: dict[str, list[Json]] = {}
        self._reported: set[str] = set()

    @property
    def links(self) -> list[ManagedUpstream]:
        capability = self._method.partition("/")[0]
        use, pool = "prompts/get" if capability == "prompts" else "resources/read", self._pool
        offering = (link for link in pool.upstreams.values() if capability in link.capabilities)
        return [link for link in offering if pool.serves(link, use)]

    async def gather(self) -> list[tuple[ManagedUpstream, Json]]:
        """In the policy's order. An upstream that is slow or down is listed as it last was."""
        await self._pool.settle()
        links = self.links
        await asyncio.gather(*(self._fetch(link, alone=len(links) == 1) for link in links))
        return [(link, item) for link in links for item in self._known.get(link.name, ())]

    def report_clash(self, link: ManagedUpstream, original: str, listed: str) -> None:
        if listed not in self._reported:
            self._reported.add(listed)
            logger.warning(
                "%r is taken, so that of %s is listed as %r.", original, link.name, listed
            )

    async def _fetch(self, link: ManagedUpstream, alone: bool) -> None:
        with anyio.move_on_after(60 if alone else SETTLE_SECONDS), suppress(MCPError, UserError):
            self._known[link.name] = await link.list_all(self._method, self.key, self.identity)
