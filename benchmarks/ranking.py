"""Compares the search's ranking with plain stemmed BM25, on CoSQA's queries for Python functions.

python benchmarks/ranking.py CoCLR/data/search [--model FOLDER]
"""

import json
import os
import random
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import click

from gateway.pipeline.workspace import Workspace
from policies.base.places import Places
from policies.file.model import Policy, SearchSettings
from store.sources import Origin

PLACES = (1, 3, 10)

Ranker = Callable[[str], list[int]]
"""Gives the numbers of the functions that answer a query, best first."""


model_option = click.option(
    "--model",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="Also search by meaning, with the model in this folder.",
)


@contextmanager
def scratch_workspace(model: str | None) -> Iterator[Workspace]:
    """A workspace whose store is deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CTX_GATEWAY_HOME"] = folder
        policy = Policy(search=SearchSettings(model=model or ""))
        with closing(Workspace(Places(None, Path(folder)), policy)) as workspace:
            if model and not workspace.meaning():
                raise click.ClickException("--model needs the extra `semantic`, and a model.")
            yield workspace


def gateway(workspace: Workspace, functions: Sequence[str], by_meaning: bool = False) -> Ranker:
    """The functions are one indexed file, a JSON list, and the order is that of the reply."""
    rows = [{"id": number, "code": code} for number, code in enumerate(functions)]
    sources = [workspace.store.sources.save(json.dumps(rows), Origin("ctx_index"))]
    if by_meaning and (meaning := workspace.meaning()):
        meaning.prepare_sources()
        list(meaning.progress())

    def ranker(query: str) -> list[int]:
        nearby = workspace.nearby(sources, [query]) if by_meaning else None
        reply = workspace.reader.search(sources, [query], 10_000, max(PLACES), nearby=nearby).text
        return [int(number) - 1 for number in re.findall(r"^\[record (\d+)\]", reply, re.M)]

    return ranker


def bm25(functions: Sequence[str]) -> Ranker:
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE functions USING fts5(code, tokenize = 'porter unicode61')")
    db.executemany("INSERT INTO functions (rowid, code) VALUES (?, ?)", enumerate(functions))

    def ranker(query: str) -> list[int]:
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
        sql = "SELECT rowid FROM functions(?) ORDER BY rank LIMIT ?"
        return [number for (number,) in db.execute(sql, (words, max(PLACES)))]

    return ranker


def load(folder: Path, split: str, count: int) -> tuple[list[str], list[tuple[str, int]]]:
    """The functions that the queries ask for, with others up to `count`; and the queries."""
    try:
        known = json.loads((folder / "code_idx_map.txt").read_bytes())
        pairs = json.loads((folder / f"cosqa-retrieval-{split}-500.json").read_bytes())
    except (OSError, ValueError) as error:
        raise click.ClickException(
            f"{error}. Give the folder data/search of github.com/Jun-jie-Huang/CoCLR."
        ) from error
    wanted = dict.fromkeys(pair["code"] for pair in pairs)
    others = [code for code in known if code not in wanted]
    chance = random.Random(0)
    chance.shuffle(others)
    functions = [*wanted, *others[: max(0, count - len(wanted))]]
    chance.shuffle(functions)  # or a tie would go to the right answer
    return functions, [(pair["doc"], functions.index(pair["code"])) for pair in pairs]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--split", type=click.Choice(["test", "dev"]), default="test", show_default=True)
@click.option("--functions", "count", default=2000, show_default=True)
@model_option
def main(folder: Path, split: str, count: int, model: str | None) -> None:
    functions, queries = load(folder, split, count)
    click.echo(f"{len(queries):,} queries among {len(functions):,} functions\n")
    click.echo(f"| Ranking | {' | '.join(f'Top {place}' for place in PLACES)} |")
    click.echo("|---|" + "--:|" * len(PLACES))
    with scratch_workspace(model) as workspace:
        builders = {"Stemmed BM25": bm25, "ctx-gateway": partial(gateway, workspace)}
        if model:
            builders["With meaning"] = partial(gateway, workspace, by_meaning=True)
        for name, build in builders.items():
            ranker = build(functions)
            found = [(ranker(query), right) for query, right in queries]
            shares = (sum(right in best[:n] for best, right in found) / len(found) for n in PLACES)
            click.echo(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |")


if __name__ == "__main__":
    main()
