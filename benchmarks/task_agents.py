"""Scripted agents for the task benchmark. Each fetches a payload and follows up at most once."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.support.scratch import Scratch, upstream
from tests.support.wire import handle_of, text_of

CLIENT_CAP = 40_000
PREVIEW = 2_000
SHELL_CAP = 30_000
LONG_LINE = 2_000
WINDOW = 300


class Task(NamedTuple):
    payload: str
    kind: str
    ask: str
    """The search query or the SQL; empty for a glance."""
    expected: list[str]


class Step(NamedTuple):
    call: str
    reply: str


Agent = Callable[[Task], list[Step]]


def call_text(tool: str, **arguments: object) -> str:
    return tool + json.dumps(arguments, ensure_ascii=False)


def baselines(folder: Path) -> dict[str, Agent]:
    def payload(task: Task) -> str:
        return (folder / task.payload).read_bytes().decode("utf-8")

    def fetched(task: Task, reply: str) -> Step:
        return Step(call_text("up__read", path=task.payload), reply)

    return {
        "Raw result": lambda task: [fetched(task, payload(task))],
        "Client's own cut": lambda task: [fetched(task, without_middle(payload(task)))],
        "File and grep": lambda task: [
            fetched(task, payload(task)[:PREVIEW]),
            grep(payload(task), task.ask),
        ],
    }


def without_middle(text: str) -> str:
    if len(text) <= CLIENT_CAP:
        return text
    return f"{text[: CLIENT_CAP // 2]}\n…\n{text[-CLIENT_CAP // 2 :]}"


def grep(text: str, query: str) -> Step:
    """Given the luck to pick the query's rarest word that occurs, and to window long lines."""
    lowered, words = text.lower(), query.lower().split()
    word = min((w for w in words if w in lowered), key=lowered.count, default=query)
    pattern = re.compile(re.escape(word), re.IGNORECASE)
    lines = text.split("\n")
    hits = [n for n, line in enumerate(lines) if pattern.search(line)]
    if any(len(lines[n]) > LONG_LINE for n in hits):
        command = f"grep -ioE '.{{0,{WINDOW}}}{word}.{{0,{WINDOW}}}' result.txt"
        spans = ((lines[n], *m.span()) for n in hits for m in pattern.finditer(lines[n]))
        output = [line[max(0, start - WINDOW) : end + WINDOW] for line, start, end in spans]
    else:
        command = f"grep -inF -C2 '{word}' result.txt"
        near = {m for n in hits for m in range(max(0, n - 2), min(len(lines), n + 3))}
        output = [f"{n + 1}:{lines[n]}" for n in sorted(near)]
    return Step(call_text("shell", command=command), "\n".join(output)[:SHELL_CAP])


@contextlib.contextmanager
def gateway(folder: Path, root: Path) -> Iterator[Agent]:
    """A real gateway process with default settings, in front of a server that reads files."""
    with Scratch(root).serve(f"{upstream()}cwd = {json.dumps(str(folder))}\n") as wire:

        def step(tool: str, **arguments: object) -> tuple[Step, str | None]:
            result = wire.call(tool, **arguments)
            return Step(call_text(tool, **arguments), text_of(result)), handle_of(result)

        # Fetched once and charged to each task: a second fetch would be answered as a repeat.
        fetch = cache(lambda payload: step("up__read", path=payload))

        def agent(task: Task) -> list[Step]:
            first, source = fetch(task.payload)
            if source is None or task.kind == "glance":
                return [first]
            if task.kind == "count":
                return [first, step("ctx_query", source=source, sql=task.ask)[0]]
            return [first, step("ctx_search", source=source, queries=[task.ask])[0]]

        yield agent
