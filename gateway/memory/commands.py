"""What a shell command is for, judged from its words."""

import re
from itertools import pairwise, takewhile

from gateway.memory.steps import ERRORS_TO_FILE, TO_FILE, Step, Words

RAW = "CTX_RAW=1"

_FILE_PRINTERS = {"cat", "head", "tail", "sed", "nl", "bat", "less", "more", "Get-Content"}
_LOOKS = "grep egrep rg ag find fd ls tree wc diff cmp stat file du ps pgrep which type test [ pwd"
_VIEWERS = {*_FILE_PRINTERS, *_LOOKS.split(), "echo", "printf", "sort", "jq", "awk", "cut", "true"}
_GIT_VIEWS = {"status", "log", "diff", "show", "blame", "grep", "ls-files", "rev-parse", "remote"}
_GIT_LEAVES_FILES = {"--cached", "--dry-run", "-n"}
_SED_SCRIPT_OPTION = r"-[nErsz]*[ef]|--expression|--file"
_GENERATED = {"node_modules", "__pycache__", ".venv", ".cache", ".pytest_cache"}
_DATA_FILES = (".log", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xml", ".out", ".lock")


def arguments(words: Words) -> Words:
    """The words before the first redirection."""
    return list(takewhile(lambda word: word not in (TO_FILE, ERRORS_TO_FILE), words))


def git_action(words: Words) -> str:
    """The subcommand of a git command, else nothing."""
    return next(iter(_after_git_options(words)), "")


def only_looks(words: Words) -> bool:
    """Whether it shows what exists, so that neither its status nor its output means a failure."""
    return words[0] in _VIEWERS or git_action(words) in _GIT_VIEWS


def reads_file(found: list[Step]) -> bool:
    """Whether a step plainly prints a file that is there to be read, unlike a log or a dump."""
    return any(
        any(not name.endswith(_DATA_FILES) for name in _files_printed(step.stages[0]))
        and all(words[0] in _FILE_PRINTERS for words in step.stages[1:])
        and not any(map(redirects_output, step.stages))
        for step in found
    )


def prints_file(found: list[Step]) -> bool:
    """Whether a step prints a file, or some of one, as it is written."""
    return any(
        _files_printed(step.stages[0])
        and all(words[0] in _FILE_PRINTERS for words in step.stages[1:])
        for step in found
    )


def asks_for_raw(found: list[Step]) -> bool:
    """Whether it sets `CTX_RAW=1`, which asks for its output whole."""
    exported = (word for step in found if step.stages[0][0] == "export" for word in step.stages[0])
    return RAW in exported or any(RAW in step.settings for step in found)


def shows_stored(found: list[Step]) -> bool:
    """Whether it runs `ctx-gateway show`, the way back from a digest to its text."""
    return any(
        word == "show" and program.removesuffix(".exe").endswith("gateway")
        for step in found
        for program, word in pairwise(step.stages[0])
    )


def written_files(words: Words) -> list[str]:
    """The files that it redirects to, edits in place, moves or removes."""
    operands = _operands(arguments(words))
    targets = [target for word, target in pairwise(words) if word == TO_FILE]
    if words[0] == "sed" and _edits_in_place(words):
        targets += _sed_files(arguments(words))
    elif git_action(words) in ("mv", "rm") and _GIT_LEAVES_FILES.isdisjoint(words):
        folder = next((f"{name}/" for option, name in pairwise(words) if option == "-C"), "")
        targets += [folder + name for name in _operands(_after_git_options(arguments(words)))]
    elif words[0] in ("tee", "touch", "mv", "rm"):
        targets += operands
    elif words[0] == "cp":
        targets += operands[-1:]
    return [name for name in targets if name and not name.startswith("$")]


def is_disposable(path: str) -> bool:
    """Whether a change to it is no part of the work. The project's own paths are relative."""
    return path.startswith(("/dev/", "/tmp/")) or not _GENERATED.isdisjoint(path.split("/"))


def redirects_output(words: Words) -> bool:
    return TO_FILE in words


def _files_printed(words: Words) -> Words:
    words = arguments(words)
    if git_action(words) == "show":
        return [name for name in _operands(words) if ":" in name]
    if words[0] == "sed":
        return [] if _edits_in_place(words) else _sed_files(words)
    names = _operands(words) if words[0] in _FILE_PRINTERS else []
    return [name for name in names if not name.lstrip("+").isdecimal()]


def _edits_in_place(words: Words) -> bool:
    return any(word.startswith(("-i", "--in-place")) for word in words)


def _operands(words: Words) -> Words:
    return [word for word in words[1:] if word and not word.startswith(("-", "<"))]


def _after_git_options(words: Words) -> Words:
    rest = words[1:] if words[0] == "git" else []
    while rest and rest[0].startswith("-"):
        rest = rest[2 if rest[0] in ("-C", "-c") else 1 :]
    return rest


def _sed_files(words: Words) -> Words:
    """The script is the first operand, unless options give it."""
    given = [word for option, word in pairwise(words) if re.fullmatch(_SED_SCRIPT_OPTION, option)]
    if given or any(word.startswith(("--expression=", "--file=")) for word in words):
        return [word for word in _operands(words) if word not in given]
    return _operands(words)[1:]
