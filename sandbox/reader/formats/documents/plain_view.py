"""What a text of no known format shows of itself: its start, its failures, what the call points
to, the lines that are unlike the rest, and its end.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from policies.base.utf8 import clip
from sandbox.reader.formats import seeking
from sandbox.reader.formats.documents.overview import Part, overview_with_ending
from sandbox.reader.formats.documents.passages import within
from sandbox.reader.formats.documents.plain_sections import FEWEST_HEADINGS, is_wordy, sections
from sandbox.reader.formats.excerpt import excerpt
from sandbox.reader.formats.model import View
from sandbox.reader.formats.pointers import pointed_offsets, telling_words
from sandbox.reader.formats.trouble import FAILURE_MARKS, failure_level

_FAILURE = re.compile(
    r"(?:^|[\s\[│])(?:(?:[Ee]rror|[Ff]atal|panic|E)(?:\[\w+\])?: |ERR(?:OR)?\b|FAIL(?:ED|URE)?\b"
    r"|FATAL|[\w.]{1,100}(?:Error|Exception): \S|undefined reference|Segmentation fault|deadlock:)"
    r"|\*\*\* ?(?:\[|Failed)|[✖✗✘]"
)
# A plain search reads a large text many times faster than the expression, which confirms a hit.
_FAILURE_MARKS = (
    *FAILURE_MARKS,
    *("panic:", "***", "\nE: "),
    *("undefined reference", "Segmentation fault", "deadlock:", "✖", "✗", "✘"),
)
_MOST_MARKS = 2000
_PLACE = re.compile(r"\w\.[a-z]{1,4}(?::\d|\(\d|\"?,? line \d)")
_VARIABLE = re.compile(r"(?<![^\s\[(=])[^\s\d/._]*+[\d/._]\S*+")
_RULE = re.compile(r"\W*+")
_CODE = re.compile(r"(?<![^\s\[(=])\d{1,3}(?![^\s\]),;])")
_INDENTED = re.compile(r"[ \t│|]*+")
_PADDING = re.compile(r"(?<=[^\s\d│|])(?: {8,}+|([-=~_*.─━])\1{7,}+)")
_COMPARED = 4000
"""How many lines at each end are compared with each other."""
_LARGEST_DOCUMENT = 3_000_000
_FEW_ALIKE = 10
_LONG_LINE = 400
_LINES_BEFORE, _LINES_AFTER = 4, 12


def view(text: str, is_prose: bool, hints: Sequence[str]) -> View:
    """Prose and text with headings are shown by section, and any other line by line."""
    return View(partial(_write, text, is_prose, telling_words(hints)))


def _write(text: str, is_prose: bool, words: Sequence[str], room: int) -> str:
    failures = _failure_offsets(text)
    has_long_lines = len(text) > _LONG_LINE * (seeking.line_feeds(text) + 1)
    wordy = is_wordy(text)
    parts = sections(text, wordy) if len(text) <= _LARGEST_DOCUMENT else [Part("", 0, 0, len(text))]
    is_document = is_prose or len(parts) > FEWEST_HEADINGS
    if wordy or has_long_lines or (is_document and not failures):
        # The last failure is the likeliest to be real, and not an example.
        return overview_with_ending(text, parts, words, room, failures[-1:] + failures[:-1])
    return _Lines(text, room).write(failures, pointed_offsets(text, words))


def _failure_offsets(text: str) -> list[int]:
    """Where a line reports a failure in a form that tools use, and sentences do not."""
    offsets = set()
    for mark in _FAILURE_MARKS:
        offset = -1
        for _ in range(_MOST_MARKS):
            if (offset := seeking.find(text, mark, offset + 1)) < 0:
                break
            floor = max(0, offset - _LONG_LINE)
            start = text.rfind("\n", floor, offset + 1) + 1 or floor
            if found := _FAILURE.search(text[start : offset + _LONG_LINE].partition("\n")[0]):
                offsets.add(start + found.end() - 1)
    return sorted(offsets)


def _in_turns(groups: Iterable[Iterable[int]]) -> Iterator[int]:
    """The first of each group, then the second of each, and so on."""
    waiting = deque(map(iter, groups))
    while waiting:
        group = waiting.popleft()
        if (index := next(group, None)) is not None:
            yield index
            waiting.append(group)


class _Lines:
    """Chooses lines, and shows them in their order."""

    def __init__(self, text: str, room: int) -> None:
        self._text, self._room = text, room
        self._lines = text.removesuffix("\n").split("\n")
        count = len(self._lines)
        ends = chain(range(min(count, _COMPARED)), range(max(_COMPARED, count - _COMPARED), count))
        self._compared = [index for index in ends if self._lines[index].strip()]

    def write(self, failures: Sequence[int], pointed: Sequence[int]) -> str:
        count, room = len(self._lines), self._room
        failed, mentioned = self._distinct(self._at(failures)), self._distinct(self._mentions())
        rare = self._rare_kinds()
        from_both_ends = ((2 * step, 2 * step + 1, count - 1 - step) for step in range(count))
        wanted = chain(
            self._within(room // 12, range(count)),
            self._within(room // 8, reversed(range(count))),
            self._within(room // 2, chain.from_iterable(map(self._with_subject, failed))),
            self._within(room // 2, chain.from_iterable(map(self._report, failed))),
            self._within(room // 4, self._at(pointed)),
            self._within(room // 4, chain.from_iterable(map(self._with_subject, mentioned))),
            self._within(room // 4, (kind[0] for kind in rare)),
            self._within(room // 3, self._distinct(self._openers())),
            self._within(room // 4, _in_turns(rare)),
            self._within(room * 2, (i for step in from_both_ends for i in step if i < count)),
        )
        return excerpt(count, self._piece, wanted, room, "lines")

    def _within(self, room: int, indices: Iterable[int]) -> Iterator[int]:
        return within(room, self._piece, indices)

    def _piece(self, index: int) -> str:
        line = _PADDING.sub(lambda run: run[0][:3], self._lines[index][: self._room].rstrip())
        return clip(line, max(self._room // 8, self._room // len(self._lines)))

    def _at(self, offsets: Sequence[int]) -> list[int]:
        """The numbers of the lines that hold the offsets."""
        numbers, line, position = {}, 0, 0
        for offset in sorted(offsets):
            line += self._text.count("\n", position, offset)
            numbers[offset], position = min(line, len(self._lines) - 1), offset
        return [numbers[offset] for offset in offsets]

    def _mentions(self) -> list[int]:
        """Lines with any word of failure, and first those that name a place in a file."""
        found = [index for index in self._compared if failure_level(self._lines[index])]
        return sorted(found, key=lambda index: not _PLACE.search(self._lines[index][:_LONG_LINE]))

    def _distinct(self, indices: Sequence[int]) -> list[int]:
        """One of each kind, before the second of any."""
        kinds = self._kinds(indices, keep_codes=False)
        kinds.sort(key=lambda kind: len(kind) > _FEW_ALIKE)
        return list(_in_turns(kinds))

    def _openers(self) -> list[int]:
        """The lines after a blank line or a rule, which name what follows them."""
        worded = (index for index in self._compared if not _RULE.fullmatch(self._lines[index]))
        return [index for index in worded if _RULE.fullmatch(self._lines[index - 1])]

    def _rare_kinds(self) -> list[list[int]]:
        """Where most lines repeat a few patterns, the others, the rarest first."""
        for keep_codes in (True, False):
            kinds = self._kinds(self._compared, keep_codes)
            if len(kinds) < len(self._compared) / 4:
                rare = [kind for kind in kinds if len(kind) < len(self._compared) / 20]
                return sorted(rare, key=lambda kind: (len(kind), self._indent(kind[0])))
        return []

    def _kinds(self, indices: Sequence[int], keep_codes: bool) -> list[list[int]]:
        """Groups the lines that differ only in names and numbers.

        With `keep_codes`, a line's last small number counts, since it may be a status.
        """
        kinds: dict[tuple[str, ...], list[int]] = {}
        for index in indices:
            line = self._lines[index][:_LONG_LINE]
            codes = _CODE.findall(line)[-1:] if keep_codes else []
            kinds.setdefault((_VARIABLE.sub("", line[:160]), *codes), []).append(index)
        return list(kinds.values())

    def _with_subject(self, index: int) -> list[int]:
        """The line, the one that it is indented under, and the nearest that names a place."""
        above = range(index - 1, max(-1, index - 200), -1)
        worded = (at for at in above if self._lines[at].strip())
        subject = next((at for at in worded if self._indent(at) < self._indent(index)), index)
        near = (at for at in self._report(index) if _PLACE.search(self._lines[at][:_LONG_LINE]))
        return [index, subject, next(near, index)]

    def _report(self, index: int) -> list[int]:
        """The lines around a failure, nearest first, less those that only show progress."""
        after = range(index + 1, min(len(self._lines), index + 1 + _LINES_AFTER))
        before = range(index - 1, max(-1, index - 1 - _LINES_BEFORE), -1)
        sides = (self._until_routine(after), self._until_routine(before))
        return [index, *_in_turns(sides)]

    def _until_routine(self, indices: range) -> Iterator[int]:
        """As far as two lines in a row have one pattern."""
        for index in indices:
            pair = [at for at in (index, index + indices.step) if 0 <= at < len(self._lines)]
            if len(self._kinds(pair, keep_codes=False)) < len(pair) and not self._indent(index):
                return
            yield index

    def _indent(self, index: int) -> int:
        margin = _INDENTED.match(self._lines[index])
        return margin.end() if margin else 0
