"""Measuring and cutting text in UTF-8 bytes, never inside a character."""

GAP = "…"


def encode(text: str) -> bytes:
    """Encode as UTF-8, keeping the lone surrogates that upstreams can send."""
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    """The inverse of `encode`."""
    return data.decode("utf-8", "surrogatepass")


def utf8_length(text: str) -> int:
    return len(text) if text.isascii() else len(encode(text))


def prefix(text: str, max_bytes: int) -> str:
    """The longest start of `text` that fits."""
    data = encode(text[: max(max_bytes, 0) + 1])
    return decode(data[: boundary(data, max(max_bytes, 0))])


def clip(text: str, max_bytes: int) -> str:
    """`text`, or an exact start of it and a mark for the gap."""
    if len(text) <= max_bytes and utf8_length(text) <= max_bytes:
        return text
    return prefix(text, max_bytes - utf8_length(GAP)) + GAP if max_bytes >= utf8_length(GAP) else ""


def boundary(data: bytes, offset: int) -> int:
    """The start of the character that `offset` falls in."""
    while 0 < offset < len(data) and data[offset] & 0xC0 == 0x80:
        offset -= 1
    return min(offset, len(data))


def well_formed(text: str) -> str:
    """Replace lone surrogates, which model APIs reject, with U+FFFD. The size stays the same."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def count_lines(text: str) -> int:
    """The number of lines, counting a last one that has no line feed."""
    ended = text.count("\n")
    return ended + 1 if text and not text.endswith("\n") else ended
