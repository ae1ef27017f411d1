"""LIKE, lower, upper and NOCASE for all of Unicode. SQLite's own know only ASCII."""

import re
import sqlite3
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial


def install(db: sqlite3.Connection) -> None:
    """Replaces the connection's built-in functions and collation."""
    for count in (2, 3):
        db.create_function("like", count, _like, deterministic=True)
    db.create_function("lower", 1, partial(_changed, str.lower), deterministic=True)
    db.create_function("upper", 1, partial(_changed, str.upper), deterministic=True)
    db.create_collation("NOCASE", _compare)


def _text(value: object) -> str:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _changed(change: Callable[[str], str], value: object) -> str | None:
    return None if value is None else change(_text(value))


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    # Turkish İ folds to an i with a second dot, which nobody types.
    return unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i"))


def _compare(one: str, other: str) -> int:
    one, other = _folded(one), _folded(other)
    if one == other:
        return 0
    return -1 if one < other else 1


def _like(pattern: object, value: object, escape: object = "") -> bool | None:
    if value is None or pattern is None or escape is None:
        return None
    return _matcher(pattern, escape)(value if type(value) is str else _text(value))


@lru_cache(maxsize=256, typed=True)
def _matcher(pattern: object, escape: object) -> Callable[[str], bool]:
    escaped = f"{re.escape(_text(escape))}.|" if escape else ""
    tokens = re.findall(f"{escaped}.", unicodedata.normalize("NFC", _text(pattern)), re.DOTALL)
    # Folding may change a text's length, as from ß to ss, and `_` counts characters.
    counts = "_" in tokens
    pieces = [""]
    for token in tokens:
        if token == "%":
            pieces.append("")
        elif token == "_":
            pieces[-1] += "."
        else:
            pieces[-1] += re.escape(token[-1] if counts else _folded(token[-1]))
    first, *rest = pieces
    flags = re.DOTALL | re.IGNORECASE if counts else re.DOTALL
    if len(rest) == 2 and not first and not rest[1]:
        find = re.compile(rest[0], flags).search
    else:
        # Each piece takes its first place for good, so that no pattern backtracks for long.
        middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
        find = re.compile(f"{first}{middle}.*{rest[-1]}" if rest else first, flags).fullmatch
    prepare = partial(unicodedata.normalize, "NFC") if counts else _folded
    return lambda text: find(prepare(text)) is not None
