"""The languages that scripts can be written in, and the programs that run them."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from policies.base.errors import UserError, did_you_mean
from policies.base.programs import succeeds
from sandbox.scripts import snippets

PRELUDES = Path(__file__).with_name("preludes")
_WINDOWS = os.name == "nt"


class Runtime(NamedTuple):
    """A program that runs a language, and its command lines.

    In those, {program}, {script}, {folder}, {binary} and {preludes} stand for paths.
    """

    program: str
    run: str = "{program} {script}"
    build: str = ""
    probe: str = ""
    """Arguments with which a recent enough version succeeds."""


class Language(NamedTuple):
    """How a snippet is completed and run, and what to install if nothing here runs it."""

    complete: Callable[[str, bool], snippets.Files]
    runtimes: tuple[Runtime, ...]
    """In order of preference."""
    install: str


_PRELOADED = "--require {preludes}/prelude.cjs {script}"
_STRIP_TYPES = "--experimental-strip-types --no-warnings"
_PYTHON = "{program} {preludes}/prelude.py {script}"
# Left alone, Bun would read the project's .env and download whatever a script imports.
_BUN = Runtime("bun", "{program} --no-install --env-file={folder}/none " + _PRELOADED)

LANGUAGES = {
    "javascript": Language(
        snippets.javascript, (_BUN, Runtime("node", "{program} " + _PRELOADED)), "Node.js or Bun"
    ),
    "typescript": Language(
        snippets.typescript,
        (
            _BUN,
            Runtime("tsx", "{program} " + _PRELOADED),
            Runtime(
                "node", f"{{program}} {_STRIP_TYPES} {_PRELOADED}", probe=f"{_STRIP_TYPES} -e 0"
            ),
        ),
        "Bun (npm install -g bun), tsx, or Node.js 22.6 or later",
    ),
    "python": Language(
        snippets.python,
        (
            # Windows has a stand-in of this name, which only opens its store.
            Runtime("python3", _PYTHON, probe="-V" if _WINDOWS else ""),
            Runtime(sys.executable, _PYTHON),
        ),
        "Python 3",
    ),
    "shell": Language(snippets.shell, (Runtime("bash"), Runtime("sh")), "bash (Git for Windows)"),
    "ruby": Language(
        snippets.ruby, (Runtime("ruby", "{program} -EUTF-8 {script}"),), "Ruby (apt install ruby)"
    ),
    "go": Language(
        snippets.go,
        (Runtime("go", "{binary}", "{program} build -o {binary} {script} {folder}/bindings.go"),),
        "Go (apt install golang-go)",
    ),
    "rust": Language(
        snippets.rust,
        (
            Runtime(
                "rustc", "{binary}", "{program} --edition 2021 -A warnings -o {binary} {script}"
            ),
        ),
        "Rust (rustup, or apt install rustc)",
    ),
    "php": Language(
        snippets.php,
        (Runtime("php", "{program} -d auto_prepend_file='\"{folder}/bindings.php\"' {script}"),),
        "PHP (apt install php-cli)",
    ),
    "perl": Language(snippets.perl, (Runtime("perl"),), "Perl (apt install perl)"),
    "r": Language(snippets.r, (Runtime("Rscript"),), "R (apt install r-base-core)"),
    "elixir": Language(snippets.elixir, (Runtime("elixir"),), "Elixir (apt install elixir)"),
    "csharp": Language(
        snippets.csharp,
        (
            Runtime(
                "dotnet",
                "{program} {folder}/out/script.dll",
                "{program} msbuild {folder}/script.csproj -restore -nologo -verbosity:quiet "
                "-nodeReuse:false -clp:ErrorsOnly -p:OutDir={folder}/out/",
            ),
        ),
        "the .NET SDK, 6 or later (dotnet-sdk on conda-forge)",
    ),
}

ALIASES = {
    **dict.fromkeys(("js", "node"), "javascript"),
    **dict.fromkeys(("bash", "sh"), "shell"),
    **dict.fromkeys(("py", "python3"), "python"),
    **dict.fromkeys(("c#", "cs"), "csharp"),
    "ts": "typescript",
}


def language_named(name: str) -> str:
    """The key in `LANGUAGES` for a name or its alias."""
    language = ALIASES.get(name.lower(), name.lower())
    if language not in LANGUAGES:
        hint = did_you_mean(language, LANGUAGES) or f" Use one of: {', '.join(LANGUAGES)}."
        raise UserError(f'There is no language "{name}".{hint}')
    return language


def find_runtime(language: str, project: Path) -> Runtime | None:
    """The preferred runtime that is installed, with `program` as a full path."""
    folders = _search_path(language, project)
    for runtime in LANGUAGES[language].runtimes:
        program = _which(runtime.program, folders)
        if program and (not runtime.probe or succeeds(program, *runtime.probe.split())):
            return runtime._replace(program=program)
    return None


def _search_path(language: str, project: Path) -> list[Path]:
    folders = [Path(folder).absolute() for folder in os.get_exec_path()]
    if language == "python":
        # The project's own environment has the packages that a script about it will import.
        return [project / ".venv" / ("Scripts" if _WINDOWS else "bin"), *folders]
    if language == "shell" and _WINDOWS:
        # Git keeps its bash off the PATH. The one on it starts WSL, which has other file names.
        gits = [folder.parent / "bin" for folder in folders if _which("git", [folder])]
        return gits + [f for f in folders if f.name.lower() not in ("system32", "windowsapps")]
    return folders


def _which(program: str, folders: list[Path]) -> str | None:
    """Find a program in `folders` only. On Windows, `shutil.which` tries the working folder."""
    endings = [""]
    if _WINDOWS and not Path(program).suffix:
        endings = os.environ.get("PATHEXT", ".EXE").split(";")
    candidates = (f"{folder / program}{ending}" for folder in folders for ending in endings)
    return next(filter(shutil.which, candidates), None)


def require_runtime(language: str, project: Path) -> Runtime:
    """Like `find_runtime`, but raises a `UserError` that says what to install."""
    if runtime := find_runtime(language, project):
        return runtime
    present = ", ".join(name for name in LANGUAGES if find_runtime(name, project))
    raise UserError(
        f"Nothing here runs {language}. Install {LANGUAGES[language].install}, or use: {present}."
    )


def command_line(runtime: Runtime, script: Path) -> list[str]:
    """The command that builds the script, if its language needs that, and runs it."""
    paths = {
        "program": runtime.program,
        "script": script,
        "folder": script.parent,
        "binary": script.with_suffix(".exe"),
        "preludes": PRELUDES,
    }
    build, run = (
        [word.format_map(paths) for word in shlex.split(template)]
        for template in (runtime.build, runtime.run)
    )
    if not build:
        return run
    if _WINDOWS:
        return ["cmd", "/d", "/c", "call", *build, "1>&2", "&&", *run]
    return ["/bin/sh", "-c", f"{shlex.join(build)} >&2 && exec {shlex.join(run)}"]
