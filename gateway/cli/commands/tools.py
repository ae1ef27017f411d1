"""Commands that show what an agent gets."""

import json
import sys

import anyio
import click
from mcp import MCPError

from gateway.catalog.catalog import Catalog
from gateway.catalog.schemas import definition_bytes
from gateway.cli.options import echo, with_places
from gateway.clients.registry import IDS
from gateway.pipeline.results import blocks_of
from gateway.tools.toolbox import open_gateway
from policies.base.errors import UserError
from policies.base.json_values import Json, compact_json
from policies.base.places import Places
from upstreams.caller import Caller


@click.command()
@click.option(
    "--client", type=click.Choice(sorted(IDS)), metavar="ID", help="As listed for this client."
)
@click.option("--json", "as_json", is_flag=True, help="Print the definitions that an agent gets.")
@with_places
def tools(client: str | None, as_json: bool, places: Places) -> None:
    """Show each tool's mode, and its size before and after.

    \b
    ctx-gateway tools --client claude-code
    """
    catalog = anyio.run(_connect, places, client)
    if as_json:
        click.echo(json.dumps({"tools": catalog.listing}, indent=2))
        return
    rows = [("tool", "mode", "before", "after", ""), *_rows(catalog)]
    width = max(len(row[0]) for row in rows)
    for name, mode, before, after, note in rows:
        echo(f"{name:{width}}  {mode:8} {before:>9} {after:>9}  {note}".rstrip())


async def _connect(places: Places, client: str | None) -> Catalog:
    async with open_gateway(places, client) as gateway:
        problems = [f"{name}: {why}" for name, why in gateway.problems.items()]
        for notice in (*gateway.policy.notices, *problems, *gateway.catalog.notices):
            echo(notice, err=True)
        return gateway.catalog


def _rows(catalog: Catalog) -> list[tuple[str, str, str, str, str]]:
    listed = {tool["name"]: definition_bytes(tool) for tool in catalog.listing}
    rows = [(name, "own", "", f"{listed[name]:,}", "") for name in listed if catalog.own(name)]
    for name, entry in catalog.entries.items():
        mode = "withheld" if entry.withheld else catalog.modes[entry.upstream]
        if mode == "deferred" and name in listed:
            mode = "compact"
        note = entry.withheld or ("direct" if entry.rule.direct else "")
        rows.append(
            (
                name,
                mode,
                f"{definition_bytes(entry.definition):,}",
                f"{listed.get(name, 0):,}",
                note,
            )
        )
    before = sum(original for original, _ in catalog.sizes.values())
    return [*rows, ("total bytes", "", f"{before:,}", f"{sum(listed.values()):,}", "")]


@click.command()
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@with_places
def call(tool: str, arguments: str, as_json: bool, places: Places) -> None:
    """Call a tool and print what an agent would get.

    \b
    ctx-gateway call files__read_text_file '{"path": "server.log"}'
    """
    try:
        params = {"name": tool, "arguments": json.loads(arguments)}
    except ValueError as error:
        raise UserError(f"""The arguments are not JSON ({error}). Write '{{"a": 1}}'.""") from error
    result = anyio.run(_call, places, params)
    if as_json:
        click.echo(json.dumps(result, indent=2))
    else:
        _show_result(result)
    sys.exit(1 if result.get("isError") else 0)


async def _call(places: Places, params: Json) -> Json:
    async with open_gateway(places) as gateway:
        for notice in (*gateway.policy.notices, *gateway.policy.unavailable.values()):
            echo(notice, err=True)
        try:
            return await gateway.call(params, Caller())
        except MCPError as error:
            raise UserError(f"The upstream refused the call: {error}") from error


def _show_result(result: Json) -> None:
    for block in blocks_of(result):
        match block:
            case {"type": "text", "text": str(text)}:
                echo(text)
            case {"type": "image" | "audio" as kind, "data": str(data)}:
                echo(f"[{kind}, {len(data) * 3 // 4:,} B]")
            case _:
                echo(compact_json(block))
    if "structuredContent" in result:
        echo(f"structuredContent: {compact_json(result['structuredContent'])}")
