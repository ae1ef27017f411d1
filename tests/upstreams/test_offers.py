"""The cache of what upstreams offer: who finds a record, and when it goes."""

import os
import sys

import pytest

from policies.file.model import Upstream
from tests.support.protocol import linked, puppet, until
from tests.support.scratch import write
from upstreams.caller import Agent
from upstreams.errors import SignInNeeded
from upstreams.offers import Offer, OfferCache

SERVER = Upstream(command="server", env={"TOKEN": "ada"})
OFFER = Offer(False, {"tools": {}}, None, {"tools/list": [{"name": "look"}]}, [])
CLIENT = {"version": "2025-11-25", "info": {"name": "one"}, "capabilities": {}}


def files(scratch):
    return list(scratch.places.store.glob("upstream-cache/*"))


def cache_of(scratch, agent):
    return OfferCache(scratch.places, agent.version, agent.info, agent.capabilities)


@pytest.fixture
def cache(scratch):
    cache = OfferCache(scratch.places, **CLIENT)
    cache.save(SERVER, OFFER)
    return cache


@pytest.mark.parametrize(
    "other", [{"version": "2025-06-18"}, {"info": {"name": "two"}}, {"capabilities": {"roots": {}}}]
)
def test_another_client_finds_no_record(scratch, cache, other):
    assert OfferCache(scratch.places, **CLIENT | other).load(SERVER) is None


def test_only_settings_that_the_server_never_sees_may_differ(cache):
    assert cache.load(SERVER._replace(deny=("look",), prefix="x")) == OFFER
    for change in ({"env": {"TOKEN": "bo"}}, {"args": ("-v",)}, {"pin": True}):
        assert cache.load(SERVER._replace(**change)) is None


def test_a_damaged_record_is_not_read_and_is_replaced(scratch, cache):
    [file] = files(scratch)
    file.write_bytes(file.read_bytes().replace(b"look", b"lock"))
    assert cache.load(SERVER) is None
    cache.save(SERVER, OFFER)
    assert cache.load(SERVER) == OFFER


def test_expired_records_and_the_former_caches_are_removed(scratch, cache):
    [expired] = files(scratch)
    cache.save_derived("key", [SERVER], "value")
    assert cache.load_derived("key", [SERVER]) == "value"
    os.utime(expired, (0, 0))
    assert (cache.load(SERVER), cache.load_derived("key", [SERVER])) == (None, None)
    former = [write(scratch.places.store / name / "old") for name in ("catalogues", "offers")]
    cache.save(Upstream(command="another"), OFFER)
    assert not any(path.exists() for path in (expired, *(file.parent for file in former)))


async def test_an_upstream_that_cannot_start_loses_its_record(scratch):
    agent, missing = Agent(), Upstream(command=str(scratch.root / "missing"))
    agent.starts_from_cache = True
    cache_of(scratch, agent).save(missing, OFFER)
    async with linked(scratch, missing, agent) as link:
        await link.read_cache()
        assert (link.tools, files(scratch)) == ([], [])


async def test_a_lazy_upstream_starts_again_when_its_program_changes(scratch):
    program = write(scratch.root / "server", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    program.chmod(0o700)
    server = puppet()._replace(command=str(program), lazy=True)
    async with linked(scratch, server) as link:
        await until(lambda: link.offer)
    async with linked(scratch, server) as link:
        assert link.is_idle
    os.utime(program, (0, 0))
    async with linked(scratch, server) as link:
        assert not link.is_idle


async def test_an_upstream_that_users_sign_in_to_is_neither_read_nor_written(scratch):
    agent, server = Agent(), Upstream(url="http://127.0.0.1/mcp", lazy=True)
    cache_of(scratch, agent).save(server, OFFER)

    def sign_in(*_):
        raise SignInNeeded("Sign in.")  # Before any request is sent.

    agent.sign_in = sign_in
    async with linked(scratch, server, agent) as link:
        assert link.tools == []
        await link.write_cache(OFFER._replace(instructions="For Ada."))
    assert cache_of(scratch, agent).load(server) == OFFER
