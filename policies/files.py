"""Reading text as people save it, and writing it so that a crash leaves no half file."""

import codecs
import os
from pathlib import Path

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def decode(data: bytes) -> str:
    """Text without its byte order mark; Windows-1252 when it is not Unicode."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    head = data[:512]
    for zeros, encoding in ((head[1::2], "utf-16-le"), (head[::2], "utf-16-be")):
        if zeros.count(0) > 0.8 * len(zeros) and head.count(0) < 0.6 * len(head):
            return data.decode(encoding, "replace")
    return data.decode("utf-8" if is_utf8(data) else "cp1252", "replace")


def is_utf8(data: bytes) -> bool:
    """Also with a few stray bytes, or a last character that is still being written."""
    readable = data.decode("utf-8", "ignore")
    strays = len(data) - len(readable.encode("utf-8"))
    return not strays or len(readable) - len(readable.encode("ascii", "ignore")) > 2 * strays


def read_text(path: Path) -> str:
    """The file's text, with every kind of line ending as a line feed."""
    return decode(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, data: bytes | str, private: bool = False) -> None:
    """Replace the file, or the one it links to, keeping its permissions unless `private`."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    inherits = target.exists() and not private
    mode = 0o600 if private or inherits else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data.encode("utf-8") if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        if inherits:
            draft.chmod(target.stat().st_mode & 0o777)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
