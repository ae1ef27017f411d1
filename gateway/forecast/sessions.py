"""Finds the transcripts to read, one for each conversation, and reads their lines."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from gateway.clients.model import Client, locate
from gateway.clients.registry import profiles
from gateway.clients.transcripts import Layout
from policies.base.errors import UserError

LONGEST_LINE = 50_000_000
# A transcript says whose it is within this many lines.
_OPENING_LINES = 500


class Transcript(NamedTuple):
    path: Path
    size: int
    client: Client
    layout: Layout
    session: str


class Found(NamedTuple):
    transcripts: list[Transcript]
    other_files: int
    """Unreadable, or no transcript of a known client."""


def find(paths: Sequence[Path], project: Path) -> Found:
    """The transcripts under `paths`, or in the clients' own folders. Of copies, the longest."""
    layouts = [(client, client.transcripts) for client in profiles() if client.transcripts]
    paths = paths or [locate(name, project) for _, layout in layouts for name in layout.folders]
    files = {
        file.resolve()
        for path in paths
        for file in (path, *path.rglob("*.jsonl"))
        if file.is_file()
    }
    longest: dict[object, Transcript] = {}
    others = 0
    for file in sorted(files):
        try:
            client, layout, (session, agent) = next(_identities(file, layouts))
        except (OSError, StopIteration):
            others += 1
            continue
        session = session if any(map(str.isdigit, session)) else f"{session} {_opening(file)}"
        this = Transcript(file, file.stat().st_size, client, layout, session)
        key = client.id, session, agent
        longest[key] = max(longest.get(key, this), this, key=lambda each: each.size)
    if not longest:
        places = ", ".join(map(str, paths))
        raise UserError(
            f"There is no transcript of {' or '.join(client.title for client, _ in layouts)} "
            f"in {places}. Give the folder or the .jsonl files that have them."
        )
    return Found(list(longest.values()), others)


def records(file: Path, advance: Callable[[int], None] = lambda _: None) -> Iterator[Any]:
    """Each line's JSON, or None for a damaged one."""
    with file.open("rb") as lines:
        while line := lines.readline(LONGEST_LINE):
            advance(len(line))
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):
                if line.strip():
                    yield None


def _identities(
    file: Path, layouts: Sequence[tuple[Client, Layout]]
) -> Iterator[tuple[Client, Layout, tuple[str, str]]]:
    for record in islice(records(file), _OPENING_LINES):
        for client, layout in layouts:
            if identity := layout.identify(record):
                yield client, layout, identity


def _opening(file: Path) -> object:
    """Tells apart conversations whose id is missing or redacted."""
    times = (
        r.get("timestamp") for r in islice(records(file), _OPENING_LINES) if isinstance(r, dict)
    )
    return next(filter(None, times), file)
