"""YAML, one document or many.

Nodes are built from the parser's events, so no tag is ever constructed, and scalars are typed
as JSON would type them: `no`, `007` and `2024-01-01` stay text.
"""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

from sandbox.reader.formats.data.nested import nested_document
from sandbox.reader.formats.data.nodes import LARGEST_TREE, Branch, Leaf, Node
from sandbox.reader.formats.line_scan import SAMPLE_CHARACTERS
from sandbox.reader.formats.model import (
    Claims,
    Composite,
    Document,
    Evidence,
    Fit,
    NotThisFormat,
    Value,
)
from sandbox.reader.formats.rows.values import plain_number

_DEEPEST = 200
_KEY = r"""(?![0-9a-f]{8}:)(?:[\w./$@-]+|"[^"\n]*"|'[^'\n]*'):(?: |$)"""
# Reports have keys of several words too, so those count only among the documents of a stream.
_WORDY_KEY = re.compile(r"^( *(?:- +)*)\w[^:#\n]{0,60}:(?= |$)", re.MULTILINE)
_ENTRY = re.compile(rf" *(?:- +)*{_KEY}")
_OPENS_BLOCK = re.compile(r"[:-] +[|>][-+\d]*$")
_START = re.compile(rf"^(?:---(?: |$)|- &|(?:- +)?{_KEY})", re.MULTILINE)
_FENCE = re.compile(r"^```ya?ml\n", re.MULTILINE)
_REMARK = re.compile(r"\s*(?:#|%|--- )")
_CONSTANTS: dict[str, Value] = {"": None, "~": None, "null": None, "true": True, "false": False}


def recognise(sample: str) -> Fit:
    sample = _with_plain_keys(sample)
    start = _start(sample)
    if start is None or "[ref=" in sample:  # A page snapshot is YAML only in name.
        return Fit.NONE
    entries = items = others = nested = 0
    block_indent = None
    for line in sample[start:].split("\n")[:400]:
        content = line.lstrip(" ")
        indent = len(line) - len(content)
        if not content or (block_indent is not None and indent > block_indent):
            continue
        block_indent = indent if _OPENS_BLOCK.search(line) else None
        if _ENTRY.match(line):
            entries += 1
            if indent:
                nested += 1
        elif content.startswith(("- ", "#", "---", "```")) or indent:
            items += 1
        else:
            others += 1
    if entries < 3 or others > entries / 20 or entries < items / 10:
        return Fit.NONE
    if _repeats_keys(sample[start:]):
        return Fit.NONE
    return Fit.LIKELY if nested and entries > items / 2 else Fit.POSSIBLE


def parse(text: str) -> Document | Composite:
    import yaml

    start = _start(_with_plain_keys(text[:SAMPLE_CHARACTERS]))
    if start is None or len(text) > LARGEST_TREE:
        raise NotThisFormat
    end = text.find("\n```", start)
    builder = _YamlBuilder(text, start)
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        builder.read(yaml.parse(text[start : end if end > 0 else None], loader))
    except (yaml.YAMLError, UnicodeError):
        builder.break_off()
    values = builder.documents
    if not values or values[-1].end - values[0].start < 0.5 * (len(text) - start):
        raise NotThisFormat
    # Its grammar accepts any lines of `key: value`, and much prose besides.
    evidence = Evidence.PARSER if builder.is_nested and values[-1].complete else Evidence.SHAPE
    doubt = f"{builder.unexpanded:,} of its aliases would grow too large, and are left as `*name`."
    doubts = [doubt] if builder.unexpanded else []
    return nested_document("YAML", text, values, _REMARK, Claims(evidence, doubts=doubts))


def _with_plain_keys(sample: str) -> str:
    """Of the same length, with each key of a stream as one word."""
    if sample.count("\n---\n") < 2:
        return sample
    return _WORDY_KEY.sub(
        lambda key: key[1] + re.sub(r"[^\w:]", "_", key[0][len(key[1]) :]), sample
    )


def _repeats_keys(sample: str) -> bool:
    """Whether top-level keys come back, as in the stanzas of `apt show`, which are not YAML."""
    keys = re.findall(rf"^{_KEY}", sample.partition("\n---")[0], re.MULTILINE)
    return len(set(keys)) < 0.8 * len(keys)


def _start(sample: str) -> int | None:
    """Where the YAML begins, after comments or a sentence or two."""
    if fence := _FENCE.search(sample, 0, 1000):
        return fence.end()
    first = _START.search(sample)
    if not first:
        return None
    before = sample[: first.start()].split("\n")
    return first.start() if sum(line[:1] not in "#%" for line in before) <= 2 else None


class _YamlBuilder:
    def __init__(self, text: str, offset: int) -> None:
        self.documents: list[Node] = []
        self.is_nested = False
        self.unexpanded = 0
        self._text = text
        self._offset = offset
        self._open: list[tuple[Branch, str | None, int]] = []
        self._keys: list[Node | None] = []
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._nodes = 0

    def read(self, events: Iterable[Any]) -> None:
        for event in events:
            kind = type(event).__name__
            start, end = event.start_mark.index + self._offset, event.end_mark.index + self._offset
            self._nodes += 1
            if kind == "ScalarEvent":
                leaf = Leaf(start, end, event.value if event.style else _typed(event.value))
                self._add(leaf, event.anchor, 1)
            elif kind in ("MappingStartEvent", "SequenceStartEvent"):
                self._begin(Branch(start, keyed=kind == "MappingStartEvent"), event.anchor)
            elif kind in ("MappingEndEvent", "SequenceEndEvent"):
                self._finish(end if end > start else 0)
            elif kind == "AliasEvent":
                self._alias(event.anchor, start, end)

    def break_off(self) -> None:
        while self._open:
            self._open[-1][0].complete = False
            self._finish(0)
        if self.documents:
            self.documents[-1].complete = False

    def _begin(self, branch: Branch, anchor: str | None) -> None:
        if len(self._open) > _DEEPEST:
            raise NotThisFormat
        if self._open:
            self.is_nested = True
        self._open.append((branch, anchor, self._nodes))
        self._keys.append(None)

    def _finish(self, end: int) -> None:
        branch, anchor, nodes_before = self._open.pop()
        self._keys.pop()
        branch.end = max(branch.end, end)
        self._add(branch, anchor, self._nodes - nodes_before)

    def _alias(self, anchor: str, start: int, end: int) -> None:
        """Expands an alias, unless aliases of aliases have made the value outgrow its text."""
        node, weight = self._anchors.get(anchor, (None, 0))
        if node is None or self._nodes + weight > 2 * len(self._text):
            if node is not None:
                self.unexpanded += 1
            self._add(Leaf(start, end, self._text[start:end]), None, 1)
        else:
            self._nodes += weight
            self._add(Leaf(start, end, node.value()), None, weight)

    def _add(self, node: Node, anchor: str | None, weight: int) -> None:
        if anchor:
            self._anchors[anchor] = node, weight
        if not self._open:
            if isinstance(node, Branch):
                self.documents.append(node)
            elif node.end > node.start:
                raise NotThisFormat
            return
        parent, key = self._open[-1][0], self._keys[-1]
        if parent.keys is None:
            has_dash = self._text.endswith("- ", 0, node.start)
            parent.add(node, start=node.start - 2 if has_dash else node.start)
        elif key is None:
            self._keys[-1] = node
        else:
            self._keys[-1] = None
            self._add_entry(parent, key, node)

    def _add_entry(self, parent: Branch, key: Node, node: Node) -> None:
        name = key.value()
        if name == "<<" and (sources := _merged(node.value())):
            known = set(parent.keys or ())
            for inherited, value in chain.from_iterable(source.items() for source in sources):
                if inherited not in known:
                    known.add(inherited)
                    parent.add(Leaf(node.start, node.end, value), inherited, key.start)
        else:
            written = name if isinstance(name, str) else self._text[key.start : key.end]
            parent.add(node, written, key.start)


def _merged(value: Any) -> list[dict[str, Any]]:
    """The mappings that a merge key names: one, or a list of them."""
    sources = value if isinstance(value, list) else [value]
    return sources if all(isinstance(source, dict) for source in sources) else []


def _typed(plain: str) -> Value:
    number = plain_number(plain)
    return _CONSTANTS.get(plain.lower(), plain) if number is None else number
