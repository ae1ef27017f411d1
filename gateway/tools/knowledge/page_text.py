"""The text to store for a fetched page: Markdown if it is HTML."""

import codecs
import re
from typing import NamedTuple

from policies.base.decoding import to_text
from policies.base.utf8 import clip
from sandbox.fetch import FetchError, Page
from sandbox.workers.reader_client import ReaderClient

_HTML = re.compile(rb"\s*(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)
_DECLARED = re.compile(rb"<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=[\s\"']*([\w-]+)", re.I)
# As in browsers, these labels mean the larger encoding that pages so labelled really use.
_SUPERSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")


def _charset(page: Page) -> str | None:
    """The one that the header or the page declares, if it is a charset."""
    declared = _DECLARED.search(page.body[:4096])
    try:
        name = codecs.lookup(page.charset or (declared[1].decode() if declared else "")).name
        "".encode(name)  # Refuses codecs that are not for text, such as rot13.
    except (LookupError, ValueError):
        return None
    return None if name in _NOT_CHARSETS else _SUPERSETS.get(name, name)


class PageText(NamedTuple):
    text: str
    is_shell: bool = False
    """Whether the page has next to no text until its scripts run."""


def text_of(page: Page, reader: ReaderClient) -> PageText:
    text = to_text(page.body, _charset(page))
    if text is None:
        kind = clip(page.media_type, 60) or "unknown type"
        raise FetchError(f"It is binary ({kind}). Download and convert it with ctx_execute.")
    if not ("html" in page.media_type or (not page.media_type and _HTML.match(page.body))):
        return PageText(text)
    title, markdown, is_shell = reader.render(text, page.url)
    if not markdown.strip():
        return PageText(text, is_shell)  # It has no text, but its scripts may hold its data.
    has_heading = not title or markdown.lstrip().startswith("# ")
    return PageText(markdown if has_heading else f"# {title}\n\n{markdown}", is_shell)
