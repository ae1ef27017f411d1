"""What each HTML element becomes in Markdown. Only scripts and styles leave no text."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urljoin

from sandbox.reader.formats.pages._markdown_lines import Lines, Margin, Mark
from sandbox.reader.formats.pages._tags import Attributes, Closer

_PARAGRAPHS = frozenset(
    {"address", "article", "aside", "body", "caption", "center", "details", "dialog", "div", "dl"}
    | {"fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "main"}
    | {"nav", "noscript", "p", "section", "summary", "template"}
)
_LINES = frozenset(("br", "dd", "dt"))
_SET_APART = frozenset(("button", "label", "option", "select", "svg", "text", "textarea"))
_MARKS = {
    **dict.fromkeys(("b", "strong"), ("**", "**")),
    **dict.fromkeys(("em", "i"), ("*", "*")),
    **dict.fromkeys(("code", "kbd", "samp", "tt"), ("`", "`")),
    **dict.fromkeys(("del", "s", "strike"), ("~~", "~~")),
    "q": ('"', '"'),
    "sup": ("^", ""),  # or else 10<sup>6</sup> reads 106
}
_HIDING = re.compile(r"display\s*+:\s*+none|visibility\s*+:\s*+hidden", re.I)
_LANGUAGE = re.compile(r"\b(?:language|lang)-([\w+#-]{1,30})")
_ANCHOR_SIGNS = "¶#§\u200b"
_WIDEST_SPAN = 30
_LONGEST_BASE = 500
_PLACEHOLDER = 30
"""Characters in the likes of "Loading, please wait…"."""


@dataclass(slots=True)
class _Table:
    has_header: bool = False
    row: int = 0
    column: int = 0
    written: int = 0
    """The cells of this row so far, which spans put behind `column`."""
    taken_until: dict[int, int] = field(default_factory=dict)
    """For a column, the first row that a cell above does not reach into."""


class Rendering:
    """Listens to `read_tags`."""

    def __init__(self, base_url: str | None) -> None:
        self.lines = Lines()
        self.title: list[str] = []
        self.shown = 0
        """Characters that a browser which runs scripts would show before they run."""
        self.has_script = False
        self.has_mount = False
        """Whether an element seems to wait for a script to fill it."""
        self._base = base_url
        self._within: Counter[str] = Counter()
        self._code: list[str] = []
        self._language = ""
        self._numbers: list[int | None] = [None]
        self._tables = [_Table()]
        self._openers: dict[str, Callable[[str, Attributes], list[Closer]]] = {
            **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), self._heading),
            **dict.fromkeys(("ul", "ol", "menu"), self._list),
            **dict.fromkeys(("td", "th"), self._cell),
            **dict.fromkeys(("img", "iframe"), self._embedded),
            **dict.fromkeys(_MARKS, self._emphasis),
            **dict.fromkeys(_PARAGRAPHS | _LINES, self._block),
            **dict.fromkeys(_SET_APART, self._spaced),
            "a": self._link,
            "base": self._rebase,
            "blockquote": self._quote,
            "input": self._input,
            "li": self._item,
            "pre": self._preformatted,
            "script": self._program,
            "style": self._program,
            "table": self._table,
            "title": self._title,
            "tr": self._row,
        }

    def open(self, tag: str, attributes: Attributes) -> list[Closer]:
        if self._within["title"]:  # A title holds no elements, so its end tag is missing.
            self._within["title"] = 0
        if self._within["pre"] and tag not in ("script", "style"):
            return self._in_code(tag, attributes)
        closers = opener(tag, attributes) if (opener := self._openers.get(tag)) else []
        if tag in ("noscript", "svg"):
            closers.append(self._enter(tag))
        if tag == "template" or "hidden" in attributes or _is_styled_away(attributes):
            closers += (self._enter("hidden"), self._mark("hidden", "(hidden: ", ")"))
        if "-" in tag or tag == "main" or (tag == "div" and "id" in attributes):
            closers.append(partial(self._note_mount, self.shown))
        return closers

    def text(self, text: str) -> None:
        within = self._within
        if within["program"]:
            return
        if within["title"]:
            self.title.append(text)
            return
        if not (within["noscript"] or within["hidden"]):
            self.shown += len(text.strip())
        if within["pre"]:
            self._code.append(text)
        elif not (within["anchor"] and text and not text.strip(_ANCHOR_SIGNS)):
            self.lines.write(text)

    def _enter(self, state: str) -> Closer:
        def leave() -> None:
            self._within[state] = max(0, self._within[state] - 1)

        self._within[state] += 1
        return leave

    def _mark(self, kind: str, opening: str, closing: str) -> Closer:
        self.lines.mark(kind, mark := Mark(opening, closing))
        return partial(self.lines.unmark, kind, mark)

    def _note_mount(self, shown_before: int) -> None:
        self.has_mount |= self.shown - shown_before <= _PLACEHOLDER

    def _program(self, tag: str, attributes: Attributes) -> list[Closer]:
        self.has_script |= tag == "script" and "json" not in (attributes.get("type") or "")
        return [self._enter("program")]

    def _title(self, tag: str, attributes: Attributes) -> list[Closer]:
        is_the_pages = not (self.title or self._within["svg"])
        return [self._enter("title")] if is_the_pages else self._spaced(tag, attributes)

    def _block(self, tag: str, attributes: Attributes) -> list[Closer]:
        is_tight = tag in _LINES or len(self._numbers) > 1
        part = partial(self.lines.part, 1 if is_tight else 2)
        part()
        return [part]

    def _spaced(self, tag: str, attributes: Attributes) -> list[Closer]:
        self.lines.write(" ")
        return [partial(self.lines.write, " ")]

    def _heading(self, tag: str, attributes: Attributes) -> list[Closer]:
        def begin(level: int) -> None:
            self.lines.end(2)  # even a row: a table with headings only lays out the page
            self.lines.heading = level

        begin(int(tag[1]))
        return [partial(begin, 0)]

    def _emphasis(self, tag: str, attributes: Attributes) -> list[Closer]:
        opening, closing = _MARKS[tag]
        if self._within["code"] and tag != "sup":
            return []
        return [self._mark(opening, opening, closing)] + (
            [self._enter("code")] if opening == "`" else []
        )

    def _link(self, tag: str, attributes: Attributes) -> list[Closer]:
        target = (attributes.get("href") or "").strip()
        if target.startswith("#"):
            return [self._enter("anchor")]
        if not target or target.lower().startswith("javascript:"):
            return []
        return [self._mark("link", "[", f"]({self._address(target)})")]

    def _embedded(self, tag: str, attributes: Attributes) -> list[Closer]:
        name = attributes.get("alt") or attributes.get("title") or "frame" * (tag == "iframe")
        if source := attributes.get("src"):
            self.lines.write(f"{'!' * (tag == 'img')}[{name}]({self._address(source)})")
        elif tag == "img":
            self.lines.write(name)
        return []

    def _input(self, tag: str, attributes: Attributes) -> list[Closer]:
        kind = (attributes.get("type") or "").lower()
        if kind in ("checkbox", "radio"):
            if "checked" in attributes or len(self._numbers) > 1:
                self.lines.write(" [x] " if "checked" in attributes else " [ ] ")
        elif kind not in ("hidden", "password"):
            self.lines.write(f" {attributes.get('value') or attributes.get('placeholder') or ''} ")
        return []

    def _rebase(self, tag: str, attributes: Attributes) -> list[Closer]:
        if len(base := self._address(attributes.get("href") or "")) <= _LONGEST_BASE:
            self._base = base
        return []

    def _address(self, target: str) -> str:
        if target.startswith("data:"):
            return "data:…"
        try:
            target = urljoin(self._base or "", target.strip())
        except ValueError:
            target = target.strip()
        return "%20".join(target.split())

    def _indented(self, margin: Margin, breaks: int) -> list[Closer]:
        self.lines.part(breaks)
        self.lines.margins.append(margin)
        return [self.lines.margins.pop, partial(self.lines.part, breaks)]

    def _quote(self, tag: str, attributes: Attributes) -> list[Closer]:
        return self._indented(Margin("> ", "> "), 2)

    def _list(self, tag: str, attributes: Attributes) -> list[Closer]:
        closers = self._block(tag, attributes)
        self._numbers.append(_number(attributes, "start") if tag == "ol" else None)
        return [*closers, self._numbers.pop]

    def _item(self, tag: str, attributes: Attributes) -> list[Closer]:
        bullet = "- "
        if (number := self._numbers[-1]) is not None:
            number = _number(attributes, "value", number)
            bullet, self._numbers[-1] = f"{number}. ", number + 1
        return self._indented(Margin(bullet, " " * len(bullet)), 1)

    def _preformatted(self, tag: str, attributes: Attributes) -> list[Closer]:
        self.lines.end(2)
        self._code, self._language = [], ""
        self._in_code(tag, attributes)
        return [self._fence, self._enter("pre")]

    def _in_code(self, tag: str, attributes: Attributes) -> list[Closer]:
        if tag in ("pre", "code") and (named := _LANGUAGE.search(attributes.get("class") or "")):
            self._language = named[1]
        if tag == "br":
            self._code.append("\n")
        is_line = tag in _PARAGRAPHS or tag in ("li", "tr")
        return [self._end_code_line] if is_line else []

    def _end_code_line(self) -> None:
        if self._code and not self._code[-1].endswith("\n"):
            self._code.append("\n")

    def _fence(self) -> None:
        if code := "".join(self._code).lstrip("\n").rstrip():
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
            self.lines.block(f"{fence}{self._language}\n{code}\n{fence}")

    def _table(self, tag: str, attributes: Attributes) -> list[Closer]:
        self.lines.end(2)
        self._tables.append(_Table())
        return [partial(self.lines.end, 2), self._tables.pop, self._end_row]

    def _row(self, tag: str, attributes: Attributes) -> list[Closer]:
        self._end_row()
        self._tables[-1].row += 1
        return [self._end_row]

    def _end_row(self) -> None:
        table = self._tables[-1]
        table.has_header |= self.lines.end_row(is_header=not table.has_header)
        table.column = table.written = 0

    def _cell(self, tag: str, attributes: Attributes) -> list[Closer]:
        """Spans leave empty cells, so that each value stays under its header."""
        table = self._tables[-1]
        while table.taken_until.get(table.column, 0) > table.row:
            table.column += 1
        self.lines.begin_cell(skipped=table.column - table.written)
        table.written = table.column + 1
        width = max(1, min(_number(attributes, "colspan"), _WIDEST_SPAN))
        if (height := _number(attributes, "rowspan")) > 1:
            for column in range(table.column, min(table.column + width, _WIDEST_SPAN)):
                table.taken_until[column] = table.row + height
        table.column += width
        return []


def _number(attributes: Attributes, name: str, default: int = 1) -> int:
    written = (attributes.get(name) or "").strip()
    return int(written) if written.isdecimal() and len(written) < 10 else default


def _is_styled_away(attributes: Attributes) -> bool:
    style = attributes.get("style")
    return bool(style and _HIDING.search(style))
