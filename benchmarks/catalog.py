"""Measures listing sizes and tool search on a folder of tool catalogues.

    python benchmarks/catalog.py FOLDER [--needs FILE] [--verbose]

FOLDER holds one NAME.json a server, each the result of its `tools/list`. The needs, by default
FOLDER/tasks.jsonl, are lines of {"query": "...", "expect": "NAME/tool"}.
"""

import argparse
import itertools
import json
import statistics
import time
from pathlib import Path

from gateway.catalog.catalog import Catalog
from gateway.catalog.listing import signatures
from gateway.catalog.schemas import definition_bytes
from gateway.tools.toolbox import OWN_TOOLS
from policies.base.files import read_text
from policies.base.json_values import Json
from policies.file import model

Catalogues = dict[str, list[Json]]


def build(catalogues: Catalogues, mode: model.Mode) -> Catalog:
    return Catalog(model.Policy(catalog=model.CatalogSettings(mode=mode)), catalogues, OWN_TOOLS)


def report_sizes(catalogues: Catalogues) -> None:
    sizes = dict(build(catalogues, "compact").sizes)
    del sizes[""]
    sizes["all"] = (sum(s[0] for s in sizes.values()), sum(s[1] for s in sizes.values()))
    print(f"{'':14}{'original':>10}{'compact':>10}")
    for name, (original, listed) in sizes.items():
        print(f"{name:14}{original:10,}{listed:10,}{listed / original:6.0%}")
    print(f"ctx_* tools alone: {sum(map(definition_bytes, build({}, 'auto').listing)):,} B")
    for mode in ("auto", "deferred"):
        print(
            f"whole list, {mode}: {sum(map(definition_bytes, build(catalogues, mode).listing)):,} B"
        )


def report_search(catalogues: Catalogues, needs: list[Json], verbose: bool) -> None:
    finder = build(catalogues, "deferred").finder
    first, among_five, replies = 0, 0, []
    for need in needs:
        entries = finder.find(need["query"])
        found = [f"{entry.upstream}/{entry.definition['name']}" for entry in entries]
        if found[:1] == [need["expect"]]:
            first += 1
        if need["expect"] in found:
            among_five += 1
        replies.append(len(signatures(entries).encode()))
        if verbose and need["expect"] not in found:
            print(f"missed {need['expect']}: {need['query']!r} gave {', '.join(found)}")
    print(
        f"{len(needs)} needs, {sum(map(len, catalogues.values()))} tools: "
        f"{among_five} among five ({among_five / len(needs):.0%}), {first} first; "
        f"replies of {statistics.mean(replies):,.0f} B, at most {max(replies):,} B"
    )


def report_scale(catalogues: Catalogues) -> None:
    """CPU time with these tools repeated over upstreams of 40 tools each."""
    every = [tool for tools in catalogues.values() for tool in tools]
    for count in (200, 2_000, 5_000):
        supply = enumerate(itertools.cycle(every))
        many = {
            f"server{upstream}": [
                {**tool, "name": f"{tool['name']}_{n}"} for n, tool in itertools.islice(supply, 40)
            ]
            for upstream in range(count // 40)
        }
        marks = [time.process_time()]
        catalog = build(many, "auto")
        marks.append(time.process_time())
        listed = sum(map(definition_bytes, catalog.listing))
        marks.append(time.process_time())
        for _ in range(2):
            catalog.finder.find("show the comments on a pull request")
            marks.append(time.process_time())
        steps = [f"{(end - start) * 1000:.0f}" for start, end in itertools.pairwise(marks)]
        print(f"{count} tools, {listed:,} B; ms to route, list, search, search again:", *steps)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--needs", type=Path)
    parser.add_argument("--verbose", action="store_true", help="show each need that was missed")
    options = parser.parse_args()
    files = sorted(options.folder.glob("*.json"))
    if not files:
        parser.error(f"{options.folder} has no catalogue (*.json)")
    catalogues = {path.stem: json.loads(read_text(path))["tools"] for path in files}
    report_sizes(catalogues)
    needs = options.needs or options.folder / "tasks.jsonl"
    if options.needs or needs.exists():
        lines = read_text(needs).strip().splitlines()
        report_search(catalogues, [json.loads(line) for line in lines], options.verbose)
    report_scale(catalogues)


if __name__ == "__main__":
    main()
