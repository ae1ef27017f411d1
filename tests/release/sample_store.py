"""Writes a small store and policy with this version, for every later version to open.

    python -m tests.release.sample_store

A folder is written once for each store format, and never changed after its release.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from store.backends.migration import FORMAT_VERSION
from tests.support.scratch import Scratch, upstream
from tests.support.wire import handle_of

SAMPLES = Path(__file__).with_name("sample_stores")
RESULTS = [
    json.dumps([{"id": 2**62 + n, "item": "walrus" if n == 77 else "spoon"} for n in range(400)]),
    "\ufeff" + "".join(f"2026-01-05 10:00:{n % 60:02} INFO café {n} 端口\r\n" for n in range(400)),
]
NOTES = "# Tides\n\nThe harbour floods at the equinox.\n"
PROMPT = "Never rename the walrus."
SERVERS = {
    "files": {"command": "npx", "args": ["-y", "files-server"], "env": {"KEY": "${FILES_KEY}"}},
    "tracker": {"type": "http", "url": "https://mcp.example.com/mcp"},
}
DENIED = "mcp__files__delete"


def send_hook(scratch, event, **fields):
    payload = json.dumps({"session_id": "kept", "cwd": str(scratch.project), **fields})
    return scratch.run("hook", "claude-code", event, stdin=payload).stdout


def accounts(scratch):
    return json.loads(scratch.run("stats", "--json").stdout)["tools"]


def _fill_store(scratch):
    """Returns what a later version must find there."""
    with scratch.serve(upstream()) as wire:
        texts = {handle_of(wire.call("up__echo", text=text)): text for text in RESULTS}
        wire.call("ctx_index", content=NOTES, source="notes")
        wire.call("ctx_search", queries=["walrus"])
    send_hook(scratch, "UserPromptSubmit", prompt=PROMPT)
    return {"handles": list(texts), "accounts": accounts(scratch)}


def _write_policy(scratch):
    (scratch.home / ".claude").mkdir()
    rules = {"permissions": {"deny": [DENIED]}}
    (scratch.home / ".claude/settings.json").write_text(json.dumps(rules), "utf-8")
    (scratch.home / ".claude.json").write_text(json.dumps({"mcpServers": SERVERS}), "utf-8")
    scratch.run("init", "--yes", "--no-check").check_returncode()
    return next(scratch.home.rglob("policy.toml"))


def main():
    folder = SAMPLES / f"{FORMAT_VERSION:04}"
    if folder.exists():
        sys.exit(f"{folder} is there already. Delete it only if its format was never released.")
    with tempfile.TemporaryDirectory() as root:
        scratch = Scratch(Path(root))
        expected = _fill_store(scratch)
        files = [next(scratch.data.rglob("store.db")), _write_policy(scratch)]
        assert not list(scratch.data.rglob("store.db-wal"))
        assert not [file for file in files if root.encode() in file.read_bytes()]
        folder.mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, folder / file.name)
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
