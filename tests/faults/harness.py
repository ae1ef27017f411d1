"""What the fault tests share: texts that tell calls apart, and the product under a launcher."""

import hashlib
import json
import os
import random
import sqlite3
import subprocess
from contextlib import closing

from tests.support.scratch import PROGRAM
from tests.support.wire import DEADLINE, Wire


def scaled(count):
    """STRESS_SCALE=0.1 makes each long run a tenth as long."""
    return max(1, round(count * float(os.environ.get("STRESS_SCALE", "1"))))


def mark_of(seed):
    """A word that only the text of this seed holds."""
    return "m" + hashlib.sha256(str(seed).encode()).hexdigest()[:12]


def rows(seed, count=200):
    """JSON of about 80 bytes a row, which compresses no better than real results do."""
    chance = random.Random(seed)
    items = [{"n": n, "note": f"é {chance.randbytes(27).hex()}"} for n in range(count)]
    items[count // 2]["note"] = mark_of(seed)
    return json.dumps(items, ensure_ascii=False)


def serve_under(launcher, scratch, policy):
    scratch.policy.write_text(policy, encoding="utf-8")
    command = [*launcher, PROGRAM, "serve", "--policy", str(scratch.policy)]
    return Wire(command, env=scratch.env, cwd=scratch.project).initialize()


def run_under(launcher, scratch, *arguments, stdin=""):
    return subprocess.run(
        [*launcher, PROGRAM, *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=scratch.env,
        cwd=scratch.project,
        timeout=DEADLINE,
    )


def after_shell(scratch, output, session="one"):
    """What Claude Code sends its hook after a shell command."""
    call = {"tool_name": "Bash", "tool_input": {"command": "make report"}}
    where = {"session_id": session, "cwd": str(scratch.project)}
    return json.dumps({**where, **call, "tool_response": {"stdout": output, "stderr": ""}})


def assert_sound(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        db.execute("INSERT INTO directory (directory) VALUES ('integrity-check')")
