import os
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from gateway.clients.table import settings_paths
from policies import model
from policies.permissions import load_rules
from policies.places import Places
from sandbox import confinement
from sandbox.confinement import bubblewrap, landlock, seatbelt
from sandbox.scripts import Sandbox, Script

RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))


class Ran(NamedTuple):
    stdout: str
    stderr: str
    code: int
    interruption: str | None


@pytest.fixture(params=[bubblewrap, landlock, seatbelt], ids=lambda mechanism: mechanism.NAME)
def mechanism(request, monkeypatch):
    if not request.param.available():
        pytest.skip(f"{request.param.NAME} does not work on this machine")
    monkeypatch.setattr(confinement, "MECHANISMS", (request.param,))
    return request.param


@pytest.fixture
def places(scratch):
    return Places(None, scratch.project)


@pytest.fixture
def start(places, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    runs = []

    def start(code, language="shell", *, seconds=240, given=None, deny=(), **settings):
        policy = model.Policy(
            sandbox=model.Sandbox(**settings), permissions=model.Permissions(deny=deny)
        )
        rules = load_rules(policy, places)
        sandbox = Sandbox(policy, places, rules, settings_paths(places.project))
        runs.append(sandbox.start(Script(language, code, places.project, seconds, given)))
        return runs[-1]

    yield start
    for run in runs:
        run.process.close()


@pytest.fixture
def run(start):
    def run(*arguments, **options):
        started = start(*arguments, **options)
        with closing(started.process) as process:
            process.ended.wait()
            streams = (started.text(spool.read()) for spool in (process.stdout, process.stderr))
            return Ran(*streams, process.exit_code, process.interruption)

    return run


@pytest.fixture
def eventually():
    def eventually(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.02)

    return eventually


@pytest.fixture
def sleepers():
    """A command that starts three sleepers, one of them detached; and a count of the living."""
    import psutil

    length = f"600.{int.from_bytes(os.urandom(4))}"
    detach = f"import os; os.fork() or (os.setsid(), os.execlp('sleep', 'sleep', '{length}'))"

    def living():
        commands = (process.info["cmdline"] for process in psutil.process_iter(["cmdline"]))
        return sum(command == ["sleep", length] for command in commands)

    return f'python3 -c "{detach}"; sleep {length} & echo started; sleep {length}', living
