"""The words of failure: in the lines that any tool prints, and in the names of states."""

import re
from collections.abc import Iterable

FAILURE_MARKS = ("rror", "ERR", "FAIL", "atal", "FATAL", "xception")
"""For a plain search, which reads a large text many times faster than an expression does."""
PROSE_MARKS = ("fail", "Fail", "denied", "refused", "segfault", "ut of memory")
"""Likewise, but ordinary sentences have these too."""

_CRASH = re.compile(
    r"(?i)\b(?:fatal|panic(?:ked)?|seg(?:mentation )?fault|core dumped|abort(?:ed|ing)?|killed"
    r"|terminated|interrupted|keyboardinterrupt|out of memory|sig(?:segv|abrt|kill|term|bus)"
    r"|timed out|traceback|uncaught|unhandled)\b"
)
_FAILURE = re.compile(
    r"(?i:\b(?:err(?:ors?)?|fail(?:s|ed|ing|ures?)?|exceptions?|denied|refused|cannot|can't"
    r"|could not|couldn't|unable to|not (?:found|met|reached|ok)|does not meet|no such|conflicts?"
    r"|undefined (?:reference|symbol)|bail out|died|crashed"
    r"|exit(?:ed)?(?: with)?(?: code| status)?:? \(?-?[1-9]\d*)\b)"
    r"|[a-z](?:Error|Exception)\b|\*\*\* |[✖✗✘❌]"
)
# A count of none, and a word that is only a part of a name, a path or an option.
_HARMLESS = re.compile(
    r"(?i)\b(?:0|no|zero|without) (?:\w+ )?(?:err|fail|exception|conflict)\w*"
    r"|\b(?:err|fail)\w*(?:[:=] ?| +)0\b|(?<!\S)(?=-|[^\s/\\_]*+[/\\_])\S++(?<!:)"
)
_READ = 500

# Fewer words than for a line, since a state such as "terminated" or "denied" may be as intended.
# At the start of a word, or of a part of one: not the "erR" of ClusterRole, nor "deferred".
_FAILED_STATE = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:fatal|panic|crit(?!ic(?!al)|eri)|emerg|err(?:or|ored)?(?![a-z])|fail|crash"
    r"|backoff|unhealthy|timed.?out)"
    r"|Err(?=[A-Z])|Error|(?i:killed|^blocker$)"
)
_GRAVE_STATE = re.compile(r"(?i)fatal|panic|crit|emerg|blocker$")
_DENIAL = re.compile(r"(?i)(?:no|non|not|without)[ _-]?(?:err|fail|crit|fatal)")


def state_level(state: str) -> int:
    """As `failure_level`, for a name such as `CrashLoopBackOff` or `timed_out`."""
    if not _FAILED_STATE.search(state) or denies_failure(state):
        return 0
    return 2 if _GRAVE_STATE.match(state) else 1


def denies_failure(text: str) -> bool:
    """Whether it begins as "no errors" does."""
    return _DENIAL.match(text) is not None


def failure_level(line: str) -> int:
    """2 for a crash, 1 for another failure, else 0."""
    line = line[:_READ]
    if not (_CRASH.search(line) or _FAILURE.search(line)):
        return 0
    line = _HARMLESS.sub("", line)
    if _CRASH.search(line):
        return 2
    return 1 if _FAILURE.search(line) else 0


def failure_lines(lines: Iterable[str]) -> list[str]:
    """The distinct lines that report a failure, crashes first."""
    graded = {line.strip(): failure_level(line) for line in dict.fromkeys(lines)}
    return sorted(filter(graded.__getitem__, graded), key=lambda line: -graded[line])
