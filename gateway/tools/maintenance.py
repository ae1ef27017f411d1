"""`ctx_doctor` and `ctx_upgrade`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gateway.calls import Call, Outcome
from gateway.tools.definition import READ_ONLY, Tool

if TYPE_CHECKING:
    from gateway.core import Gateway


async def doctor(gateway: Gateway, call: Call) -> Outcome:
    from gateway.doctor import examine, findings

    return Outcome.text(findings.render(await examine(gateway.workspace.places, gateway.pool)))


async def upgrade(gateway: Gateway, call: Call) -> Outcome:
    from gateway.clients.upgrade import find_origin
    from gateway.invocation import program, shell_line

    command = shell_line([*program(), "upgrade"])
    return Outcome.text(
        f"Run this with your own shell tool, then have the user restart the client:\n{command}\n"
        f"It reinstalls from {find_origin().location} and refreshes the clients' entries."
    )


TOOLS = [
    Tool("ctx_doctor", "Check the gateway's setup; gives fixes.", doctor, annotations=READ_ONLY),
    Tool("ctx_upgrade", "The command that upgrades the gateway.", upgrade, annotations=READ_ONLY),
]
