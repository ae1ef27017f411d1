"""Nested values that know where each of their parts lies in the text.

A parser fills `Branch` and `Leaf`. For JSON and Python's literals a `Syntax` scans the brackets
instead: mostly only offsets are held, and a record is decoded when it is asked for.
"""

import re
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, repeat
from operator import add
from typing import Any, NamedTuple

from sandbox.reader.formats.model import NotThisFormat

MAX_DEPTH = 500
LARGEST_TREE = 25_000_000
"""Built nodes take some twenty times their text in memory, so past this YAML and XML stay text."""

_LONGEST_REMARK = 2000
_DEEPEST_ENVELOPE = 12
_EAGER_NODES = 400
_BETWEEN_RUNS = 64


class Members(NamedTuple):
    """The parts of a list or an object. Offsets come first, so a part need not be built."""

    keys: Sequence[str] | None
    """None for a list."""
    starts: Sequence[int]
    """Where each member begins, its key included."""
    ends: Sequence[int]
    node: Callable[[int], "Node"]
    decoded: Mapping[int, Any] = {}
    """Objects kept from the first reading, by offset. A digest and a query read them all."""

    def value(self, index: int) -> Any:
        return self.decoded.get(self.starts[index]) or self.node(index).value()

    def size(self, index: int) -> int:
        return self.ends[index] - self.starts[index]


class Node(ABC):
    """A value and its span in the text."""

    __slots__ = ("complete", "end", "start")

    def __init__(self, start: int, end: int) -> None:
        self.start = start
        self.end = end
        self.complete = True
        """False when the text broke off inside it; `end` is then where reading stopped."""

    @abstractmethod
    def members(self) -> Members | None:
        """None for a scalar."""

    def value(self) -> Any:
        """As `json.loads` would give it."""
        members = self.members()
        assert members is not None, "a scalar knows its own value"
        values = [members.node(index).value() for index in range(len(members.starts))]
        return values if members.keys is None else dict(zip(members.keys, values, strict=True))


class Leaf(Node):
    """A scalar, or a value whose parts have no places of their own."""

    __slots__ = ("content",)

    def __init__(self, start: int, end: int, content: Any) -> None:
        super().__init__(start, end)
        self.content = content

    def members(self) -> None:
        return None

    def value(self) -> Any:
        return self.content


class Branch(Node):
    """A list or an object that a parser fills member by member."""

    __slots__ = ("children", "keys", "starts")

    def __init__(self, start: int, *, keyed: bool) -> None:
        super().__init__(start, start)
        self.keys: list[str] | None = [] if keyed else None
        self.starts: list[int] = []
        self.children: list[Node] = []

    def add(self, child: Node, key: str = "", start: int | None = None) -> None:
        if self.keys is not None:
            self.keys.append(key)
        self.starts.append(child.start if start is None else start)
        self.children.append(child)
        self.end = max(self.end, child.end)

    def members(self) -> Members:
        ends = [child.end for child in self.children]
        return Members(self.keys, self.starts, ends, self.children.__getitem__)


def list_of(nodes: Sequence[Node]) -> Branch:
    """A list node that holds the nodes."""
    branch = Branch(nodes[0].start, keyed=False)
    for node in nodes:
        branch.add(node)
    branch.complete = nodes[-1].complete
    return branch


class Syntax(ABC):
    """One notation over one text. Its methods raise ValueError where the text is broken."""

    separator = re.compile(r"[\s,]*")

    def __init__(self, text: str) -> None:
        self.text = text
        # Opening an envelope as it is met saves reading the list inside it twice.
        self.eager = _EAGER_NODES
        self.decoded: dict[int, Any] = {}

    @abstractmethod
    def opening(self, start: int) -> tuple[int, str, bool] | None:
        """For a container: where its members begin, its closer, and whether they have keys."""

    @abstractmethod
    def key(self, start: int) -> tuple[str, int]:
        """A member's key, and where its value begins."""

    @abstractmethod
    def skip(self, start: int) -> int:
        """Where the value that begins here ends."""

    @abstractmethod
    def decode(self, node: "Bracketed") -> Any: ...

    def run(self, start: int) -> tuple[list[int], int]:
        """For speed: the lengths of some items from here on, and of the gap after each."""
        return [], 0

    def after_separator(self, position: int) -> int:
        match = self.separator.match(self.text, position)
        return match.end() if match else position

    def values(self, opener: re.Pattern[str], start: int) -> list[Node]:
        """The value at `start` and those that follow, each on a new line or right behind."""
        found: list[Node] = []
        while True:
            node = self.value_at(start, eagerly=not found)
            if node.end > start + 1:
                found.append(node)
            match = opener.search(self.text, node.end, node.end + _LONGEST_REMARK)
            if not match or not node.complete:
                break
            start = match.start()
            if self.text[node.end : start].rpartition("\n")[2].strip(" \t,"):
                break
        if sum(node.end - node.start for node in found) < 0.6 * len(self.text.strip()):
            raise NotThisFormat
        return found

    def value_at(self, start: int, *, eagerly: bool, depth: int = 0) -> "Bracketed":
        """The value that begins here, or as much of it as can be read."""
        node = Bracketed(self, start, start)
        can_open = depth < _DEEPEST_ENVELOPE
        if eagerly and can_open and self.eager > 0 and self.opening(start):
            self.eager -= 1
            node.scan(depth)
            return node
        try:
            node.end = self.skip(start)
        except ValueError:
            node.complete = False
            if can_open and self.opening(start):
                node.scan(depth)
        return node


class Bracketed(Node):
    """A value that is scanned and decoded only when its parts are asked for."""

    __slots__ = ("_members", "syntax")

    def __init__(self, syntax: Syntax, start: int, end: int) -> None:
        super().__init__(start, end)
        self.syntax = syntax
        self._members: Members | None = None

    def value(self) -> Any:
        return self.syntax.decode(self) if self.complete else super().value()

    def members(self) -> Members | None:
        if self._members is None and self.syntax.opening(self.start):
            self.scan(0)
        return self._members

    def scan(self, depth: int) -> None:
        syntax, text = self.syntax, self.syntax.text
        opening = syntax.opening(self.start)
        assert opening is not None
        end, closer, keyed = opening
        keys: list[str] = []
        starts, ends = array("I"), array("I")
        values = array("I") if keyed else starts
        opened: dict[int, Node] = {}
        position = syntax.after_separator(end)
        while not (closed := text.startswith(closer, position)):
            if not keyed and len(starts) % _BETWEEN_RUNS == 1:
                position = self._take_runs(position, starts, ends)
            try:
                key, begin = syntax.key(position) if keyed else ("", position)
            except ValueError:
                break
            child = syntax.value_at(begin, eagerly=keyed or not starts, depth=depth + 1)
            if child.end == begin:
                break
            if child._members is not None:
                opened[len(starts)] = child
            if keyed:
                keys.append(key)
                values.append(begin)
            starts.append(position)
            ends.append(end := child.end)
            position = syntax.after_separator(end)
            if not child.complete:
                break
        self.complete = closed
        self.end = position + 1 if closed else end

        def node(index: int) -> Node:
            return opened.get(index) or Bracketed(syntax, values[index], ends[index])

        self._members = Members(keys if keyed else None, starts, ends, node, syntax.decoded)

    def _take_runs(self, position: int, starts: "array[int]", ends: "array[int]") -> int:
        """Adds runs of simple items in bulk, and returns where the next item begins."""
        while (run := self.syntax.run(position))[0]:
            lengths, gap = run
            edges = list(accumulate(map(add, lengths, repeat(gap)), initial=position))
            position = edges.pop()
            starts.fromlist(edges)
            ends.fromlist(list(map(add, edges, lengths)))
        return position
