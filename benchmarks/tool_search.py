"""Compares `ctx_tools` with plain stemmed BM25, on MetaTool's requests for tools.

python -m benchmarks.tool_search MetaTool/dataset [--model FOLDER]
"""

import csv
import io
import json
import random
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.catalog import build
from benchmarks.ranking import bm25, model_option, scratch_workspace
from gateway.catalog.finder import Finder
from gateway.pipeline.workspace import Workspace
from policies.base.files import read_text
from policies.base.json_values import Json

QUERIES, DEV_QUERIES, PLACES = 500, 1_500, 5
TIMED_SERVERS, TIMED_QUERIES = 10, 100
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def with_meaning(workspace: Workspace, finder: Finder) -> Callable[[str], list[str]]:
    """Ranks as `ctx_tools` does once the tools are embedded."""
    meaning = workspace.meaning()
    assert meaning
    meaning.prepare_tools(lambda: finder.servers)
    list(meaning.progress())

    def ranker(query: str) -> list[str]:
        found = finder.rank(query, meaning.of_tools(finder.servers, query))
        return [entry.definition["name"] for entry in found.entries]

    return ranker


def report_time(workspace: Workspace, tools: list[Json], queries: list[str]) -> None:
    servers = {
        f"s{n}": [tool | {"description": f"{tool['description']} {n}"} for tool in tools]
        for n in range(TIMED_SERVERS)
    }
    ranker, times = with_meaning(workspace, build(servers, "deferred").finder), []
    for query in queries:
        started = time.perf_counter()
        ranker(query)
        times.append(1000 * (time.perf_counter() - started))
    click.echo(
        f"A query among {TIMED_SERVERS * len(tools):,} tools: {statistics.median(times):.0f} ms,"
        f" and {statistics.quantiles(times, n=20)[-1]:.0f} ms at the 95th percentile"
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--split", type=click.Choice(["test", "dev"]), default="test", show_default=True)
@model_option
def main(folder: Path, split: str, model: str | None) -> None:
    described = json.loads(read_text(folder / "plugin_des.json"))
    rows = csv.DictReader(io.StringIO(read_text(folder / "data/all_clean_data.csv")))
    known = [row for row in rows if row["Tool"] in described]
    asked = random.Random(0).sample(known, QUERIES)
    if split == "dev":
        tested = {row["Query"] for row in asked}
        asked = random.Random(1).sample([r for r in known if r["Query"] not in tested], DEV_QUERIES)
    tools = [
        {"name": name, "description": text, "inputSchema": {"type": "object"}}
        for name, text in described.items()
    ]
    finder = build({"plugins": tools}, "deferred").finder
    plain = bm25([f"{_HUMP.sub(' ', name)} {text}" for name, text in described.items()])
    rankers = {
        "Stemmed BM25": lambda query: [tools[number]["name"] for number in plain(query)],
        "ctx_tools": lambda query: [entry.definition["name"] for entry in finder.find(query)],
    }
    click.echo(f"The right tool among {PLACES}, for {len(asked)} queries and {len(tools)} tools")
    with scratch_workspace(model) as workspace:
        if model:
            rankers["With meaning"] = with_meaning(workspace, finder)
        for name, ranker in rankers.items():
            right = sum(row["Tool"] in ranker(row["Query"])[:PLACES] for row in asked)
            click.echo(f"{name}: {right / len(asked):.1%}")
        if model:
            report_time(workspace, tools, [row["Query"] for row in asked[:TIMED_QUERIES]])


if __name__ == "__main__":
    main()
