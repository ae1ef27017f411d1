"""Tells the lines that report a failure, in the output of any tool."""

import re
from collections.abc import Iterable

_CRASH = re.compile(
    r"(?i)\b(?:fatal|panic(?:ked)?|seg(?:mentation )?fault|core dumped|abort(?:ed|ing)?|killed"
    r"|terminated|interrupted|keyboardinterrupt|out of memory|sig(?:segv|abrt|kill|term|bus)"
    r"|timed out|traceback|uncaught|unhandled)\b"
)
_FAILURE = re.compile(
    r"(?i:\b(?:err(?:ors?)?|fail(?:s|ed|ing|ures?)?|exceptions?|denied|refused|cannot|can't"
    r"|could not|couldn't|unable to|not (?:found|met|reached|ok)|does not meet|no such|conflicts?"
    r"|undefined (?:reference|symbol)|bail out|died|crashed"
    r"|exit(?:ed)?(?: with)?(?: code| status)?:? -?[1-9]\d*)\b)"
    r"|[a-z](?:Error|Exception)\b|\*\*\* |[✖✗✘❌]"
)
# A count of none, and a word that is only a part of a name, a path or an option.
_HARMLESS = re.compile(
    r"(?i)\b(?:0|no|zero|without) (?:\w+ )?(?:err|fail|exception|conflict)\w*"
    r"|\b(?:err|fail)\w*(?:[:=] ?| +)0\b|(?<!\S)(?=-|[^\s/\\_]*+[/\\_])\S++(?<!:)"
)
_READ = 500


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
