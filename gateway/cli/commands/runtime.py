"""Commands that a client runs.

`gateway.cli.main` answers their usual forms without click. These give the help and the rest.
"""

import sys

import click

from gateway.cli.options import with_places
from gateway.clients.registry import IDS
from gateway.server import access, quickstart
from gateway.server.launch import ServeOptions
from policies.base.places import Places


@click.command()
@with_places
@click.option(
    "--client",
    type=click.Choice(sorted(IDS)),
    metavar="ID",
    help="The agent client, such as claude-code, so that the tool list can suit it.",
)
@click.option(
    "--http",
    "address",
    metavar="[HOST:]PORT",
    help="Serve many clients at /mcp, on loopback unless HOST says otherwise.",
)
@click.argument("server", nargs=-1, metavar="[-- COMMAND...]")
def serve(places: Places, client: str | None, address: str | None, server: tuple[str, ...]) -> None:
    """Run the gateway, on stdio unless --http is given.

    After --, a command is the one server to wrap, and its tools keep their names:

    \b
      ctx-gateway serve -- npx -y @playwright/mcp
    """
    launch = ServeOptions(places, client, server)
    if address is None:
        quickstart.serve_stdio(launch)
        return
    from gateway.server import http

    http.run(launch, access.parse_address(address))


@click.command()
@click.argument("client", metavar="ID")
@click.argument("event")
@click.option("--policy", metavar="FILE", help="The policy file that the gateway was given.")
@click.option("--project", metavar="DIR", help="The project that the gateway was given.")
def hook(**_: str | None) -> None:
    """Answer one of a client's hook events.

    `install` registers this with the client, which sends the payload on stdin. EVENT is spelled
    as that client spells it.

    \b
    Example:
      echo '{"session_id": "a", "source": "startup"}' | ctx-gateway hook claude-code SessionStart
    """
    from gateway.hooks.main import main

    sys.exit(main(sys.argv[sys.argv.index("hook") + 1 :]))
