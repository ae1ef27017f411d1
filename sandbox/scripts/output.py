"""Tells text from binary data, and decodes what a script printed."""

import re

SAMPLE_BYTES = 8192
_CONTROL = re.compile("[\0-\6\x0e-\x1a\x1c-\x1f]")


def is_binary(data: bytes) -> bool:
    """Text has few control characters; `find -print0` has some."""
    text = data[:SAMPLE_BYTES].decode("utf-8", "replace")
    is_utf8 = "\ufffd" not in text[:-1]  # The sample may end inside a character.
    return len(_CONTROL.findall(text)) > len(text) * (0.5 if is_utf8 else 0.02)


def decode_output(data: bytes) -> str:
    if is_binary(data):
        return (
            f"(binary output: {len(data):,} bytes, starting {data[:12].hex(' ')}. "
            "Write it to a file, or encode it as text.)"
        )
    return data.decode("utf-8", "replace")
