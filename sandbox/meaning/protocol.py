"""What the embedding worker can be asked, and what it answers."""

from sandbox.workers.messages import Message, Request
from sandbox.workers.reader_protocol import Similarity


class Passage(Message):
    """A text that gets one vector: a tool, or a stretch of a record."""

    row: int
    start: int
    """Where it begins in its record's body."""
    text: str
    name: str = ""
    """What it is called, if that should count for more than its share of the text."""


class Passages(Message):
    """Passages, in the order of their text."""

    values: list[Passage]


class Loaded(Message):
    """The model works."""

    fingerprint: str
    """A hash of its files. Only vectors with the same one can be compared."""


class Vectors(Message):
    """Passages' places and vectors. Those of several requests may be joined end to end."""

    data: bytes


class Similarities(Message):
    """For each query in turn, the nearest first. A row is there once, by its nearest passage."""

    values: list[Similarity]


class Load(Request[Loaded]):
    """Load the model that later requests use."""

    weights: str
    tokenizer: str


class Split(Request[Passages]):
    """The passages of a stored text. One that is no document has none, unless it `is_indexed`."""

    data: bytes
    hints: str
    is_indexed: bool


class Embed(Request[Vectors]):
    """The vector of each passage."""

    passages: list[Passage]


class Compare(Request[Similarities]):
    """The `count` rows of all the collections that are nearest to each query."""

    queries: list[str]
    collections: list[bytes]
    """Each is the data of some `Vectors`."""
    count: int
