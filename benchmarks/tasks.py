"""Asks whether an answer reaches the agent's context, and what it costs to get it there.

    python -m benchmarks.tasks CORPUS [--chart FILE.svg] [--verbose]

CORPUS holds payloads/ and tasks.jsonl. docs/benchmarks.md gives their form and the method.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks import task_agents
from benchmarks.task_agents import Agent, Task
from benchmarks.task_chart import Bar, chart
from policies.base.files import read_text
from policies.base.utf8 import utf8_length

KINDS = ("find", "all", "glance", "count")
QUOTABLE = ("find", "all")
"""The kinds whose answers stand in the payload, so that every agent can be scored on them."""


class Attempt(NamedTuple):
    task: Task
    missing: list[str]
    size: int
    tokens: int


def read_tasks(corpus: Path) -> list[Task]:
    tasks = []
    for number, line in enumerate(read_text(corpus / "tasks.jsonl").split("\n"), 1):
        try:
            entry = json.loads(line) if line.strip() else None
            if entry and (entry["kind"] != "count" or "sql" in entry):
                ask = "" if entry["kind"] == "glance" else entry.get("sql") or entry["query"]
                tasks.append(Task(entry["payload"], entry["kind"], ask, entry["expect"]))
        except (ValueError, KeyError) as error:
            sys.exit(f"Line {number} of tasks.jsonl is not a task: {error!r}")
    return tasks


def contains(text: str, answer: str) -> bool:
    """As a whole token, so that 30 is not found in 1305. A commit id may be shown longer."""
    pattern = r"\s+".join(re.escape(word) for word in answer.split())
    if answer[0].isascii() and answer[0].isalnum():
        pattern = f"(?<![A-Za-z0-9]){pattern}"
    is_commit = re.fullmatch("[0-9a-f]{7,}", answer) and not answer.isdigit()
    if answer[-1].isascii() and answer[-1].isalnum() and not is_commit:
        pattern += "(?![A-Za-z0-9])"
    without_thousands = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    return bool(re.search(pattern, text) or re.search(pattern, without_thousands))


def attempts(agent: Agent, tasks: Sequence[Task], count: Callable[[str], int]) -> Iterator[Attempt]:
    for task in tasks:
        steps = agent(task)
        # The digits of an aggregate may pass by in the first reply by chance.
        replies = "\n".join(step.reply for step in (steps[1:] if task.kind == "count" else steps))
        texts = [text for step in steps for text in step]
        missing = [answer for answer in task.expected if not contains(replies, answer)]
        yield Attempt(task, missing, sum(map(utf8_length, texts)), sum(map(count, texts)))


def measure(corpus: Path, count: Callable[[str], int]) -> dict[str, list[Attempt]]:
    tasks, folder = read_tasks(corpus), corpus.resolve() / "payloads"
    quotable = [task for task in tasks if task.kind in QUOTABLE]
    results = {
        name: list(attempts(agent, quotable, count))
        for name, agent in task_agents.baselines(folder).items()
    }
    with tempfile.TemporaryDirectory() as root, task_agents.gateway(folder, Path(root)) as agent:
        results["ctx-gateway"] = list(attempts(agent, tasks, count))
    return results


def bar(name: str, tried: Sequence[Attempt]) -> Bar:
    answered = sum(not attempt.missing for attempt in tried)
    cost = mean(a.tokens for a in tried), mean(a.size for a in tried)
    return Bar(name, answered, len(tried), *cost)


def comparison(results: dict[str, list[Attempt]]) -> list[Bar]:
    shared = {n: [a for a in tried if a.task.kind in QUOTABLE] for n, tried in results.items()}
    return [bar(name, tried) for name, tried in shared.items() if tried]


def by_kind(tried: Sequence[Attempt]) -> list[Bar]:
    groups = {kind: [a for a in tried if a.task.kind == kind] for kind in KINDS}
    return [
        *(bar(kind, group) for kind, group in groups.items() if group),
        bar("every task", tried),
    ]


def table(heading: str, bars: Sequence[Bar]) -> str:
    rows = (
        f"| {b.name} | {b.answered}/{b.tasks} ({b.share:.0%}) | {b.tokens:,.0f} | {b.size:,.0f} |"
        for b in bars
    )
    head = f"| {heading} | Answered | Tokens a task | Bytes a task |"
    return "\n".join([head, "|---|--:|--:|--:|", *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="a folder with payloads/ and tasks.jsonl")
    parser.add_argument("--chart", type=Path, help="write the comparison as SVG")
    parser.add_argument("--verbose", action="store_true", help="list what the gateway missed")
    options = parser.parse_args()
    if not (options.corpus / "tasks.jsonl").is_file():
        parser.error(f"{options.corpus} has no tasks.jsonl")

    import tiktoken

    from sandbox.workers.token_counter import count

    encoding = tiktoken.get_encoding("o200k_base")
    results = measure(options.corpus, lambda text: count(encoding, text))
    print(table("`find` and `all` tasks", comparison(results)), end="\n\n")
    print(table("ctx-gateway", by_kind(results["ctx-gateway"])))
    for attempt in results["ctx-gateway"]:
        if options.verbose and attempt.missing:
            print(*attempt.task[:3], "lacks", attempt.missing)
    if options.chart:
        options.chart.write_text(chart(comparison(results)), encoding="utf-8")


if __name__ == "__main__":
    main()
