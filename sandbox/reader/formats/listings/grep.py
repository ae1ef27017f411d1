"""The output of grep and ripgrep. A record is a matching line, with any context around it."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from policies.base.utf8 import count_lines
from sandbox.reader.formats.claims import WHOLE, Claims, Evidence
from sandbox.reader.formats.line_scan import LinePattern, line_end, loose, sample_lines
from sandbox.reader.formats.listings._grep_layouts import (
    CONTEXT,
    NUMBERED,
    NUMBERED_ANYWHERE,
    UNNUMBERED,
    Layout,
    numbered,
    unnumbered,
)
from sandbox.reader.formats.model import (
    Document,
    Identity,
    LazyRecords,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
)
from sandbox.reader.formats.sections import quote, tally_files

_COUNTED = LinePattern(r"[^:\n]++:\d++$")  # `grep -c`, in which a line is no match
_HEADED = LinePattern(r"(?P<line>\d{1,9}):(?!\d\d:\d\d|[A-Z] \d\d )")  # not a clock, or Redis
_HEADING = LinePattern(r"(?!\d+[:=-]|--$)(\S.*)(?=\n\d+[:=-])")
_HOST = re.compile(r"[\w.-]+\.(?:com|net|org|io|dev|cloud|internal|local|lan|svc)|localhost")
_LOWEST_PORT = 80
_LEAST_SHARE = 0.7
_COLON_DOUBT = "Some file names may hold a colon, so where they end is a guess."


def bid(sample: str) -> float:
    layout, share = _layout(sample)
    if share < _LEAST_SHARE or _COUNTED.share(sample_lines(sample)) > 0.95:
        return 0.0
    if not _are_places([m.groupdict() for m in map(layout.match, sample_lines(sample)) if m]):
        return 0.0
    is_plainly_numbered = layout.pattern is not UNNUMBERED and NUMBERED.first(sample)
    return 0.5 + (0.33 if is_plainly_numbered or layout.pattern is _HEADED else 0.1) * share


def _are_places(hits: Sequence[dict[str, str]]) -> bool:
    """Not hosts with their ports, nor the few places in a program from which it logs."""
    files = [hit["file"] for hit in hits if "file" in hit]
    if sum(bool(_HOST.fullmatch(file)) for file in files) > len(hits) / 2:
        return False
    places = {(hit["file"], int(hit["line"])) for hit in hits if len(hit) == 2}
    if not places or len(hits) < 10:
        return True
    numbers = {number for _, number in places}
    are_ports = len(numbers) <= len(hits) / 10 and max(numbers) >= _LOWEST_PORT
    return len(places) > len(hits) / 3 and not (are_ports and "/" not in "".join(files))


def _layout(text: str) -> tuple[Layout, float]:
    """With the share of the first lines that it explains."""
    lines = sample_lines(text[:32_000])
    may_be_numbered = _share(NUMBERED_ANYWHERE, lines) >= _LEAST_SHARE
    with_numbers = numbered(text) if may_be_numbered else Layout(NUMBERED)
    if (share := _share(with_numbers.pattern, lines)) >= _LEAST_SHARE:
        return with_numbers, share
    if (headed := _share(_HEADED, lines)) >= _LEAST_SHARE:
        return Layout(_HEADED), headed
    if (bare := _share(UNNUMBERED, lines)) >= _LEAST_SHARE:
        return unnumbered(text), bare
    return with_numbers, share


def _share(pattern: LinePattern, lines: Sequence[str]) -> float:
    others = [line for line in lines if not pattern.match(line)]
    hits, context = len(lines) - len(others), sum(bool(CONTEXT.match(line)) for line in others)
    if pattern is _HEADED:
        context += len(_HEADING.findall("\n".join(lines)))
    return min(1, (hits + context) / len(lines)) if hits > 1 else 0.0


def parse(text: str) -> Document:
    layout, _ = _layout(text)
    starts = layout.pattern.starts(text)
    if not starts:
        raise NotThisFormat
    headings = list(_HEADING.scan(text)) if layout.pattern is _HEADED else []
    heading_starts = [heading.start() for heading in headings]

    def heading_of(start: int) -> str | None:
        index = bisect(heading_starts, start)
        return headings[index - 1][1] if index else None

    def extent(index: int) -> tuple[int, int]:
        return _with_context(text, starts, index)

    def read(index: int) -> Record:
        found = layout.match(text, starts[index])
        parts = found.groupdict() if found else {}
        file, line = parts.get("file") or heading_of(starts[index]), parts.get("line")
        start, end = extent(index)
        fields: dict[str, Value] = {"file": file, "line": line and int(line), "level": None}
        match = text[found.end() : line_end(text, found.end())] if found else None
        fields.update(code=None, text=text[start:end], match=match)
        return Record(start, end, ":".join(filter(None, (file, line))), fields, text[start:end])

    def files() -> Counter[str | None]:
        if layout.pattern is _HEADED:
            return Counter(map(heading_of, starts))
        return Counter(layout.files(text))

    every_line = len(starts) == count_lines(text)
    extents = [] if every_line else [*map(extent, range(len(starts)))]
    matches = LazyRecords([start for start, _ in extents] or starts, read)
    strays = [] if every_line else loose(text, extents)
    accounted = [*extents, *((heading.start(), heading.end()) for heading in headings)] or WHOLE
    doubts = [_COLON_DOUBT] if layout.is_in_doubt else []
    return Document(
        "grep output",
        "matches",
        text,
        matches,
        ("file", "line", "level", "code", "text", "match"),
        lambda _: _outline(text, starts, files),
        [stray for stray in strays if stray.text != "--"],
        identity=Identity(["file", "match"]),
        claims=Claims(Evidence.SHAPE, accounted, "--".__eq__, doubts=doubts),
    )


def _with_context(text: str, starts: Sequence[int], index: int) -> tuple[int, int]:
    """Context between two matches goes to the first, unless `--` parts it from that one."""
    start, end = starts[index], line_end(text, starts[index])
    floor = line_end(text, starts[index - 1]) + 1 if index else 0
    before = start
    while before > floor and _is_context(text, above := text.rfind("\n", 0, before - 1) + 1):
        before = above
    if before > floor or not index:
        start = before
    ceiling = starts[index + 1] if index + 1 < len(starts) else len(text)
    while end + 1 < ceiling and _is_context(text, end + 1):
        end = line_end(text, end + 1)
    return start, end


def _is_context(text: str, start: int) -> bool:
    found = CONTEXT.match(text[start : start + 400].partition("\n")[0])
    return bool(found and found[0] != "--")


def _outline(
    text: str, starts: Sequence[int], files: Callable[[], Counter[str | None]]
) -> Iterator[Section]:
    counts = files()
    yield tally_files("Matches in", counts, Rank.MAIN)
    # Spread over the whole text first, and then the ones between.
    step = len(starts) // (3 if len(counts) > 1 else 8) + 1
    spread = (start for shift in range(step) for start in starts[shift::step])
    lines = (quote(text[start : line_end(text, start)]) for start in spread)
    yield Section("Samples", lines, Rank.DETAIL if len(counts) > 1 else Rank.MAIN)
