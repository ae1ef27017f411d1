"""The rows, list items and cards of a page, each as one line with the refs of its controls."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sandbox.reader.formats.pages._elements import CONTROLS, INLINE, Element
from sandbox.reader.formats.pages._flat_rows import flat_rows

ROW_ROLES = frozenset(("row", "listitem", "article", "LayoutTableRow"))
_COLLECTIONS = frozenset(("list", "table", "grid", "tree", "group"))
_RUNNING_TEXT = frozenset(("cell", "gridcell", "columnheader", "rowheader", "paragraph", "heading"))
_WORD = re.compile(r"\w+")
_LARGEST, _LARGEST_CARD = 100, 30
_FEWEST_CARDS = 3
_DEEPEST = 12
_CARD_CHARACTERS = 300  # More is a section of a document.
_SEPARATORS = "|·•"


class Row(NamedTuple):
    members: Sequence[Element]
    """The first stands for the row in a search, and the others are not searched."""
    label: str
    parts: Sequence[str]

    @property
    def line(self) -> str:
        return f"{self.label}: {' | '.join(self.parts)}"

    @property
    def text(self) -> str:
        """The addresses come last, so that a cut spares the refs."""
        urls = dict.fromkeys(member.url for member in self.members if member.url)
        return self.line + f" → {' '.join(urls)}" * bool(urls)

    @property
    def controls(self) -> list[Element]:
        return [member for member in self.members if member.is_control]


def find_rows(elements: Sequence[Element], is_flat: bool) -> list[Row]:
    """In the page's order. No element is in two: an item does not hold the list inside it."""
    rows = []
    taken: set[Element] = set()

    def add(label: str, tops: Sequence[Element]) -> None:
        members = [member for top in tops for member in _members(top)]
        if len(members) <= _LARGEST and taken.isdisjoint(members):
            parts = [part for top in tops for part in pieces(top)]
            if parts[1:]:
                rows.append(Row(members, label, parts))
                taken.update(members)

    for element in elements:
        if element.role in ROW_ROLES:
            state = "" if "level" in element.states else element.states
            add(" ".join(filter(None, (element.role, element.mark, state))), [element])
    for element in elements:
        if element in taken or len(children := element.children) < _FEWEST_CARDS:
            continue
        for card in _cards(children, elements):
            add(f"item {card.mark}".rstrip(), [card])
        if is_flat:
            for run in flat_rows(children):
                add("inferred row", run)
    return sorted(rows, key=lambda row: row.members[0].index)


def pieces(element: Element, depth: int = 0) -> list[str]:
    """What it says, piece by piece. A control comes with its ref and its state."""
    inner: list[str] = []
    for part in element.content:
        if isinstance(part, str):
            inner.append(part)
        elif depth < _DEEPEST and not _stands_apart(part):
            inner += pieces(part, depth + 1)
    inner = [piece.strip() for piece in inner if piece.strip().strip(_SEPARATORS)]
    name = element.name.strip()
    if element.is_control:
        said = " ".join(piece for piece in inner if piece not in name)
        name, said = (name, said) if name or element.takes_input else (said, "")
        words = (element.role, name and f'"{name}"', element.mark, element.states, said)
        return [" ".join(filter(None, words))]
    if element.role == "ListMarker":
        return []
    if not set(_WORD.findall(" ".join(inner))).issuperset(_WORD.findall(name) or name):
        inner.insert(0, name)  # It is a label, and not made of the content.
    if element.role == "heading" and not any(child.is_control for child in element.children):
        return [f'heading "{" ".join(inner)}" {element.mark}'.rstrip()]
    return [" ".join(inner)] if inner and element.role in _RUNNING_TEXT else inner


def _stands_apart(element: Element) -> bool:
    return element.role in ROW_ROLES or (element.role in _COLLECTIONS and element.size > _LARGEST)


def _members(top: Element, depth: int = 0) -> Iterator[Element]:
    yield top
    for child in top.children if depth < _DEEPEST else ():
        if not _stands_apart(child):
            yield from _members(child, depth + 1)


def _cards(children: Sequence[Element], elements: Sequence[Element]) -> list[Element]:
    """Children with no role that are built alike, as rows made of `div`s are."""

    def build(child: Element) -> frozenset[str]:
        inside = elements[child.index : child.index + child.size]
        if sum(len(element.name) + len(element.own_text) for element in inside) > _CARD_CHARACTERS:
            return frozenset()
        return frozenset(element.role for element in inside if element.role in CONTROLS)

    builds = {c: build(c) for c in children if c.role in INLINE and 2 < c.size <= _LARGEST_CARD}
    counts = Counter(builds.values())
    return [child for child, roles in builds.items() if roles and counts[roles] >= _FEWEST_CARDS]
