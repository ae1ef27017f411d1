"""Reading text as people save it, and writing it so that a crash leaves no half file."""

import json
import os
from collections.abc import Callable
from pathlib import Path


def read_text(path: Path) -> str:
    return as_text(path.read_bytes())


def as_text(content: bytes) -> str:
    """Decode a settings file, with every kind of line ending as a line feed."""
    return with_line_feeds(content.decode(settings_encoding(content), "replace"))


def settings_encoding(content: bytes) -> str:
    """JSON and TOML are Unicode by definition, but an older editor may have saved a code page."""
    try:
        content.decode(encoding := json.detect_encoding(content))
    except UnicodeDecodeError:
        # Loaded only now: a hook reads settings at every event, and would take a third longer.
        from policies.base.decoding import decode

        return decode(content).encoding
    return encoding


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(
    path: Path, data: bytes | str, private: bool = False, check: Callable[[], None] | None = None
) -> None:
    """Replace the file, or the one it links to, keeping its permissions unless `private`.

    `check` runs at the last moment, and may raise to leave the file as it is.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.draft")
    inherits = target.exists() and not private
    mode = 0o600 if private or inherits else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data.encode("utf-8") if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        if inherits:
            draft.chmod(target.stat().st_mode & 0o777)
        if check:
            check()
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Those of `path` that a killed process has left."""
    target = path.resolve()
    for draft in target.parent.glob(".*.draft"):
        if draft.name.rsplit(".", 2)[0] == f".{target.name}":
            draft.unlink(missing_ok=True)
