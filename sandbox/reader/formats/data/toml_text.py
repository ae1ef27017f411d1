"""TOML that is mostly arrays of tables, as lock files are. Other TOML reads as settings."""

import json
import re
from typing import Any

from sandbox.reader.formats.data.nested import nested_document
from sandbox.reader.formats.data.nodes import Branch, Leaf, list_of
from sandbox.reader.formats.model import Composite, Document, Fit, NotThisFormat, Span

_HEADER = re.compile(r"^\[\[?(?P<key>[\w-]++)(?:\.[^\n]*)?\]", re.MULTILINE)
_FEWEST_ITEMS = 3
_LARGEST = 5_000_000  # The standard library reads about 1 MB a second.


def recognise(sample: str) -> Fit:
    return (
        Fit.CERTAIN
        if re.search(r"^\[\[[\w-]++\]\] *+\n[\w-]++ *+= *+\S", sample[:4000], re.M)
        else Fit.NONE
    )


def parse(text: str) -> Document | Composite:
    import tomllib

    if len(text) > _LARGEST:
        raise NotThisFormat
    try:
        # By way of JSON, which has dates as text.
        whole: dict[str, Any] = json.loads(json.dumps(tomllib.loads(text), default=str))
    except (ValueError, RecursionError):
        raise NotThisFormat from None
    places, items = _places(text)
    arrays = {
        key: [Leaf(*span, item) for span, item in zip(spans, whole[key], strict=True)]
        for key, spans in items.items()
        if isinstance(whole.get(key), list) and len(whole[key]) == len(spans)
    }
    listed = sum(node.end - node.start for nodes in arrays.values() for node in nodes)
    if max(map(len, arrays.values()), default=0) < _FEWEST_ITEMS or listed < len(text) / 3:
        raise NotThisFormat
    root = Branch(0, keyed=True)
    for key, value in whole.items():
        place = places.get(key, places[""])
        root.add(list_of(arrays[key]) if key in arrays else Leaf(*place, value), key)
    root.end = len(text)
    return nested_document("TOML", text, [root])


def _places(text: str) -> tuple[dict[str, Span], dict[str, list[Span]]]:
    """Where each top-level table lies, and each item of an array with its own tables."""
    headers = list(_HEADER.finditer(text))
    edges = [*(header.start() for header in headers), len(text)]
    places = {"": (0, edges[0])}
    items: dict[str, list[Span]] = {}
    previous = ""
    for header, after in zip(headers, edges[1:], strict=True):
        key, start = header["key"], header.start()
        end = start + len(text[start:after].rstrip())
        if text.startswith(f"[[{key}]]", start):
            items.setdefault(key, []).append((start, end))
        elif key == previous and key in items:
            items[key][-1] = items[key][-1][0], end
        if key == previous or key not in places:
            places[key] = places.get(key, (start, end))[0], end
        previous = key
    return places, items
