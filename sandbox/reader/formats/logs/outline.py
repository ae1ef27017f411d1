"""What stands out in a log: failures, recurring warnings, and its commonest and rarest messages."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sandbox.reader.formats.line_scan import LinePattern, last_lines, line_at, spans
from sandbox.reader.formats.logs.layout import (
    ERROR,
    ROUTINE,
    SEVERITY,
    WARNING,
    EntryHead,
    LogLayout,
)
from sandbox.reader.formats.model import Pieces, Rank, Section
from sandbox.reader.formats.sections import (
    leading_words,
    quote,
    quotes,
    summarise_similar,
    tally,
    tally_whole,
)
from sandbox.reader.formats.seeking import find

READ_WHOLE = 1_000_000
"""Past this many characters a log is sampled, so that its digest takes a bounded time."""
_WINDOWS, _WINDOW = 50, 1500
_PROBES = 40
_TAIL = 20_000

_VARIANTS = 4
"""A word that takes this many values in otherwise equal messages is a name, not their wording."""
_FAILED_STATUS = re.compile(r'(?:status\W{1,3}|" )([45]\d\d)\b')
_TROUBLE = re.compile(r"error|fail|fatal|panic|exception|denied|refused|segfault|out of memory")
_ALL_CLEAR = re.compile(r"\b(?:0|no) \w+|\b\w++[=:] ?(?:0|null|nil|none|false)\b")
# A process with its id, or a logger that is named for its class.
_WRITER = LinePattern(
    r"\S++(?: ++\S++){1,6}? ++"
    r"(?:(?=\S+\[\d++\]:)|(?>[a-z]\w*+\.)++(?=[A-Z]))([A-Za-z][\w()/$.-]*+)"
)
_CAUSE = re.compile(r"^(?:Caused by: )?[\w.$]{0,200}(?:Error|Exception)\b.*", re.M)
_BEFORE_EXCEPTION = re.compile(r"\b(?=\w{1,60}(?:Exception|Error)\b)")
_CRASH = LinePattern(
    r"(?:[\w.$]{0,200}(?:Error|Exception)(?::|$)|(?:panic|[Ff]atal(?: error)?|ERROR|CRITICAL):"
    r"|FATAL |thread '.*' (?:\(\d+\) )?panicked|Exception in thread|Killed$"
    r"|(?:\S++ ){0,5}(?:Segmentation fault|Aborted \(core)).*"
)


Key = tuple[str | None, ...]


@dataclass(slots=True)
class _MessagePattern:
    """Entries that differ only in their numbers, ids and paths."""

    head: EntryHead
    entry: str
    severity: int
    messages: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.messages)

    def describe(self, counted: bool = True) -> Pieces:
        level = f"{self.head.level} … " if self.head.level and self.severity else ""
        # The exception that a message names is a piece of its own, so that no cut loses it.
        line = [level, *_BEFORE_EXCEPTION.split(quote(self.head.message), maxsplit=1)]
        if self.severity >= ERROR and (causes := _CAUSE.findall(self.entry.partition("\n")[2])):
            line += [" … ", quote(causes[-1])]
        return (
            summarise_similar(self.messages, *line) if counted and self.count > 1 else tuple(line)
        )


def outline(text: str, layout: LogLayout) -> Iterator[Section]:
    """The ends of the log, its levels, its failures, and its messages grouped by their wording."""
    whole = len(text) <= READ_WHOLE
    templates: dict[Key, _MessagePattern] = {}
    parts = [text] if whole else [text[start:end] for start, end in _windows(text)]
    for part in parts:
        _group(templates, layout, _entries(part, layout))
    templates = _merged(templates)
    levels: Counter[str | None] = Counter()
    for template in templates.values():
        levels[template.head.level] += template.count
    note = "" if whole else f" (in a sample of {levels.total()})"
    common = sorted(templates.values(), key=lambda template: -template.count)
    routine = [each for each in common if each.severity == ROUTINE and each.head.message]
    warnings = [template for template in common if template.severity == WARNING]
    frequent = [template.describe() for template in routine if template.count > 2]
    if not whole:
        _group(templates, layout, _probe(text, layout, levels))

    yield from _ends(text, layout)
    yield tally_whole(f"Levels{note}", levels)
    writers = Counter(name for part in parts for name in _WRITER.findall(part))
    if len(writers) > 1 and writers.total() > levels.total() / 2:
        yield tally(f"Written by{note}", writers, Rank.ASIDE)
    yield _crashes(parts if whole else [*parts, text[-_TAIL:]], layout, whole)
    failures = [template for template in templates.values() if template.severity >= ERROR]
    failures.sort(key=lambda template: -template.severity)
    described = (template.describe(whole) for template in failures)
    label = "Failures" if whole else "Failures (some)"
    yield Section(label, described, Rank.MAIN, total=len(failures))
    described = (template.describe() for template in warnings)
    yield Section(f"Warnings{note}", described, Rank.DETAIL, total=len(warnings))
    rank = Rank.CONTEXT if failures else Rank.DETAIL
    yield Section(f"Commonest patterns{note}", iter(frequent), rank)
    if whole and len(routine) > 3:
        rare = [template for template in routine[3:] if template.count <= 2]
        rare.sort(key=lambda template: not _TROUBLE.search(template.head.message.lower()))
        rank = Rank.ASIDE if failures else Rank.DETAIL
        yield Section("Rare", map(_MessagePattern.describe, rare), rank, total=len(rare))


def _ends(text: str, layout: LogLayout) -> Iterator[Section]:
    """One raw entry, against which the rest can be checked, and how the log ends."""
    first = layout.entry.first(text[:100_000])
    yield quotes("First", [line_at(text, first.start())] if first else [])
    tail = text[-_TAIL:]
    entries = _entries(tail if len(tail) == len(text) else tail.partition("\n")[2], layout)
    for head in map(layout.head, entries[-1:]):
        yield quotes("Last", [" … ".join(filter(None, head))], Rank.ASIDE)
    if not entries or "\n" in entries[-1].rstrip():
        yield quotes("Ends", last_lines(text, 1), Rank.MAIN)
    if entries and not layout.head(entries[-1]).time:  # a build, whose verdict comes near its end
        verdicts = re.findall(r"^.{0,12}(?:BUILD [A-Z]+|Tests run: ).*", tail, re.M)
        yield quotes("Result", verdicts[-2:], Rank.VITAL)


def _crashes(parts: list[str], layout: LogLayout, whole: bool) -> Section:
    """What went wrong without the logger's knowing, and so stands under an innocent entry."""
    kinds: dict[tuple[str, ...], list[str]] = {}
    for entry in (entry for part in parts for entry in _entries(part, layout)):
        lines = _CRASH.findall(entry.partition("\n")[2])
        if lines and _severity(layout.head(entry), None) == ROUTINE:
            for line in lines:
                kinds.setdefault(tuple(leading_words(line)), []).append(quote(line))
    latest_first = reversed(kinds.values())
    shown = [
        summarise_similar(same, same[0]) if whole and same[1:] else same[0] for same in latest_first
    ]
    return Section("Failures between entries", shown, Rank.MAIN)


def _entries(text: str, layout: LogLayout) -> list[str]:
    starts = layout.entry.starts(text)
    return [text[a : min(b, a + 8000)] for a, b in spans(starts, len(text))]


def _group(
    templates: dict[Key, _MessagePattern], layout: LogLayout, entries: Iterable[str]
) -> None:
    for entry in entries:
        head = layout.head(entry)
        status = _FAILED_STATUS.search(head.message)
        key = (head.level, status and status[1], *leading_words(head.message))
        if key not in templates:
            templates[key] = _MessagePattern(head, entry, _severity(head, status and status[1]))
        templates[key].messages.append(head.message)


def _merged(templates: dict[Key, _MessagePattern]) -> dict[Key, _MessagePattern]:
    def blanked(key: Key) -> list[Key]:
        # Level, status and the first two words always tell messages apart.
        return [(*key[:i], None, *key[i + 1 :]) for i in range(4, len(key))]

    variants = Counter(blank for key in templates for blank in blanked(key))
    merged: dict[Key, _MessagePattern] = {}
    for key, template in sorted(templates.items(), key=lambda item: -item[1].count):
        blank = max(blanked(key), key=variants.__getitem__, default=key)
        is_variant = variants[blank] >= _VARIANTS and template.severity < ERROR
        kept = merged.setdefault(blank if is_variant else key, template)
        if kept is not template:
            kept.messages += template.messages
    return merged


def _severity(head: EntryHead, status: str | None) -> int:
    if status and status >= "500":
        return max(ERROR, SEVERITY.get((head.level or "").upper(), ROUTINE))
    if head.level:
        return SEVERITY.get(head.level.upper(), ROUTINE) if len(head.message) > 3 else ROUTINE
    said = _ALL_CLEAR.sub("", head.message[:200].lower())
    words = re.findall(r"(?<![\w/.-])[a-z]++(?![\w/-]|\.\w)", said)
    if any(_TROUBLE.match(word) for word in words):
        return ERROR
    return WARNING if "warning" in words else ROUTINE


def _windows(text: str) -> Iterator[tuple[int, int]]:
    for offset in range(0, len(text), len(text) // _WINDOWS):
        start = text.find("\n", offset, offset + 20_000) + 1 if offset else 0
        if start or not offset:
            yield start, max(start + _WINDOW, text.find("\n", start + _WINDOW, start + 20_000))


def _probe(text: str, layout: LogLayout, levels: Counter[str | None]) -> Iterator[str]:
    """Entries from the whole text that name a grave level, so that a lone one is not missed."""
    usual = levels.most_common(1)[0][0] if levels else None
    # Each word costs a pass, and a logger that says ERROR does not say SEVERE.
    words = ["FATAL", "CRIT", "ERR", *([] if "ERROR" in levels else ["SEVERE"])]
    if usual is None or not usual.isupper():
        words = [word.title() if usual and usual.istitle() else word.lower() for word in words]
    elif len(usual) == 1:
        words = ["\nF", "\nE", " F ", " E "]
    for word in words:
        offset, hits = find(text, word), 0
        while offset >= 0:
            start = text.rfind("\n", max(0, offset - 1000), offset + 1) + 1
            yield from _entries(text[start : start + 1500], layout)[:1]
            hits += 1
            offset = find(text, word, offset + (len(text) // _PROBES if hits > 20 else 10))
