"""Runs every language for real. Under the marker `languages`, a missing runtime is a failure."""

import os
import shutil

import pytest

from policies.base.errors import UserError
from sandbox.scripts import runtimes
from sandbox.scripts.runner import ScriptInput

TEXT = "é 'one' \"two\" $three\n\n"
SLOW = ("csharp", "elixir", "go")

# A snippet that prints its input and then its path, and a whole program that fails with 3.
PROGRAMS = {
    "javascript": (
        'await 0; require("fs").writeSync(1, FILE_CONTENT + FILE_CONTENT_PATH)',
        'import { exit } from "node:process"; await 0; exit(require("path") && 3)',
    ),
    "typescript": (
        "const text: string = await FILE_CONTENT; process.stdout.write(text + FILE_CONTENT_PATH)",
        'import { exit } from "node:process"; interface A { n: number }; exit(({ n: 3 } as A).n)',
    ),
    "python": (
        "print(FILE_CONTENT + FILE_CONTENT_PATH, end='')",
        "from __future__ import annotations\nif __name__ == '__main__': raise SystemExit(3)",
    ),
    "shell": ('printf %s "$FILE_CONTENT$FILE_CONTENT_PATH"', "#!/bin/bash\nexit 3"),
    "ruby": ("print FILE_CONTENT, FILE_CONTENT_PATH", "exit 3"),
    "go": (
        'import "strings"\nfmt.Print(strings.Repeat(FILE_CONTENT, 1) + FILE_CONTENT_PATH)',
        'package main\nimport "os"\nfunc main() { os.Exit(3) }',
    ),
    "rust": ('print!("{file_content}{file_content_path}");', "fn main() { std::process::exit(3) }"),
    "php": ("echo $FILE_CONTENT, $FILE_CONTENT_PATH;", "<?php declare(strict_types=1); exit(3);"),
    "perl": ("use strict; print $FILE_CONTENT, $FILE_CONTENT_PATH;", "exit 3;"),
    "r": ('cat(FILE_CONTENT, FILE_CONTENT_PATH, sep = "")', "quit(status = 3)"),
    "elixir": ("IO.write(file_content <> file_content_path)", "System.halt(3)"),
    "csharp": (
        "using System.Text;\nConsole.Write(FILE_CONTENT + FILE_CONTENT_PATH);",
        "class Program { static int Main() => 3; }",
    ),
}


def check(run, language, places):
    snippet, program = PROGRAMS[language]
    path = places.project / "it's a file.txt"
    assert run(snippet, language, given=ScriptInput(TEXT, path)) == (f"{TEXT}{path}", "", 0, None)
    assert run(program, language) == ("", "", 3, None)


@pytest.mark.parametrize("language", [name for name in runtimes.LANGUAGES if name not in SLOW])
def test_installed_language(run, language, places):
    if not runtimes.find_runtime(language, places.project):
        pytest.skip(f"needs {runtimes.LANGUAGES[language].install}")
    check(run, language, places)


@pytest.mark.languages
@pytest.mark.parametrize("language", runtimes.LANGUAGES)
def test_every_language_under_every_mechanism(run, language, places, mechanism):
    check(run, language, places)


@pytest.mark.parametrize(
    ("language", "runtime"),
    [
        pytest.param(name, runtime, id=f"{name}-{runtime.program}")
        for name in ("javascript", "typescript")
        for runtime in runtimes.LANGUAGES[name].runtimes[1:]
    ],
)
def test_runtimes_that_stand_in_for_bun(run, language, runtime, places, monkeypatch):
    alone = runtimes.LANGUAGES[language]._replace(runtimes=(runtime,))
    monkeypatch.setitem(runtimes.LANGUAGES, language, alone)
    if not runtimes.find_runtime(language, places.project):
        pytest.skip(f"needs a {runtime.program} that runs {language}")
    check(run, language, places)


def test_a_missing_runtime_says_what_to_install(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=r"apt install ruby.*: python\.$"):
        run("puts 1", "ruby")


def test_on_windows_the_shell_is_gits_bash(monkeypatch, tmp_path):
    programs = [tmp_path / n for n in ("System32/bash.exe", "Git/cmd/git.exe", "Git/bin/bash.exe")]
    for program in programs:
        program.parent.mkdir(parents=True)
        program.touch(0o755)
    monkeypatch.setattr(runtimes, "_WINDOWS", True)
    monkeypatch.setenv("PATHEXT", ".com;.exe")
    monkeypatch.setenv("PATH", os.pathsep.join(str(program.parent) for program in programs[:2]))
    assert runtimes.find_runtime("shell", tmp_path).program == str(programs[2])


def test_a_python_traceback_has_the_scripts_own_lines(run):
    stderr = run("x = 1\nx / 0", "python").stderr
    assert 'script.py", line 2' in stderr
    assert "prelude" not in stderr


def test_python_imports_from_the_project_and_can_use_processes(run, places):
    (places.project / "store.py").write_text("N = 21", encoding="utf-8")
    code = (
        "import multiprocessing, store\n"
        "def double(n): return 2 * n\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.apply(double, [store.N]))"
    )
    assert run(code, "python") == ("42\n", "", 0, None)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize("load", ['import n from "answer"', 'const n = require("answer")'])
def test_javascript_finds_the_projects_packages(run, places, load):
    package = places.project / "node_modules/answer"
    package.mkdir(parents=True)
    (package / "index.js").write_text("module.exports = 42", encoding="utf-8")
    assert run(f"{load}; console.log(n)", "javascript").stdout == "42\n"
    assert package.exists()
