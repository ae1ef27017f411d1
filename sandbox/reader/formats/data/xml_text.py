"""XML as data: attributes and child elements are keys, and a repeated child is a list."""

import re
from collections import defaultdict
from typing import Any

from policies.base.utf8 import encode
from sandbox.reader.formats.data.nested import nested_document
from sandbox.reader.formats.data.nodes import LARGEST_TREE, Branch, Leaf, Node, list_of
from sandbox.reader.formats.model import Composite, Document, Fit, NotThisFormat, Value
from sandbox.reader.formats.rows.values import is_label, plain_number

_DEEPEST = 100
_START = re.compile(r"^[ \t]*(?=<[?!\w])", re.MULTILINE)
_ROOT = re.compile(r"(?>\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\])?>)*+<([\w:.-]+)", re.S)
_TAG = re.compile(r"""<(?>[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_PROLOG = re.compile(r"\s*<[?!].*|[^\n]*-->$", re.DOTALL)
_OF_OTHER_FORMATS = frozenset(
    {"html", "head", "body", "div", "p", "main", "article", "section", "testsuite", "testsuites"}
)


def recognise(sample: str) -> Fit:
    start = _START.search(sample, 0, 1000)
    root = _ROOT.match(sample, start.end()) if start else None
    if not root or root[1].lower() in _OF_OTHER_FORMATS:
        return Fit.NONE
    return Fit.CERTAIN if root[0].startswith("<?xml") else Fit.LIKELY


def parse(text: str) -> Document | Composite:
    from xml.parsers import expat

    start = _START.search(text, 0, 1000)
    if not start or len(text) > LARGEST_TREE:
        raise NotThisFormat
    parser = expat.ParserCreate("utf-8")
    builder = _XmlBuilder(text, start.end(), parser)
    try:
        parser.Parse(builder.data, True)
    except expat.ExpatError:
        builder.break_off()
    builder.list_only_children()
    root = builder.root
    if root is None or root.end - start.end() < 0.6 * len(text) or builder.is_markup():
        raise NotThisFormat
    return nested_document("XML", text, [root], _PROLOG)


class _OpenTag:
    def __init__(self, tag: str, start: int, end: int, attributes: dict[str, str]) -> None:
        self.tag = tag
        self.start = start
        self.end = self.tag_end = end
        self.attributes = attributes
        self.children: dict[str, list[Node]] = {}
        self.text: list[str] = []

    def node(self, text: str) -> Node:
        if not self.attributes and not self.children:
            return Leaf(self.start, self.end, _typed(self.tag, text))
        branch = Branch(self.start, keyed=True)
        for name, value in self.attributes.items():
            key = f"@{name}" if name in self.children else name
            if not name.startswith("xmlns"):
                branch.add(Leaf(self.start, self.tag_end, _typed(name, value)), key)
        for tag, nodes in self.children.items():
            branch.add(list_of(nodes) if nodes[1:] else nodes[0], tag)
        if text:
            key = "#text" if "text" in (branch.keys or ()) else "text"
            end = self.tag_end if self.children else self.end
            branch.add(Leaf(self.start, end, _typed(self.tag, text)), key)
        branch.end = self.end
        return branch


class _XmlBuilder:
    def __init__(self, text: str, offset: int, parser: Any) -> None:
        self.root: Branch | None = None
        self.data = encode(text[offset:])
        self._text = text
        self._parser = parser
        self._byte, self._character = 0, offset
        self._open: list[_OpenTag] = []
        self._mixed_text = 0
        self._repeated: set[tuple[str, str]] = set()
        self._only_children: defaultdict[tuple[str, str], list[Branch]] = defaultdict(list)
        parser.buffer_text = True
        parser.StartElementHandler = self._begin
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = lambda data: self._open[-1].text.append(data)
        # Entities can expand without bound, so a document that declares any stays text.
        parser.EntityDeclHandler = self._refuse

    def is_markup(self) -> bool:
        """Whether it is prose with tags in it, whose order a table would lose."""
        return self._mixed_text > len(self._text) / 5

    def break_off(self) -> None:
        while self._open:
            self._close(complete=False)

    def list_only_children(self) -> None:
        """One child is a list of one if its tag repeats under any element of its parent's tag."""
        for tags in self._repeated:
            for parent in self._only_children[tags]:
                index = (parent.keys or []).index(tags[1])
                parent.children[index] = list_of([parent.children[index]])

    def _refuse(self, *_: object) -> None:
        raise NotThisFormat

    def _position(self) -> int:
        """The parser's position in characters. expat itself counts bytes."""
        byte = self._parser.CurrentByteIndex
        self._character += len(self.data[self._byte : byte].decode())
        self._byte = byte
        return self._character

    def _tag_end(self, start: int) -> int:
        tag = _TAG.match(self._text, start)
        return tag.end() if tag else start

    def _begin(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > _DEEPEST:
            raise NotThisFormat
        start = self._position()
        self._open.append(_OpenTag(tag, start, self._tag_end(start), attributes))

    def _end(self, _: str) -> None:
        element = self._open[-1]
        if element.children or not self._text.endswith("/>", 0, element.end):
            element.end = self._tag_end(self._position())
        self._close(complete=True)

    def _close(self, *, complete: bool) -> None:
        element = self._open.pop()
        text = "".join(element.text).strip() if complete else ""
        if element.children and text:
            self._mixed_text += len(text)
        node = element.node(text)
        node.complete = complete
        for tag, nodes in element.children.items():
            if len(nodes) > 1:
                self._repeated.add((element.tag, tag))
            elif isinstance(node, Branch):
                self._only_children[element.tag, tag].append(node)
        if self._open:
            self._open[-1].children.setdefault(element.tag, []).append(node)
            self._open[-1].end = node.end
        else:
            self.root = Branch(node.start, keyed=True)
            self.root.add(node, element.tag)
            self.root.complete = complete


def _typed(name: str, text: str) -> Value:
    number = None if is_label(name) else plain_number(text)
    return (text or None) if number is None else number
