import io
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from gateway.cli.app import app
from gateway.clients.event import HookOutput
from gateway.editing.changes import Changes
from gateway.hooks.main import main
from policies.file.load import load_policy
from store.api import open_store


@pytest.fixture
def hook(monkeypatch, capsys):
    """Runs the hook command in this process."""

    def run(client, event, payload, *options):
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"))
        status = main([client, event, *options])
        return HookOutput(*capsys.readouterr(), status)

    return run


class Claude:
    """One session of Claude Code, as its hooks see it."""

    def __init__(self, hook, scratch, session):
        self.hook, self.scratch, self.session = hook, scratch, session

    def send(self, event, **fields):
        payload = {"session_id": self.session, "cwd": str(self.scratch.project), **fields}
        answer = self.hook("claude-code", event, payload)
        assert (answer.stderr, answer.status) == ("", 0)
        return json.loads(answer.stdout)["hookSpecificOutput"] if answer.stdout else {}

    def start(self, source="startup"):
        return self.send("SessionStart", source=source).get("additionalContext", "")

    def guide(self):
        return self.start("compact")

    def say(self, prompt):
        return self.send("UserPromptSubmit", prompt=prompt)

    def use(self, tool, response=None, **arguments):
        return self.send(
            "PostToolUse", tool_name=tool, tool_input=arguments, tool_response=response
        )

    def shell(self, command, output="", **more):
        response = {"stdout": output, "stderr": "", "interrupted": False, **more}
        return self.use("Bash", response, command=command)

    def fail(self, command, output):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return self.send("PostToolUseFailure", **call, error=f"Exit code 1\n{output}")

    def notes(self, kind):
        with open_store(self.scratch.places) as store:
            notes = store.sessions.get(self.session).notes(kind)
        return [note.text for note in notes if not note.settled]


@pytest.fixture
def claude(hook, scratch):
    session = Claude(hook, scratch, "first")
    session.start()
    return session


@pytest.fixture
def other_claude(hook, scratch):
    return Claude(hook, scratch, "second")


@pytest.fixture
def serving(scratch):
    """Holds the lock by which a running gateway is known."""
    with open_store(scratch.places).sessions.serving("gateway"):
        yield


@pytest.fixture
def big_output():
    return "".join(f"step {n:05} copied another small file to its place\n" for n in range(6500))


class User:
    """Someone with a scratch home and project, who runs commands without a process for each."""

    def __init__(self, scratch):
        self.home, self.project, self.places = scratch.home, scratch.project, scratch.places

    def run(self, *arguments, status=0, answer=None, start_servers=False):
        if arguments[0] == "init" and not start_servers:
            arguments += ("--no-check",)
        result = CliRunner().invoke(app, list(map(str, arguments)), answer, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    def changes_nothing(self, *arguments):
        """Whether a command finds all in order: it writes no file, not even a backup."""
        before = self.files(), set(self.places.data.rglob("*"))
        self.run(*arguments)
        return before == (self.files(), set(self.places.data.rglob("*")))

    def remark(self, server, *arguments):
        """Runs `init`, and returns its line about a server, without the name."""
        report = self.run("init", *(arguments or ["--yes"]))
        return re.search(rf"(?m)^  {server} (.*)", report)[1]

    def path(self, name):
        return self.project / Path(name).expanduser()

    def write(self, name, content):
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        path.write_bytes(text.encode())
        return path

    def text(self, name):
        return self.path(name).read_text(encoding="utf-8")

    def data(self, name):
        return Changes(self.places).file(self.path(name)).get()

    def files(self):
        found = (path for root in (self.home, self.project) for path in root.rglob("*"))
        return {path: path.is_file() and path.read_bytes() for path in found}

    def policy(self, **environ):
        return load_policy(self.places, environ)


@pytest.fixture
def user(scratch, monkeypatch):
    folders = os.environ["PATH"].split(os.pathsep)
    without_us = [folder for folder in folders if not shutil.which("ctx-gateway", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(without_us))
    return User(scratch)
