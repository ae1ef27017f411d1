"""What the gateway offers a client: the sum of what its upstreams can do and have to say."""

from collections.abc import Iterable

from gateway.catalog.catalog import INSTRUCTIONS
from gateway.pipeline.gateway import Gateway
from gateway.server.greeting import Offer
from gateway.server.instructions import joined
from gateway.server.launch import notices_of
from policies.base.json_values import Json
from upstreams.errors import in_one_line
from upstreams.managed import ManagedUpstream
from upstreams.wire import eras


def offer_of(gateway: Gateway, with_problems: bool = True) -> Offer:
    links = gateway.pool.upstreams.values()
    troubles = notices_of(gateway.policy)
    if with_problems:
        troubles += (in_one_line(link.problem) for link in links if link.problem)
    ours, limit = gateway.catalog.instructions, gateway.catalog.instructions_cut
    # An upstream that is a gateway begins as we do.
    said = {link.name: (link.instructions or "").removeprefix(INSTRUCTIONS) for link in links}
    theirs = {name: text.lstrip("\n") for name, text in said.items() if text}
    return Offer(_capabilities(links), joined(ours, "\n".join(troubles), theirs, limit))


def for_handshake(result: Json) -> Json:
    """Handshake clients reject structured content that is not an object."""
    structured = result.get("structuredContent")
    if structured is None or isinstance(structured, dict):
        return result
    return {**result, "structuredContent": {"result": structured}}


def _capabilities(links: Iterable[ManagedUpstream]) -> Json:
    # A late upstream may turn out to have anything, and capabilities are declared only once.
    unknown = {"prompts": {}, "resources": {"subscribe": True}, "completions": {}}
    offered: Json = {"tools": {"listChanged": True}, "logging": {}}
    for theirs in (unknown if link.starting else link.capabilities for link in links):
        for kind in ("prompts", "resources"):
            if kind in theirs:
                offered.setdefault(kind, {"listChanged": True})
        if eras.part(theirs, "resources").get("subscribe"):
            offered["resources"]["subscribe"] = True
        if "completions" in theirs:
            offered["completions"] = {}
        if eras.APPS in (extensions := eras.part(theirs, "extensions")):
            offered["extensions"] = {eras.APPS: extensions[eras.APPS]}
    return offered
