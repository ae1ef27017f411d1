"""What a finished shell command adds to a session's notes."""

import os
from pathlib import Path

from gateway.clients.event import ToolUse
from gateway.memory import commands, failures
from gateway.memory.capture import Recorder
from gateway.memory.steps import Step, Words, steps_of
from policies.base.utf8 import clip

_GIT_CHANGES = (
    "commit push pull merge rebase checkout switch stash reset revert restore cherry-pick tag"
    " worktree clone"
)
_BACKGROUND = ("run_in_background", "is_background", "isBackground", "background")
_FOLDER = ("cwd", "Cwd", "workdir", "working_directory", "directory", "dir_path")
_SETUP = ("export", "source", ".", "nvm", "pyenv", "conda", "asdf", "rustup")
_INSTALLERS = (
    "pip pip3 uv poetry npm pnpm yarn bun cargo gem bundle apt apt-get brew python python3"
)


def record_command(recorder: Recorder, call: ToolUse) -> None:
    """Note the files that a command changed, and its failure or the failures that it ended."""
    command = recorder.mask(call.command[:8000])
    steps = steps_of(command)
    acting = [step for step in steps if not commands.only_looks(step.stages[0])]
    stages = [(step, words) for step in steps for words in step.stages]
    failed = call.failed or _failure_shows(call, acting, hidden=len(stages) > 1)
    # When a list of commands fails, it is rarely the edit at its start that did.
    for step, words in stages[:-1] if failed else stages:
        for name in commands.written_files(words):
            path = _locate(recorder, call, step, name)
            if not commands.is_disposable(path):
                recorder.changed(path)
    if failed:
        said = failures.describe(call.output, recorder.mask) or "no output"
        key = _key(recorder, call, _checks(acting)[-1]) if acting else command
        shown = clip(" ".join(command.split()), 100)
        recorder.add("error", f"`{shown}`: {said}", key, settled=not acting)
        return
    recorder.add("command", command)
    still_running = any(call.arguments.get(key) for key in _BACKGROUND)
    for step in [] if still_running else acting:
        if _status_shows_pass(call, step, steps) or _output_shows_pass(call, step, acting):
            _resolve_errors(recorder, _key(recorder, call, step))
        _record_effect(recorder, step.stages[0], call.output)


def _failure_shows(call: ToolUse, acting: list[Step], hidden: bool) -> bool:
    """Whether the output shows a failure that a pipe, a later command or the client hid."""
    if acting and (hidden or call.exit_code is None):
        return bool(failures.failure_lines(call.output))
    tested = any(failures.runs_tests(step.stages[0]) for step in acting)
    return tested and failures.names_failed_test(call.output)


def _checks(acting: list[Step]) -> list[Step]:
    """The parts of a command list that its outcome is about: its tests, else its last step."""
    return [step for step in acting if failures.runs_tests(step.stages[0])] or acting[-1:]


def _status_shows_pass(call: ToolUse, step: Step, steps: list[Step]) -> bool:
    """Whether the list could not have ended as it did, had this step failed or been skipped."""
    at = next(at for at, each in enumerate(steps) if each is step)
    *leading, last = steps[at:]
    if len(step.stages) > 1 or last.joint == "&" or (at and steps[at - 1].joint == "||"):
        return False
    if leading == [step] and last.stages[0][0] == "echo" and last.stages[0][-1].endswith("$?"):
        return call.output.replace("=", " ").replace(":", " ").split()[-1:] == ["0"]
    if call.exit_code is None and commands.redirects_output(step.stages[0]):
        return False
    return all(each.joint == "&&" for each in leading)


def _output_shows_pass(call: ToolUse, step: Step, acting: list[Step]) -> bool:
    """Whether the output has a pass for every check: nothing tells whose line is whose."""
    checks = _checks(acting)
    return step in checks and failures.count_passes(call.output) >= len(checks)


def _key(recorder: Recorder, call: ToolUse, step: Step) -> str:
    """The key of a step's failure: its command and, outside the project's root, its folder."""
    folder, identity = _locate(recorder, call, step, "."), failures.identity(step.stages[0])
    return identity if folder == "." else f"{recorder.mask(folder)} $ {identity}"


def _locate(recorder: Recorder, call: ToolUse, step: Step, name: str) -> str:
    """A path that a step names, from the project's root if it is inside."""
    project = str(recorder.project)
    here = os.path.realpath(os.path.join(project, call.argument(*_FOLDER) or call.folder))
    moves = step.moves
    if call.folder and moves and _has_arrived(here, moves[0], project):
        moves = moves[1:]
    path = Path(os.path.normpath(os.path.join(here, *map(os.path.expanduser, (*moves, name)))))
    return (path.relative_to(project) if path.is_relative_to(project) else path).as_posix()


def _has_arrived(here: str, move: str, project: str) -> bool:
    """Whether `here` is where `move` led: some clients report a command's last folder."""
    named = tuple(part for part in Path(move).parts if part != "..")
    if not named:
        return here == project
    return Path(here).parts[-len(named) :] == named and not os.path.isdir(os.path.join(here, move))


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
