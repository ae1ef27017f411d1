"""Where the file's name ends in a line of grep's, when names and matches may both hold colons.

One line cannot tell, but the whole output mostly does: grep numbers all its matches or none, a
file's numbers rise, and a line that can be cut in only one place proves that its file exists.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern

_WORD = r"(?=[^:\s]*?[A-Za-z])(?![^:\s]*?-\d++-(?!\S*\.\w+:\d))[^:\s\[\"]++"
_HEAD = rf"(?>[A-Za-z]:\\)?+{_WORD}"
"""A name up to its first colon."""
_MORE_WORDS = r"(?:(?: [^:\s]++){1,4}?(?=:\d+:)(?<=[a-z]))?"
_TAIL = rf"(?!://)(?::[^:\s\[\"]*+){{0,6}}?:{_WORD}"
_NUMBER = r"(?<!T\d\d):(?P<line>\d{1,9}):"
_EXTENSION = r"\.\d?[A-Za-z]\w{0,4}"
_FILE_LIKE_TAIL = rf"(?=:[^:\s]*+:)(?:(?!://)\S){{1,200}}?(?:{_EXTENSION}|/[\w-]++)"

NUMBERED = LinePattern(rf"(?P<file>{_HEAD}{_MORE_WORDS}){_NUMBER}")
UNNUMBERED = LinePattern(r"(?P<file>(?=[^:\s]*?(?:/|\.[a-z]\w{0,4}:))[\w./@+~-]++):(?!//)")
CONTEXT = re.compile(r"--$|(?!\W?\d{4}-\d\d-\d\d)(?:\S+?-)?\d+-(?!\d\d-\d\d)|(?:\S+?=)?\d+=")

NUMBERED_ANYWHERE = LinePattern(rf"(?P<file>{_HEAD}(?:{_MORE_WORDS}|{_TAIL})){_NUMBER}")
_NUMBERED_LATE = LinePattern(
    rf"(?![^:\n]*+:\d++:(?<!T\d\d:\d\d:))(?P<file>(?P<head>{_HEAD}){_TAIL}){_NUMBER}"
)
_NUMBERED_TWICE = LinePattern(
    r"(?=[^:\n]*+:(?P<first>\d{1,9}):[^:\s]*+:)"
    rf"(?P<file>(?P<head>{_HEAD}){_FILE_LIKE_TAIL}){_NUMBER}"
)
_NEVER_NUMBERED = LinePattern(rf"(?!\S*?:\d++:|{CONTEXT.pattern}){UNNUMBERED.source}")
_LONGER_NAME = LinePattern(rf"(?P<file>(?P<head>[^:\s]++){_FILE_LIKE_TAIL}):")


class Layout(NamedTuple):
    """How the lines of one output give their file and their number."""

    pattern: LinePattern
    is_in_doubt: bool = False
    short_names: frozenset[str] = frozenset()
    """What `pattern` takes for a file, but is only the start of a name such as `10:30:15.log`."""

    def match(self, text: str, start: int = 0) -> re.Match[str] | None:
        found = self.pattern.match(text, start)
        if found and self.short_names and found["file"] in self.short_names:
            return _NUMBERED_TWICE.match(text, start)
        return found

    def files(self, text: str) -> Iterator[str]:
        found = self.pattern.scan(text)
        if self.short_names:
            return (whole["file"] for each in found if (whole := self.match(text, each.start())))
        return (each["file"] for each in found)


def numbered(text: str) -> Layout:
    """For output of `grep -n`. In `a.b:c.txt:12:`, the number may also be part of a match."""
    if not _NUMBERED_LATE.first(text) or _NEVER_NUMBERED.first(text):
        return _choose_numbers(text, NUMBERED)
    if any(_is_surely_numbered(text, found) for found in NUMBERED.scan(text)):
        return _choose_numbers(text, NUMBERED_ANYWHERE)
    late = list(_NUMBERED_LATE.scan(text))
    if not (UNNUMBERED.first(text) and _numbers_rise(late)):
        return Layout(NUMBERED)
    # A log that names a place is likelier than a file whose name begins with a log's.
    is_quoted = any(_has_extension(found["head"]) for found in late)
    return Layout(UNNUMBERED if is_quoted else NUMBERED_ANYWHERE, is_in_doubt=True)


def unnumbered(text: str) -> Layout:
    """Without numbers nothing proves a longer name, so the cut is at the first colon."""
    unproved = _unproved(text, UNNUMBERED, _LONGER_NAME)
    is_in_doubt = any(
        not _has_extension(head) or len({found["file"] for found in lines}) == 1
        for head, lines in unproved.items()
    )
    return Layout(UNNUMBERED, is_in_doubt)


def _choose_numbers(text: str, pattern: LinePattern) -> Layout:
    """Of the two numbers in `run-10:30:15.log:7:`, the line's is the one that rises."""
    short_names, is_in_doubt = set(), False
    for head, lines in _unproved(text, pattern, _NUMBERED_TWICE).items():
        if not _numbers_rise(lines):
            continue
        first_rises = _numbers_rise(lines, "head", "first")
        if _has_extension(head):
            is_in_doubt |= not first_rises
        elif first_rises:
            is_in_doubt = True
        else:
            short_names.add(head)
    layout = Layout(pattern, short_names=frozenset(short_names))
    is_in_doubt = (
        is_in_doubt or _may_be_unnumbered(text, pattern) or _has_false_numbers(text, layout)
    )
    return layout._replace(is_in_doubt=is_in_doubt)


def _has_false_numbers(text: str, layout: Layout) -> bool:
    """Whether a file that may have a longer name has numbers that do not rise."""
    heads = {found["head"] for found in _LONGER_NAME.scan(text)} - layout.short_names
    suspects = {head for head in heads if not _has_extension(head)}
    lines = layout.pattern.scan(text) if suspects else ()
    return not _numbers_rise(found for found in lines if found["file"] in suspects)


def _may_be_unnumbered(text: str, pattern: LinePattern) -> bool:
    """Whether each number could be part of a name, as in `run-10:30:15.log:text`."""
    lines = []
    for found in pattern.scan(text):
        if _is_surely_numbered(text, found):
            return False
        lines.append(found)
    return any(found["file"][-1].isdigit() for found in lines) or not _numbers_rise(lines)


def _is_surely_numbered(text: str, line: re.Match[str]) -> bool:
    return _has_extension(line["file"]) or not _LONGER_NAME.match(text, line.start())


def _unproved(
    text: str, pattern: LinePattern, longer: LinePattern
) -> dict[str, list[re.Match[str]]]:
    """The files of `pattern` whose every line can also be read with a `longer` name."""
    lines = defaultdict(list)
    for found in longer.scan(text):
        lines[found["head"]].append(found)
    counts = Counter(found["file"] for found in pattern.scan(text)) if lines else Counter()
    return {head: each for head, each in lines.items() if len(each) == counts[head]}


def _numbers_rise(lines: Iterable[re.Match[str]], file: str = "file", line: str = "line") -> bool:
    latest: dict[str, int] = {}
    for found in lines:
        name, number = found.group(file, line)
        if number.startswith("0") or int(number) <= latest.get(name, 0):
            return False
        latest[name] = int(number)
    return True


def _has_extension(name: str) -> bool:
    return bool(re.search(f"{_EXTENSION}$", name))
