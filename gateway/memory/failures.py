"""Recognises a failed command, says what failed, and tells when a later run has fixed it."""

from collections.abc import Callable
from itertools import pairwise

from gateway.memory.commands import arguments
from gateway.memory.steps import Words
from policies.base.utf8 import clip

# Starts of lines that name a failure, the most telling first. Some clients hide the exit code,
# and so does a pipe into `tail`.
_FAILURE_LINES = (
    ("FAILED ", "FAIL: ", "FAIL ", "FAIL\t", "--- FAIL: ", "not ok ", "✕ ", "✖ ", "● "),
    ("ERROR: ", "ERROR ", "error: ", "error[", "Error: ", "fatal: ", "panic: ", "CONFLICT "),
    ("npm error ", "npm ERR! ", "make: *** ", "BUILD FAILED", "[ERROR] ", "Segmentation fault"),
)
_FAILURE_PHRASES = (" ... FAILED", ": error", ": command not found")
_RUNNERS = ("python -m ", "python3 -m ", "uv run ", "poetry run ", "npx ", "bundle exec ")
_QUIET_OPTIONS = {"-q", "-qq", "-v", "-vv", "-x", "-s", "--quiet", "--verbose", "--no-header"}
_TEST_WORDS = {"pytest", "test", "jest", "vitest", "rspec", "unittest", "mypy", "tsc"}
_PASS_LINES = ("OK (", "ok  \t", "Success: ", "All checks passed", "BUILD SUCCESS", "Passed!")
_EXAMINED_CHARACTERS = 20_000
_EXAMINED_LINES = 500
_LINE_BYTES = 1000


def failure_lines(output: str) -> list[str]:
    """The lines of `output` that name what failed."""
    lines = [line.strip() for line in _ends(output).splitlines()]
    found = [line for starts in _FAILURE_LINES for line in lines if line.startswith(starts)]
    found += [line for line in lines if any(phrase in line for phrase in _FAILURE_PHRASES)]
    found += [line for line in lines if _is_exception(line)]
    return list(dict.fromkeys(found)) or [line for line in lines if _counts_failures(line)]


def names_failed_test(output: str) -> bool:
    return any(line.startswith(_FAILURE_LINES[0]) for line in failure_lines(output))


def count_passes(output: str) -> int:
    """How many runs end in a line that says they passed."""
    return sum(_says_passed(line.strip()) for line in _ends(output).splitlines())


def describe(output: str, mask: Callable[[str], str]) -> str:
    """What failed, or else the output's last words."""
    output = mask(_ends(output))
    named = failure_lines(output)
    if not named:
        return " ".join(output.strip().splitlines()[-2:])
    more = f" (and {len(named) - 5} more)" if named[5:] else ""
    return "; ".join(clip(line, 200) for line in named[:5]) + more


def telling_lines(output: str, mask: Callable[[str], str]) -> str:
    """All that memory reads of an output: its first line, its last two, failures and passes."""
    lines = mask(_ends(output)).strip().splitlines()
    if len(lines) > 2 * _EXAMINED_LINES:  # A script's reply waits for this.
        lines = lines[:_EXAMINED_LINES] + lines[-_EXAMINED_LINES:]
    failing = set(failure_lines("\n".join(lines)))
    ends = (0, len(lines) - 2, len(lines) - 1)
    return "\n".join(
        clip(line, _LINE_BYTES)
        for number, line in enumerate(lines)
        if number in ends or line.strip() in failing or _says_passed(line.strip())
    )


def runs_tests(words: Words) -> bool:
    return not _TEST_WORDS.isdisjoint(words)


def identity(words: Words) -> str:
    """A command without what only changes how it is started or how much it prints."""
    kept = (w for w in arguments(words) if w not in _QUIET_OPTIONS and not w.startswith("--tb"))
    command = " ".join(kept)
    for runner in _RUNNERS:
        command = command.removeprefix(runner)
    return command


def covers(passed: str, failed: str) -> bool:
    """Whether a command's success shows that another's failure is over, by their identities."""
    if passed == failed:
        return True
    wider = failed.startswith(tuple(passed.rstrip("/") + joint for joint in (" ", "/", "::")))
    return wider and runs_tests(passed.split())


def _ends(output: str) -> str:
    if len(output) > 2 * _EXAMINED_CHARACTERS:
        output = f"{output[:_EXAMINED_CHARACTERS]}\n{output[-_EXAMINED_CHARACTERS:]}"
    if "\x1b" not in output:
        return output
    from sandbox.reader.formats.cleaning import clean

    return clean(output)


def _counts_failures(line: str) -> bool:
    """As in a test run's last line: "2 failed, 10 passed"."""
    return "fail" in line and _counts(line, "failed", "failing", "failures")


def _says_passed(line: str) -> bool:
    # Jest and Vitest count their files as well as their tests.
    if line.startswith(("Test Suites:", "Test Files")) or _counts(line, "error", "errors"):
        return False
    said = line in ("OK", "PASS") or line.startswith(_PASS_LINES)
    return said or line.endswith((" 0 failures", " fail 0")) or _counts(line, "passed", "passing")


def _counts(line: str, *things: str) -> bool:
    words = line.replace(",", " ").replace(";", " ").split()
    return any(
        count.isdecimal() and count != "0" and word in things for count, word in pairwise(words)
    )


def _is_exception(line: str) -> bool:
    name, colon, _ = line.partition(": ")
    return bool(colon) and " " not in name and name.endswith(("Error", "Exception"))
