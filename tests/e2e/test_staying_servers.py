"""Large results of a server that stays in a real client, where a hook replaces them."""

import json
import re
import sys

import pytest

from tests.e2e.test_client_hooks import AWAIT_GATEWAY, HANDLE, installed
from tests.support.real_clients import CHECKOUT, REAL_CLIENTS
from tests.support.scripted_model import Mcp

pytestmark = pytest.mark.clients

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def orders(count):
    rows = [{"id": n, "note": f"Order {n} " + f"word{n} " * 20} for n in range(count)]
    return json.dumps({"orders": rows, "next_cursor": "after-the-last"})


def count_them(request):
    handle = re.findall(HANDLE, request.results[-1])[0]
    return Mcp("ctx_query", {"source": handle, "sql": "SELECT count(*) FROM t"})


def with_server(name, folder):
    client = installed(REAL_CLIENTS[name], folder)
    server = [sys.executable, str(CHECKOUT / "tests/support/scripted_upstream.py")]
    client.env["UNUSED"] = "1"
    client.add_server("shop", server, "UNUSED")
    if name == "claude":
        client.merge(".claude/settings.json", {"permissions": {"allow": ["mcp__shop"]}})
    return client


def reply(*blocks):
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    return Mcp("reply", {"result": {"content": content}}, server="shop")


@pytest.mark.parametrize("name", ["claude", "codex-direct", "gemini", "opencode"])
def test_a_large_result_of_a_server_that_stays_is_stored_whole(name, tmp_path):
    counts = (3, 150, 350, 2000)
    with with_server(name, tmp_path) as client:
        script = [AWAIT_GATEWAY]
        for count in counts:
            (file := client.project / f"{count}.json").write_text(orders(count), "utf-8")
            script.append(Mcp("read", {"path": str(file)}, server="shop"))
            script += [count_them] if count > 3 else []
        _, small, *results = client.run("go", script).results
    assert "Stored as source" not in small
    for count, digest, answer in zip(counts[1:], results[::2], results[1::2], strict=True):
        assert "after-the-last" in digest
        assert len(digest.encode()) < 5000
        assert re.search(rf"(\n|\\n){count}\b", answer)


def test_claude_code_keeps_an_image_and_saves_several_blocks_as_text(tmp_path):
    image = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
    with with_server("claude", tmp_path) as client:
        script = [AWAIT_GATEWAY, reply(orders(150), image), reply("Found:", orders(2000))]
        run = client.run("go", [*script, count_them])
    _, beside_image, _, answer = run.results
    assert "Stored as source" in beside_image
    assert '"type": "image"' in json.dumps(run.turns[-1].body)
    assert "\n2000" in answer
