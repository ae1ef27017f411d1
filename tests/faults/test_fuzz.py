"""Fuzzing for a bounded time, and the inputs with which it once found something."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.faults.harness import scaled
from tests.faults.targets import TARGETS

FINDINGS = [
    ("search", "a\n<!DOCTYPE html>" + "\x0e" * 200),
    ("rules", "Read(//etc\0/a)\na"),
]


@pytest.mark.parametrize(("name", "text"), FINDINGS, ids=lambda value: ascii(value[:20]))
def test_what_fuzzing_found(name, text):
    TARGETS[name].check(text)


@pytest.mark.stress
@pytest.mark.skipif(not find_spec("atheris"), reason="`make stress` installs atheris")
@pytest.mark.parametrize("name", TARGETS)
def test_fuzzing_finds_nothing(tmp_path, name):
    limits = f"-max_total_time={scaled(60)}", "-max_len=2000", "-timeout=20"
    done = subprocess.run(
        [sys.executable, "-m", "tests.faults.fuzz", name, tmp_path, *limits],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    findings = [path.read_text("latin-1") for path in (tmp_path / "findings").iterdir()]
    assert not findings, "\n".join(findings)
    assert done.returncode == 0, done.stderr[-2000:]
    print(f"\n{name}:", re.search(r"Done \d+ runs", done.stderr)[0])
