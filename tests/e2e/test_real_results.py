"""The reference filesystem and git servers behind one gateway."""

import argparse
import inspect
import json
import subprocess

import pytest

from tests.support.installs import npm_install, pip_install
from tests.support.scratch import upstream
from tests.support.wire import handle_of, text_of

pytestmark = pytest.mark.third_party

FILES = {
    "module.py": inspect.getsource(argparse),
    "one-line.json": json.dumps([{"id": 2**63 + n, "price": "1.10"} for n in range(900)]),
    "windows.csv": "name;städte\r\n" + "".join(f"名前{n};Köln 😀\r\n" for n in range(2000)),
}


def test_files_and_history_come_through_and_read_back_exactly(serve, scratch):
    files = (
        npm_install("@modelcontextprotocol/server-filesystem@2026.8.31") / "mcp-server-filesystem"
    )
    git = pip_install("mcp-server-git==2026.10.19") / "mcp-server-git"
    for name, text in FILES.items():
        (scratch.project / name).write_bytes(text.encode())
    for arguments in (
        "init -q",
        "add .",
        "-c user.name=A -c user.email=a@example.com commit -qm add",
    ):
        subprocess.run(["git", *arguments.split()], check=True, env=scratch.env)

    wire = serve(upstream("files", [files, scratch.project]) + upstream("git", [git]))
    while not {"files__read_text_file", "git__git_show"} <= (tools := wire.tools()).keys():
        wire.wait_for("notifications/tools/list_changed")
    assert "outputSchema" not in tools["files__read_text_file"]

    for name, text in FILES.items():
        result = wire.call("files__read_text_file", path=str(scratch.project / name))
        assert len(json.dumps(result, ensure_ascii=False).encode()) < 11_000
        assert wire.read_whole(handle_of(result)) == text

    shown = wire.call("git__git_show", repo_path=str(scratch.project), revision="HEAD")
    assert handle_of(shown), text_of(shown)
    found = wire.text("ctx_search", source=handle_of(shown), queries=['"class HelpFormatter"'])
    assert "+class HelpFormatter(object):" in found
