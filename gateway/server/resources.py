"""The upstreams' resources and templates, under their own URIs wherever those are unique."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from urllib.parse import quote

from mcp.shared.exceptions import MCPError
from mcp.shared.uri_template import UriTemplate
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND

from gateway.pipeline.calls import Call
from gateway.pipeline.gateway import Gateway
from gateway.server.greeting import UNCACHED
from gateway.server.listings import Listings
from policies.base.errors import UserError
from policies.base.json_values import Json
from upstreams.caller import Caller
from upstreams.managed import ManagedUpstream
from upstreams.wire import eras

_NOT_FOUND = -32002  # The stateless era says INVALID_PARAMS.


class Resources:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        pool = self._pool = gateway.pool
        self._resources = Listings(pool, "resources/list", "resources", "uri")
        self._templates = Listings(
            pool, "resources/templates/list", "resourceTemplates", "uriTemplate"
        )
        self._owners: dict[Listings, dict[str, str]] = {self._resources: {}, self._templates: {}}
        self._subscribers: Counter[str] = Counter()
        self._subscribed: dict[str, tuple[str, str]] = {}

    async def list_all(self) -> Json:
        return await self._list(self._resources)

    async def list_templates(self) -> Json:
        return await self._list(self._templates)

    async def read(self, params: Json, caller: Caller) -> Json:
        started, uri = time.perf_counter(), params["uri"]
        link, original, result = await self._read_from_owner(params, caller)
        contents = result.get("contents")
        if eras.needs_input(result) or not isinstance(contents, list):
            return result
        if original != uri:
            contents = [_renamed(item, original, uri) for item in contents]
        hints = UNCACHED if caller.stateless else {}
        result = {**hints, **result, "contents": contents}
        if not (texts := [item for item in contents if _is_for_the_model(item)]):
            return result
        call = Call(f"{link.name}__resources/read", {"uri": uri}, caller)
        blocks = [{"type": "resource", "resource": item} for item in texts]
        outcome = await self._gateway.intercept({"content": blocks}, call)
        self._gateway.record(call, outcome, started)
        if not outcome.stored:
            return result
        text = outcome.result["content"][0]["text"]
        digest = {"uri": uri, "mimeType": "text/plain", "text": text}
        others = [item for item in contents if not _is_for_the_model(item)]
        # A cached digest could outlive its handle.
        result = {**result, **hints, "contents": [digest, *others]}
        return eras.with_meta(result, eras.part(outcome.result, "_meta"))

    async def subscribe(self, uri: str) -> None:
        if not self._subscribers[uri]:
            await self._subscribe_at_owner(uri)
        self._subscribers[uri] += 1

    async def unsubscribe(self, uri: str) -> None:
        self._subscribers -= Counter([uri])
        if not self._subscribers[uri] and uri in self._subscribed:
            upstream, original = self._subscribed.pop(uri)
            if link := self._pool.upstreams.get(upstream):
                with suppress(MCPError, UserError):
                    await link.unsubscribe(original)

    async def resubscribe(self) -> None:
        """After an edit of the policy, which may have replaced an owner."""
        for uri in list(self._subscribed):
            with suppress(MCPError, UserError):
                await self._subscribe_at_owner(uri)

    def is_subscribed(self, uri: str) -> bool:
        return uri in self._subscribed

    def as_subscribed(self, upstream: str, original: str) -> str:
        """The URI under which the client knows a resource that an upstream says has changed."""
        alias = _alias(upstream, original)
        return alias if alias.startswith(tuple(self._subscribed)) else original

    async def candidates(self, uri: str) -> list[tuple[ManagedUpstream, str]]:
        """Its owner, or for a URI that nobody lists, everyone who might know it."""
        await self._pool.settle()
        while not self._resources.links and await self._pool.await_latecomer():
            pass
        links = self._resources.links
        for link in links:
            if uri.startswith(prefix := _alias(link.name, "")):
                return [(link, uri.removeprefix(prefix))]
        if len(links) > 1 and not self._owner(uri):
            await asyncio.gather(self.list_all(), self.list_templates())
        owner = self._owner(uri)
        return [(link, uri) for link in [link for link in links if link.name == owner] or links]

    async def _list(self, listings: Listings) -> Json:
        items, owners = [], {}
        for link, item in await listings.gather():
            uri = original = item[listings.identity]
            if uri in owners:
                uri = _alias(link.name, original)
                listings.report_clash(link, original, uri)
            owners[uri] = link.name
            items.append({**item, listings.identity: uri})
        self._owners[listings] = owners
        return {listings.key: items}

    def _owner(self, uri: str) -> str | None:
        templates = self._owners[self._templates]
        listed = self._owners[self._resources].get(uri) or templates.get(uri)
        return listed or next((templates[text] for text in templates if _fits(text, uri)), None)

    async def _read_from_owner(
        self, params: Json, caller: Caller
    ) -> tuple[ManagedUpstream, str, Json]:
        uri = params["uri"]
        failure: Exception = MCPError(_NOT_FOUND, f"No upstream has {uri[:200]}", {"uri": uri})
        for link, original in await self.candidates(uri):
            try:
                result = await link.request("resources/read", {**params, "uri": original}, caller)
            except (MCPError, UserError) as error:
                failure = _in_era_of(caller, link, error)
            else:
                return link, original, result
        raise _in_era_of(caller, None, failure)

    async def _subscribe_at_owner(self, uri: str) -> None:
        failure = MCPError(METHOD_NOT_FOUND, f"No upstream takes subscriptions to {uri[:200]}")
        for link, original in await self.candidates(uri):
            # On a shared connection, one client's unsubscribing would end another's updates.
            is_own = link.name in self._pool.own
            if is_own and eras.part(link.capabilities, "resources").get("subscribe"):
                try:
                    await link.subscribe(original)
                except MCPError as error:
                    failure = error
                else:
                    self._subscribed[uri] = link.name, original
                    return
        raise failure


def _alias(upstream: str, uri: str) -> str:
    return f"ctx-gateway://{quote(upstream, safe='')}/{uri}"


def _fits(template: str, uri: str) -> bool:
    try:
        return UriTemplate.parse(template).match(uri) is not None
    except ValueError:
        return False


def _renamed(item: object, original: str, uri: str) -> object:
    return {**item, "uri": uri} if isinstance(item, dict) and item.get("uri") == original else item


def _is_for_the_model(item: object) -> bool:
    """Text, unless it is an MCP App, which the client renders."""
    if not isinstance(item, dict) or not isinstance(item.get("text"), str):
        return False
    is_app = str(item.get("uri")).startswith("ui://") or "mcp-app" in str(item.get("mimeType"))
    return not is_app


def _in_era_of(caller: Caller, link: ManagedUpstream | None, error: Exception) -> Exception:
    if not isinstance(error, MCPError):
        return error
    if caller.stateless and error.code == _NOT_FOUND:
        return MCPError(INVALID_PARAMS, error.message, error.data)
    if not caller.stateless and link and link.stateless and error.code == INVALID_PARAMS:
        return MCPError(_NOT_FOUND, error.message, error.data)
    return error
