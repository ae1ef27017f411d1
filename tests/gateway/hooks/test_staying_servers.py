"""Results of servers that stay in the client."""

import json

import pytest

ROWS = json.dumps([{"id": n, "title": f"word{n} " * 30} for n in range(200)])
IMAGE = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
BLOCKS = [{"type": "text", "text": ROWS}, IMAGE]


def saved_notice(path):
    return (
        "Error: result (306,000 characters across 1 line) exceeds maximum allowed tokens. "
        f"Output has been saved to {path}.\nFormat: JSON\n"
    )


def test_a_large_result_is_digested_and_keeps_its_image(claude, serving):
    digest, image = claude.use("mcp__shop__list", BLOCKS)["updatedToolOutput"]
    assert "200 items" in digest["text"]
    assert image == IMAGE


def test_nothing_is_replaced_without_a_gateway(claude):
    assert "updatedToolOutput" not in claude.use("mcp__shop__list", BLOCKS)


@pytest.mark.parametrize(
    "tool", ["mcp__ctx-gateway__read", "mcp__team__ctx_read", "mcp__team__shop__list"]
)
def test_what_a_gateway_has_let_through_is_left_alone(claude, serving, tool):
    assert "updatedToolOutput" not in claude.use(tool, BLOCKS)


def test_tool_rules_apply(claude, serving, policy):
    policy('[tools."shop__list"]\npassthrough = true\n[tools."shop__get"]\nthreshold = 500')
    assert "updatedToolOutput" not in claude.use("mcp__shop__list", BLOCKS)
    assert "updatedToolOutput" in claude.use("mcp__shop__get", ROWS[:3000])
    assert "updatedToolOutput" not in claude.use("mcp__shop__find", ROWS[:3000])


def test_only_a_file_that_the_client_saved_is_read(claude, serving, tmp_path):
    (folder := tmp_path / "session" / "tool-results").mkdir(parents=True)
    answers = []
    for file in (folder / "mcp-shop-list.txt", tmp_path / "private.txt"):
        file.write_text(ROWS, "utf-8")
        call = {"tool_name": "mcp__shop__list", "tool_response": saved_notice(file)}
        answers.append(
            claude.send("PostToolUse", transcript_path=str(tmp_path / "session.jsonl"), **call)
        )
    assert "200 items" in answers[0]["updatedToolOutput"][0]["text"]
    assert "updatedToolOutput" not in answers[1]
