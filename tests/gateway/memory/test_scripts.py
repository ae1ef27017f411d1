"""Commands that run through a real gateway, whose replies then reach the hook."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.wire import text_of

CHECK = """grep -q fixed cart.py && echo 1 passed && exit
echo FAILED test_cart.py::test_round
exit 1
"""


@pytest.fixture
def gateway(serve, scratch):
    (scratch.project / "shop").mkdir()
    (scratch.project / "shop/test").write_text(CHECK, encoding="utf-8")
    (scratch.project / "shop/cart.py").write_text("broken", encoding="utf-8")
    return serve()


def tell(session, tool, arguments, result, reword=str):
    """Send a session's hook the end of a call."""
    call = {"tool_name": f"mcp__ctx-gateway__{tool}", "tool_input": arguments}
    text = reword(text_of(result))
    if result.get("isError"):
        session.send("PostToolUseFailure", **call, error=text)
    else:
        session.send("PostToolUse", **call, tool_response=[{"type": "text", "text": text}])


@pytest.fixture(params=[str, lambda _: "Quite other words."], ids=["as sent", "reworded"])
def run(claude, gateway, request):
    def run(tool, **arguments):
        tell(claude, tool, arguments, gateway.call(tool, **arguments), request.param)

    return run


def test_a_shell_script_fails_and_fixes_like_a_native_command(claude, run):
    run("ctx_execute", language="shell", code="cd shop && sh test")
    assert claude.notes("error") == ["`cd shop && sh test`: FAILED test_cart.py::test_round"]
    run("ctx_execute", language="bash", code="echo fixed > cart.py; sh test", cwd="shop")
    assert (claude.notes("error"), claude.notes("file-change")) == ([], ["shop/cart.py"])


def test_each_command_of_a_batch_has_its_own_outcome(claude, run):
    commands = [{"label": "a  check " * 9, "command": "sh test"}, "touch new.py"]
    run("ctx_batch_execute", commands=commands, cwd="shop")
    assert claude.notes("error") == ["`sh test`: FAILED test_cart.py::test_round"]
    assert claude.notes("file-change") == ["shop/new.py"]
    commands = ["echo fixed > cart.py", "seq 9000; echo FAILED long ago", "sh test"]
    run("ctx_batch_execute", commands=json.dumps(commands), cwd="shop", queries=["FAILED"])
    assert claude.notes("error") == ["`seq 9000; echo FAILED long ago`: FAILED long ago"]


def test_other_languages_and_refused_calls_are_no_commands(claude, run):
    run("ctx_execute", language="python", code="assert 1 > 2")
    run("ctx_execute", language="shell", code="touch a.py; sh test", cwd="nowhere")
    assert (claude.notes("error"), claude.notes("file-change")) == ([], [])


def test_sessions_that_run_the_same_code_each_get_their_own_outcome(
    claude, other_claude, gateway, scratch
):
    arguments = {"language": "shell", "code": "sh test", "cwd": "shop"}
    failed = gateway.call("ctx_execute", **arguments)
    (scratch.project / "shop/cart.py").write_text("fixed", encoding="utf-8")
    passed = gateway.call("ctx_execute", **arguments)
    tell(claude, "ctx_execute", arguments, failed)
    tell(other_claude, "ctx_execute", arguments, passed)
    assert (len(claude.notes("error")), other_claude.notes("error")) == (1, [])
    assert scratch.sql("SELECT * FROM command_records") == []


def test_a_record_is_masked_and_leaves_out_most_of_the_output(gateway, scratch):
    token = "ghp_" + "a1B2" * 9
    gateway.call("ctx_execute", language="shell", code=f"seq 1000 9000; echo error: {token}")
    [(record,)] = scratch.sql("SELECT commands FROM command_records")
    assert token not in record
    assert len(record) < 300


def test_without_capture_no_record_is_left(serve, scratch):
    serve("hooks.capture = false").call("ctx_batch_execute", commands=["echo one"])
    assert scratch.sql("SELECT * FROM command_records") == []


def test_a_reply_does_not_wait_for_a_locked_store(gateway, scratch, eventually):
    gateway.call("ctx_batch_execute", commands=["echo one"])
    with closing(sqlite3.connect(scratch.database)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert gateway.text("ctx_execute", language="shell", code="echo two") == "two\n"
    # Had the reply waited until the write gave up, there would be no second record.
    eventually(lambda: len(scratch.sql("SELECT * FROM command_records")) == 2)
