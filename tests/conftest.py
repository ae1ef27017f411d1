import contextlib
import os

import pytest
from hypothesis import HealthCheck, settings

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
LEADS_HOME = ("XDG_", "CLAUDE", "CODEX", "COPILOT_", "HERMES_", "KIMI_", "OPENCLAW_", "TIKTOKEN_")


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
def cli(scratch):
    return scratch.run


@pytest.fixture(scope="module")
def module_scratch(tmp_path_factory):
    """For a gateway that the tests of a module share."""
    return Scratch(tmp_path_factory.mktemp("shared"))
