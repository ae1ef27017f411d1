"""Checks everything that the gateway depends on, and says how to mend what is wrong."""

from contextlib import AsyncExitStack

from anyio import to_thread

from gateway.doctor import clients, connections, machine
from gateway.doctor.findings import Finding, failure
from policies.base.errors import PolicyError
from policies.base.places import Places
from policies.file.load import load_policy
from policies.file.model import Policy
from policies.redaction import mask_text
from upstreams.pool import Pool


async def examine(places: Places, running: Pool | None = None) -> list[Finding]:
    """A `running` gateway's connections are tried, since a second copy of a server may clash."""
    try:
        policy = load_policy(places)
        findings = list(machine.check_policy(policy, places))
    except PolicyError as error:
        policy = Policy()
        findings = [
            failure("policy", str(error), "Correct the file; no upstream loads until then.")
        ]
    async with AsyncExitStack() as stack:
        pool = running or await stack.enter_async_context(connections.connected(places, policy))
        findings += await connections.check_upstreams(policy, pool)
    findings += await to_thread.run_sync(_check_this_machine, policy, places)
    return _masked(findings, policy)


async def examine_upstream(places: Places, name: str) -> list[Finding]:
    policy = connections.only(load_policy(places), [name])
    async with connections.connected(places, policy) as pool:
        findings = await connections.check_upstreams(policy, pool)
    return _masked(findings, policy)


def _masked(findings: list[Finding], policy: Policy) -> list[Finding]:
    return [found._replace(detail=mask_text(found.detail, policy.secrets)) for found in findings]


def _check_this_machine(policy: Policy, places: Places) -> list[Finding]:
    return [
        machine.check_installation(),
        machine.check_store(policy, places),
        machine.check_search(),
        machine.check_runtimes(places),
        *machine.check_confinement(policy, places),
        *clients.check_clients(places),
    ]
