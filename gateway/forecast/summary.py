"""A forecast as one JSON document, and that document in words."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

import tomlkit

from gateway.forecast import outcomes
from gateway.forecast.history import History
from gateway.forecast.outcomes import Effect
from gateway.reports import units
from policies.base.json_values import Json
from policies.base.utf8 import clip
from policies.file.model import Policy

_ROWS = 8
_CLIENTS_OWN = "(the client's own)"


def summarise(
    policy: Policy, history: History, own_bytes: Mapping[str, int], skipped: Json
) -> Json:
    """The forecast, as `--json` prints it."""
    now = outcomes.effect_of(policy, history, own_bytes)
    settings, best = outcomes.best_settings(policy, history, own_bytes)
    return {
        "sessions": len(history.sessions),
        "model_calls": history.turns,
        "results": history.results.total(),
        "tool_bytes": history.bytes.total(),
        "bill_tokens": round(history.bill),
        "ceiling": history.bill and history.output_cost * history.token_scale / history.bill,
        **_effect(now),
        "best": {"settings": settings, **_effect(best)},
        "tools": _rows("tool", history, now, lambda tool: tool or "(unknown)"),
        "servers": _rows("server", history, now, _server_of),
        "damaged_lines": history.damaged_lines,
        **skipped,
        "assumptions": _assumptions(policy, max(own_bytes.values()), history.token_scale),
    }


def in_words(forecast: Json) -> Iterator[str]:
    """The forecast's paragraphs and tables."""
    total, best = forecast["tool_bytes"], forecast["best"]
    counts = (("sessions", "session"), ("model_calls", "model call"), ("results", "tool result"))
    yield (
        ", ".join(units.plural(forecast[key], noun) for key, noun in counts)
        + f" of {units.size(total)}."
    )
    yield _table("tool", forecast["tools"], total)
    yield _table("server", forecast["servers"], total)
    if not forecast["bill_tokens"]:
        yield "These transcripts record no usage, so there is no bill to compare with."
        return
    yield f"Tool output made {forecast['ceiling']:.0%} of the bill. No setting can save more."
    yield f"With your policy: {_verdict(forecast, total)}"
    if best["settings"]:
        settings = tomlkit.dumps(best["settings"]).rstrip()
        yield f"With the best settings: {_verdict(best, total)}\n\n{settings}"
    else:
        yield "No other threshold, packing or outline would have done better."
    yield "\n".join(["Assumptions:", *(f"- {each}" for each in forecast["assumptions"])])
    left_out = (
        ("damaged_lines", "damaged line", "skipped"),
        ("other_files", "file", "skipped as no transcript"),
        ("estimated_results", "large result", "estimated, to save time"),
    )
    if notes := [
        f"{units.plural(forecast[k], noun)} {how}" for k, noun, how in left_out if forecast[k]
    ]:
        yield "; ".join(notes) + "."


def _effect(effect: Effect) -> Json:
    return {
        "reached_bytes": effect.reached.total(),
        "shortened_bytes": effect.shortened.total(),
        "saving": effect.saving._asdict(),
    }


def _rows(key: str, history: History, effect: Effect, name_of: Callable[[str], str]) -> list[Json]:
    columns: dict[str, Mapping[str, int]] = {
        "results": history.results,
        "bytes": history.bytes,
        "reached_bytes": effect.reached,
        "definition_bytes": history.definitions,
    }
    rows: dict[str, Counter[str]] = {}
    for column, values in columns.items():
        for tool, value in values.items():
            rows.setdefault(name_of(tool), Counter(dict.fromkeys(columns, 0)))[column] += value
    ranked = sorted(rows, key=lambda name: -rows[name]["bytes"] - rows[name]["definition_bytes"])
    return [{key: name, **rows[name]} for name in ranked]


def _server_of(tool: str) -> str:
    server, is_served, _ = tool.removeprefix("mcp__").partition("__")
    return server if is_served else _CLIENTS_OWN


def _table(key: str, rows: list[Json], total: int) -> str:
    cells = [
        (
            clip(row[key], 50),
            f"{row['results']:,}",
            units.size(row["bytes"]),
            units.share(row["bytes"], total),
            units.size(row["reached_bytes"]),
            units.size(row["definition_bytes"]) if row["definition_bytes"] else "-",
        )
        for row in rows[:_ROWS]
    ]
    table = units.columns(
        [(key, "results", "output", "share", "reached", "definitions"), *cells], range(1, 6)
    )
    if len(rows) > _ROWS:
        table += f"\n… and {len(rows) - _ROWS:,} more, in --json"
    return table


def _verdict(effect: Json, total: int) -> str:
    low, expected, high = (
        f"{abs(share):.1%} {'less' if share > 0 else 'more'}" for share in effect["saving"].values()
    )
    reached = effect["reached_bytes"] / max(total, 1)
    bill = f"a bill between {low} and {high}, most likely {expected}"
    return f"{bill}.\nThat reaches {reached:.1%} of the output."


def _assumptions(policy: Policy, own_bytes: int, scale: float) -> list[str]:
    rates = policy.accounting
    return [
        f"Prices, in input tokens: a cache read {rates.cache_read:g}, a cache write"
        f" {rates.cache_write:g}, output {rates.output:g}. All models count alike.",
        f"The models count {scale:.2f} tokens for each that we estimate."
        + (" That is how their contexts grew." if scale != 1 else ""),
        f"At best a digest is enough. Most likely it takes one more turn and"
        f" {units.size(outcomes.FOLLOW_UP_BYTES)}. At worst all is read after it.",
        f"An outline is followed by one range of {units.size(outcomes.RANGE_BYTES)} at best, most"
        " likely by two, and at worst by the whole file.",
        f"Hooks are installed, and each context carries {units.size(own_bytes)} of the gateway's"
        " definitions and texts. Shorter definitions earn no credit.",
        "Results are as the model saw them, after the client's cuts. The agent does nothing else"
        " differently.",
    ]
