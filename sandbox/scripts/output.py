"""Tells text from binary data, and decodes what a script printed."""

import codecs
import re

from policies.base.decoding import decode

SAMPLE_BYTES = 8192
_CONTROL = re.compile("[\0-\6\x0e-\x1a\x1c-\x1f]")


def is_binary(data: bytes) -> bool:
    """Text in any encoding has few control characters; `find -print0` has some."""
    sample = data[:SAMPLE_BYTES]
    text = decode(sample)
    is_utf8 = "\ufffd" not in codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    return len(_CONTROL.findall(text)) > len(text) * (0.3 if is_utf8 else 0.02)


def decode_output(data: bytes) -> str:
    if is_binary(data):
        return (
            f"(binary output: {len(data):,} bytes, starting {data[:12].hex(' ')}. "
            "Write it to a file, or encode it as text.)"
        )
    # In output, zero bytes separate items: "1\02\0" is not UTF-16.
    return decode(data, "utf-8" if b"\0" in data else None, "backslashreplace")
