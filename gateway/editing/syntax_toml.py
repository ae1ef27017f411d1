"""Edits for TOML, made by tomlkit.

Which edits are legal depends on how a table is written. So these functions offer candidates, and
the caller keeps the first that parses to what it wanted.
"""

import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from functools import reduce
from operator import getitem
from typing import Any

from gateway.clients.model import Place


def loads(text: str) -> Any:
    return tomllib.loads(text)


def put(text: str, place: Place, value: Any) -> Iterator[str]:
    """Yields candidates for the text with `value` at `place`."""
    import tomlkit

    if isinstance(value, dict):
        # A new table goes last, where it cannot come between another one and its comment.
        nested: Any = value
        for key in reversed(place):
            nested = [nested] if isinstance(key, int) else {key: nested}
        yield (text.rstrip("\n") + "\n\n" if text else "") + tomlkit.dumps(nested)
    yield from _edits(text, place, value)


def drop(text: str, place: Place) -> Iterator[str]:
    """Yields candidates for the text without the value at `place`."""
    # The blank line before a last table goes with it.
    ending = text[len(text.rstrip("\n")) :]
    for edited in _edits(text, place, None):
        yield edited.rstrip("\n") + ending if edited.strip() else ""


def _edits(text: str, place: Place, value: Any) -> Iterator[str]:
    """Yields each way to set a value. TOML has no null, so `None` removes it."""
    import tomlkit

    # Inside an array tables become inline ones, which can stand where a header cannot.
    inline = tomlkit.array()
    inline.extend([] if value is None else [value])
    for form in (value, *inline):
        with suppress(tomlkit.exceptions.TOMLKitError, ValueError):
            document = tomlkit.parse(text)
            _change(document, place, form)
            yield _with_comments(text, document.as_string())
    # Else the parent is written anew, as when only a removed child implied it.
    if len(place) > 1:
        yield from _edits(text, place[:-1], _change(loads(text), place, value))


def _change(data: Any, place: Place, value: Any) -> Any:
    """Sets or removes a value in place, and returns the table or list that changed."""
    parent = reduce(getitem, place[:-1], data)
    if value is None:
        del parent[place[-1]]
    elif place[-1] == len(parent):
        parent.append(value)
    else:
        parent[place[-1]] = value
    return parent


def _with_comments(before: str, after: str) -> str:
    """Restores the comments above the next table, which tomlkit removes with a table."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lost = Counter(map(str.strip, old)) - Counter(map(str.strip, new))
    for kind, start, end, at, _ in reversed(SequenceMatcher(None, old, new).get_opcodes()):
        gone = () if kind == "equal" else old[start:end]
        new[at:at] = [line for line in gone if line.strip() in lost and line.lstrip()[:1] == "#"]
    return "".join(new)
