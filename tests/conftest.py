import contextlib
import os
import time

import pytest
from hypothesis import HealthCheck, settings

from gateway.reports.report import Report
from policies.file.model import Policy
from sandbox.workers.reader_client import ReaderClient
from store.api import open_store
from store.ledger.charges import Charge
from tests.support import installs  # noqa: F401  It notes the environment before tests change it.
from tests.support.scratch import Scratch

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# Variables that would lead a test out of its scratch home.
LEADS_HOME = (
    *("XDG_", "CLAUDE", "CODEX", "COPILOT_", "HERMES_"),
    *("KIMI_", "OPENCLAW_", "PI_", "QWEN_", "TIKTOKEN_"),
)


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """No test sees the real home: each runs in a project, home and data folder of its own."""
    scratch = Scratch(tmp_path_factory.mktemp("scratch"))
    for name in list(os.environ):
        if name.startswith(LEADS_HOME) or name.endswith("APPDATA"):
            monkeypatch.delenv(name)
    for name, value in scratch.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(scratch.project)
    return scratch


@pytest.fixture
def serve(scratch):
    """Starts real gateway processes on a policy's text, and ends them after the test."""
    with contextlib.ExitStack() as running:
        yield lambda *arguments, **options: running.enter_context(
            scratch.serve(*arguments, **options)
        )


@pytest.fixture
def policy(scratch):
    def write(text):
        scratch.places.user_policy.parent.mkdir(parents=True, exist_ok=True)
        scratch.places.user_policy.write_text(text, encoding="utf-8")

    return write


@pytest.fixture
def cli(scratch):
    return scratch.run


@pytest.fixture(scope="module")
def module_scratch(tmp_path_factory):
    """For a gateway that the tests of a module share."""
    return Scratch(tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import PG_CTL, Postgres

    if not PG_CTL:
        pytest.skip("PostgreSQL's server is not installed")
    with Postgres() as server:
        yield server


def pytest_generate_tests(metafunc):
    """The tests of the store's API and of reports run on both back ends."""
    is_shared = metafunc.definition.nodeid.startswith(
        ("tests/store/", "tests/sandbox/reader/search/", "tests/gateway/reports/")
    )
    is_shared &= not metafunc.definition.get_closest_marker("sqlite")
    if is_shared and "store_url" in metafunc.fixturenames:
        metafunc.parametrize("store_url", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def store_url(request, scratch):
    """None for SQLite. Otherwise the user's policy names it too, for the commands."""
    if getattr(request, "param", None) == "postgres":
        scratch.use_store(request.getfixturevalue("postgres").new_url())
    return scratch.store_url


@pytest.fixture
def store(scratch, store_url):
    with open_store(scratch.places, url=store_url) as store:
        yield store


@pytest.fixture
def reader(store):
    with contextlib.closing(ReaderClient(store)) as reader:
        yield reader


@pytest.fixture
def add(store):
    """Writes one call to the ledger, its upstream taken from its name."""

    def add(tool, raw=0, delivered=0, *, at=None, session="s", client="claude-code", **fields):
        fields.setdefault("upstream", tool.rpartition("__")[0])
        charge = Charge(session, client, tool, raw_bytes=raw, delivered_bytes=delivered, **fields)
        store.ledger.record_now(charge, at)

    return add


@pytest.fixture
def report(store):
    return lambda since=0, **policy: Report(store, Policy(**policy), since)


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
