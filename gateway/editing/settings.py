"""A settings file, edited in memory by splicing its text.

Each splice is parsed again and kept only if it holds exactly the intended data, so a file in a
style that the splicers mishandle is refused, never damaged.
"""

import copy
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum, auto
from pathlib import Path
from typing import Any

from gateway.clients.model import Place
from gateway.editing import syntax_json, syntax_toml, syntax_yaml
from policies.base.errors import UserError
from policies.base.files import settings_encoding

_SYNTAXES = {".toml": syntax_toml, ".yaml": syntax_yaml}


class SettingsError(UserError):
    """A file cannot be read, or cannot be changed safely."""


class Stage(IntEnum):
    """What a file holds. Each stage relies on those before it, so it is written after them."""

    RECORD = auto()
    RULES = auto()  # and hooks, and routing text
    SECRETS = auto()
    POLICY = auto()
    GATEWAY_ENTRY = auto()
    MOVED_SERVERS = auto()


class SettingsFile:
    """A file and its edits. `text` is None while it is absent or to be deleted."""

    def __init__(self, path: Path, json5: bool = False) -> None:
        self.path = path
        self.stage = Stage.RULES
        self.private = False  # readable by its owner alone
        self.hidden = False  # left out of diffs and backups
        self.saved = read_bytes(path)
        self._encoding = settings_encoding(self.saved or b"")
        text = None if self.saved is None else self.saved.decode(self._encoding, "replace")
        # Mixed line ends are left as they are.
        ends = set(re.findall(r"\r\n?|\n", text or ""))
        self._newline = ends.pop() if len(ends) == 1 else "\n"
        self.original = self.text = text and text.replace(self._newline, "\n")
        self._syntax = _SYNTAXES.get(path.suffix, syntax_json)
        self.parse: Callable[[str], Any] = syntax_json.loads_json5 if json5 else self._syntax.loads
        self._parsed: tuple[str, Any] | None = None

    @property
    def changed(self) -> bool:
        return self.text != self.original

    def encoded(self) -> bytes | None:
        """The text with the encoding, byte order mark and line ends that the file had."""
        if self.text is None:
            return None
        saved, encoding = self.saved or b"", self._encoding
        with suppress(UnicodeError):
            if saved.decode(encoding).encode(encoding) == saved:
                return self.text.replace("\n", self._newline).encode(encoding)
        raise SettingsError(
            f"{self.path} cannot be written back in its encoding. Save it as UTF-8."
        )

    def get(self, place: Place = ()) -> Any:
        """The value there, or None. It must not be changed in place."""
        text = self.text or ""
        if self._parsed is None or self._parsed[0] != text:
            try:
                self._parsed = text, self.parse(text)
            except (ValueError, RecursionError) as error:
                raise SettingsError(
                    f"{self.path} does not parse, so it was left alone: {error}. Correct it first."
                ) from error
        return value_at(self._parsed[1], place)

    def put(self, place: Place, value: Any) -> None:
        """Sets a value, making the tables and lists that lead to it."""
        if same(self.get(place), value):
            return
        *way, last = place
        parent = self.get(tuple(way))
        if parent is None and way:
            self.put(tuple(way), [value] if isinstance(last, int) else {last: value})
            return
        if not isinstance(parent, list if isinstance(last, int) else dict):
            where = ".".join(map(str, way)) or "the top level"
            kind = "a list" if isinstance(last, int) else "a table of keys"
            raise SettingsError(f"{self.path}: {where} should be {kind}. Correct it first.")

        def change(node: Any) -> None:
            if isinstance(last, int):
                node[last : last + 1] = [value]
            else:
                node[last] = value

        self._splice(self._syntax.put(self.text or "", place, value), place, change)

    def add(self, place: Place, item: Any) -> None:
        """Appends to a list, unless the item is in it."""
        items = of_kind(self.get(place), list)
        if item not in items:
            self.put((*place, len(items)), item)

    def drop(self, place: Place, prune: bool = False) -> None:
        """Removes a value, and with `prune` the tables and lists that it leaves empty."""
        if self.get(place) is None:
            return
        while prune and len(place) > 1 and len(self.get(place[:-1])) == 1:
            place = place[:-1]
        candidates = self._syntax.drop(self.text or "", place)
        self._splice(candidates, place, lambda node: node.pop(place[-1]))

    def discard(self, place: Place, item: Any) -> None:
        """Removes an item from a list, and the list once it is empty."""
        if item in (items := of_kind(self.get(place), list)):
            self.drop((*place, items.index(item)), prune=True)

    def _splice(self, texts: Iterator[str], place: Place, change: Callable[[Any], Any]) -> None:
        """Keeps the first of `texts` that parses to the present data with `change` made."""
        wanted = node = copy.copy(self.get())
        for key in place[:-1]:
            node[key] = copy.copy(node[key])
            node = node[key]
        change(node)
        for text in texts:
            with suppress(ValueError):
                if same(found := self.parse(text), wanted):
                    self.text, self._parsed = text, (text, found)
                    return
        raise SettingsError(
            f"{self.path} was left alone: {'.'.join(map(str, place))} cannot be changed without "
            "disturbing the rest. Look for a repeated key, a stray comma or a YAML anchor there."
        )


def read_bytes(path: Path) -> bytes | None:
    """A file's content, or None if it does not exist."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}. Check it.") from error


def value_at(data: Any, place: Place) -> Any:
    """The value that a path of keys and indexes leads to, or None."""
    for key in place:
        if isinstance(data, dict):
            data = data.get(key)
        elif isinstance(data, list) and isinstance(key, int) and key < len(data):
            data = data[key]
        else:
            return None
    return data


def of_kind(value: Any, kind: type) -> Any:
    """The value if it has that type, else the type's empty value."""
    return value if isinstance(value, kind) else kind()


def same(one: Any, other: Any) -> bool:
    """Equality under which `true` is not 1, and NaN is itself."""
    if one is other or repr(one) == repr(other):
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return False
