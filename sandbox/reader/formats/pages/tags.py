"""Reads HTML as a flow of openings, closings and text, in which whatever opens also closes.

It builds no tree, so that no depth is too great and time and memory follow the page's length.
"""

import re
from collections import Counter
from collections.abc import Callable
from html.parser import HTMLParser
from typing import Protocol

Attributes = dict[str, str | None]
Closer = Callable[[], object]

_VOID = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param"}
    | {"source", "track", "wbr"}
)
# For a tag that needs no end tag: the open elements that it ends, and those that shield them.
_ENDS = {
    "li": (("li",), ("ul", "ol", "menu", "table")),
    **dict.fromkeys(("dt", "dd"), (("dt", "dd"), ("dl", "table"))),
    **dict.fromkeys(("td", "th"), (("td", "th"), ("table",))),
    "tr": (("tr", "td", "th"), ("table",)),
    "p": (("p",), ("table", "div", "blockquote", "li")),
    "a": (("a",), ("table",)),
    "option": (("option",), ()),
    "body": (("head", "title"), ()),
}
_NEEDS_AN_END = ("div", "table", "ul", "ol", "section", "main", "article", "pre", "script", "style")
# What browsers take, but makes the parser of some Python versions raise or swallow what follows.
_MENDS = (
    (re.compile(r"<!\[(?!CDATA\[)"), "<! ["),
    (re.compile(r"<!---?>"), ""),
    (re.compile(r"</(script|style)[\s/][^<>]*+>", re.I), r"</\1>"),
    (re.compile(r"&#(?=\d{100})"), "&amp;#"),
)


class Listener(Protocol):
    """Is told of each element and each piece of text, in order."""

    def open(self, tag: str, attributes: Attributes) -> list[Closer]:
        """Gives what to call when the element closes."""

    def text(self, text: str) -> None: ...


def read_tags(html: str, listener: Listener) -> bool:
    """Tells the listener all of the page, and returns whether it stops inside an element."""
    for pattern, mended in _MENDS:
        html = pattern.sub(mended, html)
    reader = _TagReader(listener)
    reader.feed(f"{html}\n")
    # What is left is an unended tag or comment. `close` would drop it, or take quadratic time.
    listener.text(reader.rawdata)
    is_cut = bool(reader.rawdata.strip()) or any(map(reader.depths.get, _NEEDS_AN_END))
    reader.close_to(0)
    return is_cut and not reader.endings["html"] + reader.endings["body"]


class _TagReader(HTMLParser):
    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._listener = listener
        self._open: list[tuple[str, list[Closer]]] = []
        self.depths: dict[str, list[int]] = {}
        """Where the open elements of each name are in `_open`."""
        self.endings: Counter[str] = Counter()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _ENDS:
            ended, shields = _ENDS[tag]
            shield = max(map(self._innermost, shields), default=-1)
            if depths := [depth for depth in map(self._innermost, ended) if depth > shield]:
                self.close_to(min(depths))
        self.depths.setdefault(tag, []).append(len(self._open))
        self._open.append((tag, self._listener.open(tag, dict(attrs))))
        if tag in _VOID:
            self.close_to(len(self._open) - 1)

    def handle_endtag(self, tag: str) -> None:
        self.endings[tag] += 1
        depth = self._innermost(tag)
        # An end tag in a table closes nothing around that table.
        if depth >= 0 and (depth >= self._innermost("table") or tag in ("body", "html")):
            self.close_to(depth)

    def handle_data(self, data: str) -> None:
        self._listener.text(data)

    def unknown_decl(self, data: str) -> None:
        self._listener.text(data.removeprefix("CDATA["))

    def close_to(self, depth: int) -> None:
        while len(self._open) > depth:
            tag, closers = self._open.pop()
            self.depths[tag].pop()
            for close in reversed(closers):
                close()

    def _innermost(self, tag: str) -> int:
        return depths[-1] if (depths := self.depths.get(tag)) else -1
