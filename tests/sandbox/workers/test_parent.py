"""A real worker, which does as each request says."""

import inspect
import io
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import anyio
import psutil
import pytest

from policies.base.errors import UserError
from sandbox.workers import parent
from sandbox.workers.messages import Message, Request, receive
from sandbox.workers.parent import LimitExceeded, Worker, WorkerCrashed


class Evaluate(Request):
    code: str
    body: bytes = b""


class Evaluated(Message):
    value: object
    body: bytes = b""


MESSAGES = f"""
from sandbox.workers.messages import Message, Request, Timed, send
{inspect.getsource(Evaluate)}
{inspect.getsource(Evaluated)}
"""
PROGRAM = f"""{MESSAGES}
import os, sys, time
from policies.base.errors import UserError
from sandbox.workers import child

def refuse():
    raise UserError("Ask for something else.")

child._GRACE_SECONDS = 0.5
child.serve(lambda request, announce: Evaluated(eval(request.code), request.body))
"""


@pytest.fixture
def start(monkeypatch):
    # An isolated Python cannot import from tests/, so the program is given as text.
    monkeypatch.setattr(
        parent, "module_command", lambda _, *limits: [sys.executable, "-I", "-c", PROGRAM, *limits]
    )
    with ExitStack() as stack:
        yield lambda **limits: stack.enter_context(closing(Worker("obedient", **limits)))


def value(worker, code, seconds=60):
    return worker.ask(Evaluate(code), seconds).value


def process_of(worker):
    return psutil.Process(value(worker, "os.getpid()"))


def has_ended(process):
    """Without reaping it, which is its parent's business."""
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


async def end_of(process):
    with anyio.fail_after(20):
        while not has_ended(process):  # noqa: ASYNC110
            await anyio.sleep(0.02)


def test_a_worker_inherits_no_variable(start, monkeypatch):
    monkeypatch.setenv("A_SECRET", "x")
    worker = start()
    assert value(worker, "list(os.environ)") == []
    assert "A_SECRET" not in process_of(worker).environ()


def test_what_a_worker_prints_is_not_a_reply(start):
    assert value(start(), "print('noise' * 9999, flush=True) or 7") == 7


def test_a_large_body_comes_back_whole_and_is_allocated_once(start):
    worker, body = start(), bytes(range(256)) * 40_000
    tracemalloc.start()
    try:
        reply = worker.ask(Evaluate("0", body), 60)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert reply.body == body
    assert peak < 1.2 * len(body)


def test_threads_get_their_own_replies(start):
    worker = start()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: value(worker, str(n)), range(40))) == list(range(40))


def test_a_refusal_leaves_the_worker_usable(start):
    worker = start()
    with pytest.raises(UserError, match="something else"):
        value(worker, "refuse()")
    assert (worker.is_usable(), value(worker, "1")) == (True, 1)


@pytest.mark.parametrize(
    ("code", "seconds", "kind", "fact"),
    [
        ("time.sleep(60)", 0.1, LimitExceeded, r"0\.1 s"),
        ("1 / 0", 60, WorkerCrashed, "ZeroDivisionError"),
        ("os._exit(1)", 60, WorkerCrashed, None),
        pytest.param(
            "len(bytes(300_000_000))",
            60,
            LimitExceeded,
            r"0\.2 GB",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it"),
        ),
    ],
)
def test_a_failure_is_named_and_ends_the_process(start, code, seconds, kind, fact):
    worker = start(memory=200_000_000)
    process = process_of(worker)
    with pytest.raises(kind, match=fact):
        value(worker, code, seconds)
    assert (worker.is_usable(), process.is_running()) == (False, False)


def test_a_step_sets_a_new_deadline_and_is_named_in_the_failure(start):
    with pytest.raises(LimitExceeded, match=r"0\.1 s") as failure:
        value(start(), "announce(Evaluated('halfway'), 0.1) or time.sleep(60)", seconds=600)
    assert failure.value.step.value == "halfway"


def test_any_text_crosses_the_pipe_unchanged(start):
    text = "é\0\ud83d\ude00\udc80"
    assert value(start(), ascii(text)) == text


@pytest.mark.parametrize("head", [b'{"Popen": ["true"]}', b'{"Evaluate": []}', b"{}", b"[1]", b"{"])
def test_nothing_but_a_known_message_is_read(head):
    with pytest.raises(ValueError):  # noqa: PT011
        receive(io.BytesIO(len(head).to_bytes(4) + head))


async def test_cancelling_kills_the_process(start):
    worker = start()
    process = process_of(worker)
    with anyio.move_on_after(0.1):
        await anyio.to_thread.run_sync(value, worker, "time.sleep(60)")
    assert not worker.is_usable()
    await end_of(process)


async def test_an_idle_worker_ends_by_itself(start):
    worker = start(idle_seconds=0.3)
    await end_of(process_of(worker))
    assert not worker.is_usable()


@pytest.mark.parametrize("work", ["0", "time.sleep(60)"])
async def test_an_orphan_ends_by_itself_and_its_parent_needed_no_anyio(work):
    script = f"""{MESSAGES}
import os, sys
from sandbox.workers import parent
parent.module_command = lambda _, *limits: [sys.executable, "-I", "-c", {PROGRAM!r}, *limits]
worker = parent.Worker("obedient")
pid = worker.ask(Evaluate("os.getpid()"), 60).value
print(pid, "anyio" in sys.modules, flush=True)
send(Timed(Evaluate({work!r}), 0), worker._process.stdin)
os._exit(0)
"""
    ran = await anyio.run_process([sys.executable, "-c", script], stderr=subprocess.STDOUT)
    pid, has_anyio = ran.stdout.split()
    assert has_anyio == b"False"
    with suppress(psutil.NoSuchProcess):
        await end_of(psutil.Process(int(pid)))
