"""One run of the hook command: a payload in, an answer out."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from gateway.clients import registry
from gateway.clients.event import Event, HookOutput, warn
from gateway.clients.model import Client
from gateway.clients.payloads import moment_of, read_event
from gateway.hooks.decisions import decide
from policies.base.errors import UserError, did_you_mean
from policies.base.places import Places, locate

USAGE = "Usage: ctx-gateway hook ID EVENT [--policy FILE] [--project DIR], with JSON on stdin."


def main(argv: Sequence[str]) -> int:
    """Answer one event. No error fails it: to several clients, a hook that fails has said no."""
    try:
        answer = _answer(argv)
    except Exception as error:
        warn(error if isinstance(error, UserError) else repr(error))
        return 0
    for stream, text in ((sys.stdout, answer.stdout), (sys.stderr, answer.stderr)):
        stream.buffer.write(text.encode("utf-8", "replace"))
    return answer.status


def _answer(argv: Sequence[str]) -> HookOutput:
    client, name, options = _parse(argv)
    event = read_event(client, name, _payload())
    if event is None:
        if moment_of(name) is None:
            warn(f"there is nothing to do at {name}.")
        return HookOutput()
    places = _places(event, options.get("--policy"), options.get("--project"))
    return client.hooks.answer(event, decide(event, places))


def _parse(argv: Sequence[str]) -> tuple[Client, str, dict[str, str]]:
    words, options = [], {}
    remaining = iter(argv)
    for word in remaining:
        option, _, value = word.partition("=")
        if option in ("--policy", "--project"):
            options[option] = value or next(remaining, "")
        else:
            words.append(word)
    if len(words) != 2:
        raise UserError(USAGE)
    client, name = words
    if client not in registry.IDS or not registry.hooks_of(client).shape:
        known = [each.id for each in registry.profiles() if each.hooks.shape]
        hint = did_you_mean(client, known) or f" These have: {', '.join(known)}."
        raise UserError(f'"{client}" is not a client that has hooks.{hint}')
    return registry.profile(client), name, options


def _payload() -> dict[str, object]:
    try:
        payload = None if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read())
    except ValueError as error:
        raise UserError(f"the payload is not JSON ({error}). {USAGE}") from error
    if not isinstance(payload, dict):
        raise UserError(f"the payload is not a JSON object. {USAGE}")
    return payload


def _places(event: Event, policy: str | None, project: str | None) -> Places:
    """Locate the project from where the client started, wherever its shell has moved since."""
    started = os.environ.get(registry.hooks_of(event.client).project_variable)
    folder = next((each for each in (started, event.folder) if each and os.path.isdir(each)), ".")
    return locate(policy, project, Path(folder))
