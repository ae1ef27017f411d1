"""Decides how each upstream's tools are listed, and writes their definitions and the index."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from gateway.catalog.compact import compact
from gateway.catalog.entries import Entry
from gateway.catalog.repair import repair
from policies.jsonc import Json
from policies.model import Mode

# With our own 5,000 B, a wholly deferred list stays within 8,000 B.
INDEX_BYTES = 2_950
_INDEX_HEAD = "\nThrough ctx_call:"


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def size(tool: Json) -> int:
    """What a model is shown of a tool: its name, description and input schema, in bytes."""
    shown = {key: tool[key] for key in ("name", "description", "inputSchema") if key in tool}
    return len(dumps(shown).encode(errors="replace"))


def present(entry: Entry, mode: Mode, trim: bool) -> Json:
    """The definition that the agent is shown."""
    try:
        tool = repair(entry.definition)
        if mode != "full":
            tool = compact(tool, trim)
    except RecursionError:
        tool = repair({**entry.definition, "inputSchema": None})
    # A digest could not keep the promise of an output schema.
    if not entry.rule.passthrough:
        tool.pop("outputSchema", None)
    return {**tool, "name": entry.name}


def to_defer(savings: Mapping[str, int], excess: int, index_sizes: Mapping[str, int]) -> set[str]:
    """The largest upstreams whose deferral removes `excess` bytes, their place in the index paid."""
    deferred: set[str] = set()
    saved, indexed = 0, len(_INDEX_HEAD) + 1
    for upstream in sorted(savings, key=lambda name: (-savings[name], name)):
        if saved - (min(indexed, INDEX_BYTES) if deferred else 0) >= excess:
            break
        deferred.add(upstream)
        saved += savings[upstream]
        indexed += index_sizes[upstream]
    return deferred


def index(groups: Mapping[str, Sequence[Entry]]) -> str:
    """The names of deferred tools, a line an upstream. If they do not fit, each gives up its last."""
    if not groups:
        return ""
    shown = min(max(map(len, groups.values())), INDEX_BYTES // (2 * len(groups)))
    while True:
        lines = [index_line(upstream, entries, shown) for upstream, entries in groups.items()]
        text = _INDEX_HEAD + "".join(lines)
        if len(dumps(text).encode(errors="replace")) <= INDEX_BYTES:
            return text
        if not shown:
            return f"{_INDEX_HEAD} {sum(map(len, groups.values()))} tools of {len(groups)} servers"
        shown -= 1 + shown // 50


def index_line(upstream: str, entries: Sequence[Entry], shown: int | None = None) -> str:
    """Such as `git__{add,commit,+10 more}`."""
    names = [entry.name for entry in entries[:shown]]
    if not names:
        return f"\n{upstream}: {len(entries)} tools"
    more = [f"+{len(entries) - len(names)} more"] if len(names) < len(entries) else []
    head, separator, _ = names[0].partition("__")
    prefix = head + separator
    if separator and all(name.startswith(prefix) for name in names):
        return f"\n{prefix}{{{','.join([name.removeprefix(prefix) for name in names] + more)}}}"
    return "\n" + ",".join(names + more)
