"""The start of a text, with the labels in it, by which its divisions are weighed."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sandbox.reader.formats.items.labels import is_in_fence, labels_in

LINE = re.compile(r"^[ \t]*+\S.*", re.M)
_CHARACTERS, _LINES = 400_000, 2000


class Occurrence(NamedTuple):
    """A label at one place."""

    at: int
    """Where its line begins."""
    name: str
    line_length: int
    """0 for a label that does not open its line."""
    is_address: bool


class Sample:
    """As much of a text as shows its layout."""

    def __init__(self, text: str) -> None:
        self.labels: list[Occurrence] = []
        end, is_code = min(len(text), _CHARACTERS), False
        for number, line in enumerate(LINE.finditer(text, 0, end)):
            if number > _LINES:
                end = line.start()
                break
            is_code = is_in_fence(line[0], is_code)
            for label in () if is_code else labels_in(line[0]):
                length = 0 if label.start else len(line[0])
                is_address = line[0].startswith(("http://", "https://"), label.end)
                self.labels.append(Occurrence(line.start(), label.name, length, is_address))
        self.text, self.is_whole = text[:end], end == len(text)
        self._places = [label.at for label in self.labels]

    def labels_between(self, start: int, end: int) -> Sequence[Occurrence]:
        return self.labels[bisect_left(self._places, start) : bisect_left(self._places, end)]

    def anchor(self) -> str | None:
        """The first of the labels that open lines most often."""
        counts = Counter(label.name for label in self.labels if label.line_length)
        most = max(counts.values(), default=0)
        return next((name for name, count in counts.items() if count >= max(most * 0.9, 2)), None)
