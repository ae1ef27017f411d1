"""Building HTML so that a string is text unless this module made it."""

from collections.abc import Iterable
from html import escape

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
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(_text(content))
    return Markup("".join(map(join, content or ())))


def _text(text: str) -> str:
    return escape(utf8.well_formed(text))
