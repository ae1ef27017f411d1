"""The digest of a text that could not be parsed in time. It needs no format, and claims nothing."""

from policies.base.utf8 import GAP, clip, count_lines, utf8_length

MORE = "More: ctx_search, ctx_query or ctx_read with this source."
DOUBT = "It could not be analysed within the limits, so only its two ends are shown."


def headline(handle: str, stored_bytes: int, text: str) -> str:
    return f"Stored as source {handle}: {stored_bytes:,} B, {count_lines(text):,} lines."


def digest(handle: str, stored_bytes: int, text: str, budget: int) -> str:
    head = f"{headline(handle, stored_bytes, text)}\nDoubt: {DOUBT}"
    room = max((budget - utf8_length(head) - utf8_length(MORE)) // 2 - 8, 4)
    # Cut from its end, where a failure or a total would be.
    last = clip(text[-room:][::-1], room).removesuffix(GAP)[::-1]
    return clip(f"{head}\n{clip(text[: room + 1], room)}\n{GAP}{last}\n{MORE}", budget)
