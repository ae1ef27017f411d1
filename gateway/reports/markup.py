"""Builds the page's elements, sections and tables. Any string but a `Markup` is escaped."""

from collections.abc import Iterable
from html import escape

from gateway.reports import units
from policies.base import utf8


class Markup(str):
    """HTML that is safe to emit as it is."""


Content = str | Iterable["Content"] | None


def el(tag: str, *content: Content, **attributes: str | float | None) -> Markup:
    """An element. `tag` may carry classes, as in "td.number"; `data_x` becomes `data-x`."""
    name, *classes = tag.split(".")
    attributes["class"] = " ".join(filter(None, classes)) or None
    written = "".join(
        f' {key.replace("_", "-")}="{_text(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>{join(content)}</{name}>")


def join(content: Content) -> Markup:
    """Concatenate content, escaping whatever is not yet `Markup`."""
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(_text(content))
    return Markup("".join(map(join, content or ())))


def _text(text: str) -> str:
    return escape(utf8.well_formed(text))


def section(title: str, note: Content, body: Markup) -> Markup:
    return el("section", el("h2", title), el("p.note", note), body)


def table(
    headings: Iterable[str], rows: Iterable[list[Markup]], total: list[Markup] | None = None
) -> Markup:
    head = (el("th", el("button", title), scope="col") if title else el("td") for title in headings)
    body = (el("tr", row) for row in rows)
    foot = total and el("tfoot", el("tr", total))
    return el("div.scroll", el("table", el("thead", el("tr", head)), el("tbody", body), foot))


def name_cell(name: str, detail: str | None = None) -> Markup:
    name = units.escaped(utf8.clip(name, 120))
    more = detail and el("small", units.escaped(utf8.clip(detail, 200)))
    return el("th", name, more, scope="row", data_value=name)


def number_cell(count: int) -> Markup:
    return el("td", f"{count:,}", data_value=count)


def size_cell(count: int) -> Markup:
    return _amount(count, units.size(count), "bytes")


def tokens_cell(count: int) -> Markup:
    return _amount(count, units.number(count), "tokens")


def _amount(count: int, short: str, unit: str) -> Markup:
    kind = "lost" if count < 0 else "" if count else "zero"
    return el(f"td.{kind}", short, data_value=count, title=f"{count:,} {unit}")


def bars_cell(before: int, after: int, scale: int) -> Markup:
    """Two bars to one scale: a pale one for `before` and a solid one for `after`."""

    def bar(kind: str, value: int) -> Markup | None:
        return el(f"i.{kind}", style=f"width:{100 * value / scale:.2f}%") if value else None

    solid = "loss" if after > before else "capped"
    return el("td.bars", el("div", bar("net", before), bar(solid, after)))
