"""Errors whose message is meant for the user or the model, never shown with a traceback."""

from collections.abc import Iterable


class UserError(Exception):
    """An error whose message names the cause and the next step."""


class PolicyError(UserError):
    """A policy file cannot be used as written."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append that names the likely intended spelling, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""
