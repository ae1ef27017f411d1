"""Forecasts of made-up transcripts, and prices from the turns that a hook finds in one."""

import json
import time
from datetime import UTC, datetime

import pytest

LOG = "".join(f"2026-03-01 10:00:{n % 60:02} INFO request {n} served\n" for n in range(700))
CODE = "".join(f"def step_{n}():\n    return {'1 + ' * 40}{n}\n\n\n" for n in range(300))
USAGE = {"input_tokens": 10, "cache_read_input_tokens": 50_000, "output_tokens": 100}


def claude_lines(calls, later=30, session="s1"):
    def line(kind, **message):
        when = datetime.fromtimestamp(time.time() + 60 * (kind == "user") - 30, UTC).isoformat()
        record = {"type": kind, "sessionId": session, "timestamp": when, "message": message}
        return json.dumps(record) + "\n"

    for n, (name, arguments, output) in enumerate(calls):
        use = {"type": "tool_use", "id": f"t{n}", "name": name, "input": arguments}
        yield line("assistant", id=f"m{n}", usage=USAGE, content=[{"type": "text", "text": "So."}])
        yield line("assistant", id=f"m{n}", usage=USAGE, content=[use])
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": output}
        yield line("user", content=[result])
    for n in range(later):
        yield line("assistant", id=f"later{n}", usage=USAGE, content=[])


@pytest.fixture
def forecast(scratch, cli):
    def run(**files):
        folder = scratch.home / ".claude/projects/shop"
        folder.mkdir(parents=True, exist_ok=True)
        for name, lines in files.items():
            (folder / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")
        return json.loads(cli("forecast", "--json").stdout)

    return run


def test_totals_reach_and_range(forecast, scratch, cli):
    calls = [
        ("Bash", {"command": "./serve"}, LOG),
        ("mcp__logs__tail", {}, LOG),
        ("Bash", {"command": "CTX_RAW=1 ./serve"}, LOG),
        ("Read", {"file_path": "steps.py"}, CODE),
    ]
    lines = [*claude_lines(calls)]
    found = forecast(whole=[*lines, '{"cut\n', "[]\n"], copy=lines[:4], other=["{}\n"])
    assert [found[key] for key in ("sessions", "model_calls", "results")] == [1, 34, 4]
    assert (found["tool_bytes"], found["reached_bytes"]) == (3 * len(LOG) + len(CODE), 2 * len(LOG))
    assert (found["bill_tokens"], found["damaged_lines"], found["other_files"]) == (
        34 * 5_510,
        2,
        1,
    )
    low, expected, high = found["saving"].values()
    assert low < 0 < expected < high < found["ceiling"]
    assert found["best"]["settings"]["hooks"] == {"reads": "outline"}
    assert [row["server"] for row in found["servers"]] == ["(the client's own)", "logs"]
    assert 'reads = "outline"' in cli("forecast").stdout
    assert not list(scratch.data.rglob("*.db"))


def test_with_nothing_to_reach_the_gateway_is_a_loss(forecast):
    found = forecast(small=claude_lines([("Bash", {"command": "ls"}, "a b c")]))
    assert (found["reached_bytes"], found["best"]["settings"]) == (0, {})
    assert found["saving"]["high"] < 0


def test_a_compaction_ends_what_a_result_costs(forecast):
    lines = [*claude_lines([("Bash", {"command": "./serve"}, LOG)])]
    carried = forecast(one=lines)["ceiling"]
    compacted = forecast(one=[*lines[:4], '{"subtype": "compact_boundary"}\n', *lines[4:]])[
        "ceiling"
    ]
    assert carried / compacted == pytest.approx((1.25 + 2.9) / 1.25)


def codex_text(output):
    usage = {"input_tokens": 9_000, "cached_input_tokens": 8_000, "output_tokens": 10}
    call = {"type": "function_call", "call_id": "c", "name": "tail", "namespace": "mcp__logs"}
    counts = [{"type": "token_count", "info": {"last_token_usage": usage, "n": n}} for n in (1, 2)]
    items = [
        ("session_meta", {"id": "s1"}),
        ("response_item", call | {"arguments": "{}"}),
        ("response_item", {"type": "function_call_output", "call_id": "c", "output": output}),
        *(("event_msg", count) for count in (counts[0], *counts)),
    ]
    return "".join(json.dumps({"type": t, "payload": p}) + "\n" for t, p in items)


def test_codex(scratch, cli):
    file = scratch.root / "rollout"
    file.write_text(codex_text(LOG))
    found = json.loads(cli("forecast", file, "--json").stdout)
    assert (found["model_calls"], found["bill_tokens"], found["reached_bytes"]) == (
        2,
        3_700,
        len(LOG),
    )
    assert ".jsonl" in cli("forecast").stderr


def test_a_hook_gives_the_ledger_the_real_turns(claude, scratch, cli, serving):
    def priced():
        total = json.loads(cli("stats", "--json").stdout)["tools"][0]
        return total["priced_net_tokens"] / total["capped_net_tokens"], total["observed_rows"]

    claude.shell("./serve", LOG[:25_000])
    assert priced() == (pytest.approx(1.25 + 3.3, rel=0.01), 0)
    transcript = scratch.root / "t.jsonl"
    transcript.write_text("".join(claude_lines([("Bash", {}, "digest")], later=6)))
    claude.send("Stop", transcript_path=str(transcript))
    assert priced() == (pytest.approx(1.25 + 0.5, rel=0.01), 1)
