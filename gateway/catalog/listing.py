"""Writes the definitions of listed tools, and the index of deferred ones."""

from collections.abc import Collection, Mapping, Sequence

from gateway.catalog import schemas
from gateway.catalog.compact import compact
from gateway.catalog.entries import UpstreamTool
from gateway.catalog.measure import size
from gateway.catalog.repair import repair
from policies.base.json_values import Json, compact_json
from policies.file.model import Mode

# With our own 5,000 B, a wholly deferred list stays within 8,000 B.
MAX_INDEX_BYTES = 2_950
# The share of its size that a wordy definition is brought down to, if plain prose allows.
COMPACT_SHARE = 0.6
_INDEX_HEAD = "\nThrough ctx_call:"


def present(entry: UpstreamTool, mode: Mode, trim: bool) -> Json:
    """The definition that the agent is shown."""
    try:
        tool = repair(entry.definition, keep_unions=mode == "full")
        if mode != "full":
            tool = compact(tool, int(size(tool) * COMPACT_SHARE) if trim else None)
    except RecursionError:
        tool = repair({**entry.definition, "inputSchema": None})
    # A digest could not keep the promise of an output schema.
    if not entry.rule.passthrough:
        tool.pop("outputSchema", None)
    return {**tool, "name": entry.name}


def index_bytes(line_sizes: Collection[int]) -> int:
    """The size of an index whose uncut lines have these sizes."""
    if not line_sizes:
        return 0
    return min(len(compact_json(_INDEX_HEAD)) + sum(line_sizes), MAX_INDEX_BYTES)


def rough_size(entry: UpstreamTool) -> int:
    """How large a tool is, less its unused definitions: far quicker than compacting it."""
    schema = schemas.without_unused(schemas.named(entry.definition, "inputSchema"))
    try:
        return size({**entry.definition, "inputSchema": schema})
    except RecursionError:
        return 0


def index(groups: Mapping[str, Sequence[UpstreamTool]]) -> str:
    """The names of deferred tools, a line an upstream; the longest lines are cut to fit."""
    if not groups:
        return ""
    shown = min(max(map(len, groups.values())), MAX_INDEX_BYTES // (2 * len(groups)))
    while True:
        lines = [index_line(upstream, entries, shown) for upstream, entries in groups.items()]
        text = _INDEX_HEAD + "".join(lines)
        if len(compact_json(text).encode(errors="replace")) <= MAX_INDEX_BYTES:
            return text
        if not shown:
            return f"{_INDEX_HEAD} {sum(map(len, groups.values()))} tools of {len(groups)} servers"
        shown -= 1 + shown // 50


def index_line(upstream: str, entries: Sequence[UpstreamTool], shown: int | None = None) -> str:
    """An upstream's line in the index, such as `git__{add,commit,+10 more}`."""
    names = [entry.name for entry in entries[:shown]]
    if not names:
        return f"\n{upstream}: {len(entries)} tools"
    more = [f"+{len(entries) - len(names)} more"] if len(names) < len(entries) else []
    head, separator, _ = names[0].partition("__")
    prefix = head + separator
    if separator and all(name.startswith(prefix) for name in names):
        return f"\n{prefix}{{{','.join([name.removeprefix(prefix) for name in names] + more)}}}"
    return "\n" + ",".join(names + more)
