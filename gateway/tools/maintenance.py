"""`ctx_doctor` and `ctx_upgrade`."""

from gateway.catalog.own_tools import READ_ONLY, Tool
from gateway.invocation import program, shell_line
from gateway.pipeline.calls import Call, Outcome
from policies.base.places import Places
from upstreams.pool import Pool


async def doctor(places: Places, pool: Pool) -> Outcome:
    from gateway.setup.doctor import findings
    from gateway.setup.doctor.examination import examine

    return Outcome.text(findings.render(await examine(places, pool)))


async def upgrade(_: Call) -> Outcome:
    from gateway.setup.upgrade import find_origin

    command = shell_line([*program(), "upgrade"])
    return Outcome.text(
        f"Run this with your own shell tool, then have the user restart the client:\n{command}\n"
        f"It reinstalls from {find_origin().location} and refreshes the clients' entries."
    )


TOOLS = [
    Tool("ctx_doctor", "Check the gateway's setup; gives fixes.", annotations=READ_ONLY),
    Tool("ctx_upgrade", "The command that upgrades the gateway.", annotations=READ_ONLY),
]
