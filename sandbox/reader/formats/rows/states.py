"""Tells from a column's name and a cell's value whether a row reports a failure or a deletion."""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache

from sandbox.reader.formats.model import Value
from sandbox.reader.formats.rows.values import words_of
from sandbox.reader.formats.trouble import denies_failure, state_level


class Gravity(IntEnum):
    """How bad a row's state is."""

    NONE = 0
    HIGH = 1  # a high severity, or a request that was refused
    FAILURE = 2
    GRAVE = 3
    DELETION = 4


Judge = Callable[[Value], Gravity]

STATE_WORDS = frozenset(
    {"state", "status", "level", "severity", "phase", "conclusion", "result", "outcome", "kind"}
    | {"levelname", "health", "action", "actions", "verdict"}
)
METADATA_WORDS = frozenset(
    {"meta", "metadata", "tool", "rules", "metrics", "config", "configuration", "descriptor"}
    | {"artifacts", "invocations", "scanned", "stats", "statistics", "timing"}
)
"""Keys under which a report describes itself."""
_SETTING_WORDS = frozenset({"default", "config", "configuration", "expected", "min", "max", "on"})
_EVENT_WORDS = frozenset({"type", "event", "op", "operation", "change"})
_GOOD_FLAGS = frozenset({"success", "successful", "succeeded", "passed", "ok", "healthy"})
_BAD_FLAGS = frozenset({"failed", "fail", "fatal", "errored", "error", "crashed"})
_ERROR_TEXT = re.compile(r"(?i)(?:^|\.)(?:err|error|failure|exception)(?:\.message)?$")
_LONGEST_STATE = 40
_PLAIN_TROUBLE = re.compile(r"(?i)fatal|panic|error|fail(?:ed|ure)?")
_DELETION = re.compile(r'(?i)(?:^|")(?:delete|destroy|remove|replace)(?:e?d)?(?:$|")')


def own_words(name: str) -> list[str]:
    """The last word of a column's name, or both of `status.name`."""
    words = words_of(name)[-2:]
    return words if words[-1:] in (["name"], ["code"], ["text"]) else words[-1:]


def is_state(name: str) -> bool:
    """Whether a column's name says that it holds a state, such as `status` or `level`."""
    return not STATE_WORDS.isdisjoint(own_words(name))


@lru_cache(maxsize=4096)
def judge_of(name: str) -> Judge | None:
    """A function that grades a column's values, if its name says how things went."""
    own, leaf = own_words(name), words_of(name.rpartition(".")[2])
    flag = "".join(leaf[1:] if leaf[:1] in (["is"], ["has"]) else leaf)
    if _SETTING_WORDS.intersection(words_of(name)):  # What would count as a failure is not one.
        return None
    if _ERROR_TEXT.search(name):
        return _error_text
    if flag in _GOOD_FLAGS or flag in _BAD_FLAGS:
        bad, gravity = flag in _BAD_FLAGS, Gravity.GRAVE if flag == "fatal" else Gravity.FAILURE
        return lambda value: gravity if value is bad else Gravity.NONE
    if is_state(name) or own == ["reason"]:
        return lambda value: _state(value, own[0])
    return _event if _EVENT_WORDS.intersection(own) else None


@lru_cache(maxsize=4096)
def _state(value: Value, word: str) -> Gravity:
    if isinstance(value, int):
        return _numbered_state(value, word)
    if not isinstance(value, str) or len(value) > _LONGEST_STATE:
        return Gravity.NONE
    if level := state_level(value):
        return Gravity.GRAVE if level == 2 else Gravity.FAILURE
    if word == "severity" and value.lower() == "high":
        return Gravity.HIGH
    return Gravity.DELETION if _DELETION.search(value) else Gravity.NONE


def _numbered_state(number: int, word: str) -> Gravity:
    """pino's levels, and HTTP's statuses."""
    if word == "level":
        return {50: Gravity.FAILURE, 60: Gravity.GRAVE}.get(number, Gravity.NONE)
    if word != "status":
        return Gravity.NONE
    return {4: Gravity.HIGH, 5: Gravity.FAILURE}.get(number // 100, Gravity.NONE)


def _event(value: Value) -> Gravity:
    """A type may be named after anything, so only the bare word counts."""
    is_bare = isinstance(value, str) and (_PLAIN_TROUBLE.fullmatch(value) or _DELETION.match(value))
    return _state(value, "") if is_bare else Gravity.NONE


def _error_text(value: Value) -> Gravity:
    is_sentence = isinstance(value, str) and " " in value and value[0] not in "[{"
    is_error = value is True or (is_sentence and not denies_failure(str(value)))
    return Gravity.FAILURE if is_error else Gravity.NONE
