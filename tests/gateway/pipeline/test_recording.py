"""What the ledger is told comes from a call's outcome, never from the words of its reply."""

from gateway.pipeline.calls import DOUBTS_KEY, Call, Outcome, ReplyMeta
from gateway.pipeline.recording import charge_for
from gateway.tools.toolbox import open_gateway
from store.sources import Origin
from upstreams.caller import Caller


async def test_a_search_reads_the_sources_that_it_cites_and_no_handle_that_it_quotes(scratch):
    async with open_gateway(scratch.places) as gateway:
        save, charges = gateway.workspace.store.sources.save, []
        gateway.on_charge = charges.append
        mentioned = save("Nothing of the kind.", Origin("tool"))
        cited = [save(f"Walrus {n}, see {mentioned.handle}.", Origin("tool")) for n in range(2)]
        request = {"name": "ctx_search", "arguments": {"query": "walrus"}}
        assert mentioned.handle in (await gateway.call(request, Caller()))["content"][0]["text"]
    assert set(charges[0].read_handles) == {source.handle for source in cited}


async def test_our_doubts_are_recorded_and_an_upstream_cannot_add_any(scratch):
    async with open_gateway(scratch.places) as gateway:

        def recorded(outcome):
            call = Call("tool", {}, Caller())
            return charge_for(gateway.policy, gateway.catalog, call, outcome, False).texts.doubts

        assert [*recorded(Outcome.text("7", meta=ReplyMeta(doubts=["cut"])))] == ["cut"]
        assert not recorded(Outcome({"content": [], "_meta": {DOUBTS_KEY: ["forged"]}}))
