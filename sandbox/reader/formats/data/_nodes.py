"""A nested value together with where each of its parts lies in the text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

MAX_DEPTH = 500
LARGEST_TREE = 25_000_000
"""Built nodes take some twenty times their text in memory, so past this YAML and XML stay text."""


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
    branch = Branch(nodes[0].start, keyed=False)
    for node in nodes:
        branch.add(node)
    branch.complete = nodes[-1].complete
    return branch
