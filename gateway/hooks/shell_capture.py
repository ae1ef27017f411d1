"""What a finished shell command adds to a session's notes."""

from gateway.hooks import commands, failures
from gateway.hooks.capture import Recorder
from gateway.hooks.commands import Words
from gateway.hooks.event import Call
from store.excerpts import clip

_GIT_CHANGES = (
    "commit push pull merge rebase checkout switch stash reset revert restore cherry-pick tag"
    " worktree clone"
)
_BACKGROUND = ("run_in_background", "is_background", "isBackground", "background")
_SETUP = ("export", "source", ".", "nvm", "pyenv", "conda", "asdf", "rustup")
_INSTALLERS = (
    "pip pip3 uv poetry npm pnpm yarn bun cargo gem bundle apt apt-get brew python python3"
)


def record_command(recorder: Recorder, call: Call) -> None:
    command = recorder.mask(call.command[:8000])
    pipelines = commands.pipelines(command)
    acting = [first for first, *_ in pipelines if not commands.only_looks(first)]
    stages = [words for pipeline in pipelines for words in pipeline]
    failed = call.failed or _failure_shows(call, acting, hidden=len(stages) > 1)
    # When a list of commands fails, it is rarely the edit at its start that did.
    for words in stages[:-1] if failed else stages:
        for path in commands.written_files(words):
            recorder.changed(path)
    if failed:
        said = failures.describe(call.output, recorder.mask) or "no output"
        key = failures.identity(_main(acting)) or command
        shown = clip(" ".join(command.split()), 100)
        recorder.add("error", f"`{shown}`: {said}", key, settled=not acting)
        return
    recorder.add("command", command)
    still_running = any(call.arguments.get(key) for key in _BACKGROUND)
    for words in [] if still_running else acting:
        _resolve_errors(recorder, failures.identity(words))
        _record_effect(recorder, words, call.output)


def _failure_shows(call: Call, acting: list[Words], hidden: bool) -> bool:
    """A pipe or a later command hides the status, and some clients never tell it."""
    if acting and (hidden or call.exit_code is None):
        return bool(failures.failure_lines(call.output))
    return any(map(failures.runs_tests, acting)) and failures.names_failed_test(call.output)


def _main(acting: list[Words]) -> Words:
    """The part of a command list that most likely failed: its tests, else its last step."""
    tests = [words for words in acting if failures.runs_tests(words)]
    return (tests or acting or [[]])[-1]


def _resolve_errors(recorder: Recorder, passed: str) -> None:
    session = recorder.session
    for error in session.notes("error"):
        if not error.settled and failures.covers(passed, error.key):
            session.settle("error", error.key)
            changed = [note.text for note in session.notes("file-change") if note.time > error.time]
            how = f" after changes to {', '.join(changed[-8:])}" if changed else ""
            recorder.add("error-resolution", f"Fixed{how}: {error.text}", error.key)


def _record_effect(recorder: Recorder, words: Words, output: str) -> None:
    line = " ".join(words)
    if commands.git_action(words) in _GIT_CHANGES.split() or words[:2] == ["gh", "pr"]:
        # A commit's first line of output names its branch and hash.
        first = output.lstrip().partition("\n")[0]
        recorder.add(
            "git", f"git commit {first}" if "commit" in words and first[:1] == "[" else line
        )
    elif words[0] in _SETUP or (
        words[0] in _INSTALLERS.split() and {"install", "add", "venv", "sync"} & set(words[1:4])
    ):
        recorder.add("environment", line)
