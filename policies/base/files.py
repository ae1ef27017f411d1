"""Reads settings files as people save them, and writes files so that a crash cannot halve one."""

import json
import os
from collections.abc import Callable
from pathlib import Path


def read_text(path: Path) -> str:
    """Read a settings file in whatever encoding it has, with line feeds as its line endings."""
    return settings_text(path.read_bytes())


def settings_text(content: bytes) -> str:
    """Decode a settings file, with every kind of line ending as a line feed."""
    return decode_settings(content)[0]


def decode_settings(content: bytes) -> tuple[str, str]:
    """The text as `settings_text` gives it, and a notice if its encoding was guessed."""
    encoding, notice = _detect_encoding(content)
    return with_line_feeds(content.decode(encoding, "replace")), notice


def settings_encoding(content: bytes) -> str:
    """The encoding in which a settings file is read, and so should be written back."""
    return _detect_encoding(content)[0]


def _detect_encoding(content: bytes) -> tuple[str, str]:
    # JSON and TOML are Unicode by definition, but an older editor may have saved a code page.
    encoding = json.detect_encoding(content)
    text = content.decode(encoding, "replace")
    damaged = text.count("\ufffd")
    # A stray byte must not change the other characters, or a rule would no longer match its path.
    if not damaged or damaged <= sum(not char.isascii() for char in text) - damaged:
        return encoding, ""
    # Loaded only now: a hook reads settings at every event, and would take a third longer.
    from policies.base.decoding import decode

    decoded = decode(content)
    return decoded.encoding, decoded.notice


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
    keeps_mode = target.exists() and not private
    mode = 0o600 if private or keeps_mode else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data.encode("utf-8") if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        if keeps_mode:
            draft.chmod(target.stat().st_mode & 0o777)
        if check:
            check()
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Delete the temporary files that a killed `write_atomically` left beside `path`."""
    target = path.resolve()
    for draft in target.parent.glob(".*.draft"):
        if draft.name.rsplit(".", 2)[0] == f".{target.name}":
            draft.unlink(missing_ok=True)
