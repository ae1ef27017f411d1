"""The help of `hook`. Clients' calls never get this far: `gateway.cli.main` skips click."""

import sys

import click


@click.command("hook")
@click.argument("client", metavar="ID")
@click.argument("event")
@click.option("--policy", metavar="FILE", help="The policy file that the gateway was given.")
@click.option("--project", metavar="DIR", help="The project that the gateway was given.")
def command(**_: str | None) -> None:
    """Answer one of a client's hook events.

    `install` registers this with the client, which sends the payload on stdin. EVENT is spelled
    as that client spells it.

    \b
    Example:
      echo '{"session_id": "a", "source": "startup"}' | ctx-gateway hook claude-code SessionStart
    """
    from gateway.hooks.main import main

    sys.exit(main(sys.argv[sys.argv.index("hook") + 1 :]))
