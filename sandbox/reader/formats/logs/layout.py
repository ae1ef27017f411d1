"""Learns from a log's first lines how its entries begin, and reads an entry's head."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern, sample_lines

_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,:]\d{1,9}+)?"
_ZONE = r"(?:Z| ?[+-]\d\d:?\d\d\b| UTC| [AP]M)?"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_STAMPS = (
    rf"\d{{4}}[-/.]\d\d[-/.]\d\d(?:[T_-]| {{1,2}}| - |, ){_CLOCK}{_ZONE}",
    rf"(?:[A-Z][a-z]{{2}},? )?{_MONTH} [ \d]?\d(?:,? \d{{4}})? {_CLOCK}(?: [12]\d{{3}}\b)?{_ZONE}",
    rf"\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}[ :]{_CLOCK}{_ZONE}",
    rf"\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?,? {_CLOCK}{_ZONE}",
    rf"(?<=[IWEF])\d{{4}}(?:\d{{4}})? {_CLOCK}",  # glog, after its level
    rf"\d\d[-.]\d\d {_CLOCK}",  # logcat
    r"\d{6}(?:\d\d)?[ T-]\d\d?:?\d\d?:?\d\d?(?:[.:]\d{1,9}+)?\b",
    r"\d{4}-\d\d-\d\d-\d\d\.\d\d\.\d\d\.\d+",
    r"(?<=[\[ ])\d{1,8}\.\d{3,6}(?=s?\])",  # seconds since boot
    rf"{_CLOCK}{_ZONE}(?![\d:]| -->)",
)
_EPOCH = (r"1\d{9}(?:\.\d{1,9}|\d{3})?(?=[ :\]])",)
_OPENER = r"""(?:[\w@]{1,12}+=["']?|<\d{1,3}>|\[ *+|[("<]|[IWEF](?=\d{4}))?"""
_MOST_PREFIX_WORDS = 5

FATAL, ERROR, WARNING, ROUTINE = 3, 2, 1, 0
_RANKS = {
    FATAL: "FATAL CRITICAL CRIT PANIC EMERG EMERGENCY ALERT FTL F",
    ERROR: "ERROR ERR SEVERE FAIL E",
    WARNING: "WARNING WARN WRN W",
    ROUTINE: "INFO INF NOTICE NOTE LOG DEBUG DBG TRACE TRC VERBOSE FINE FINER FINEST I D V",
}
SEVERITY = {name: rank for rank, names in _RANKS.items() for name in names.split()}
_UPPER = "|".join(sorted((name for name in SEVERITY if len(name) > 1), key=len, reverse=True))
_ANY_CASE = f"(?i:{_UPPER})"
# A level in small letters is an ordinary word unless its punctuation sets it apart.
_LEVEL = re.compile(
    rf"(?<![\w./=-])({_UPPER})(?![\w./=])"
    rf"|\b(?:level|lvl|severity)=\"?(\w+)"
    rf"|[\[<|\t] ?(?:\w{{1,20}}:)?({_ANY_CASE}) *+[\]>|\t]"
    rf"|^(?:npm |\W{{0,4}})({_ANY_CASE})(?=:| {{2}}| \[| -)"
    rf"|^npm ({_ANY_CASE})\b"
    r"|^(?: +\d+ +\d+ ([VDIWEF]) | ([VDIWEF])/)"
)
_LEVEL_KEY = re.compile(rf' (?:level|lvl|severity)="?({_ANY_CASE})\b')
_IN_A_VALUE = re.compile(r'="[^"]++$')
_LEVEL_REACH = 90
_MID_SENTENCE = re.compile(rf" (?<=[\w,;.] )(?:{_UPPER})(?![\w./=])")
_LEVEL_LED = LinePattern(
    rf"(?!NOTE:)(?=(?:npm |\[ ?){_ANY_CASE}\b|(?:{_UPPER})[: ]|level=\w)(?P<time>)"
)
# Whatever a log began with, a line that opens with a date and a time begins an entry.
_DATED = LinePattern(rf"(?=[\w\[<(\"]){_OPENER}(?P<time>{'|'.join(_STAMPS[:5])})")
_NAMES_A_LEVEL = re.compile(
    rf"(?!NOTE:|\s|Caused by|\S*(?:Error|Exception):).{{0,{_LEVEL_REACH}}}?"
    rf"(?:(?<![\w./=-])(?:{_UPPER})(?![\w./=])"
    r"|\b(?:level|severity)\"?[=:])"
)
_FEWEST_OF_A_WRITER, _MOST_WRITERS = 10, 3
_ENDS = 200_000
_LINES_ASKED = 200
# Threads, request ids and logger names, which stand between the level and the message.
_CONTEXT = re.compile(
    r"(?:[\s:|\])>\"!-]++|\[[^\]\n]{0,200}+\]|\d++(?:#\d+:)?(?= )|msg=\""
    r"|[\w$-]++(?>\.[\w$-]++)++(?::\d+)?(?=[\s:\]])){0,12}"
)


class EntryHead(NamedTuple):
    """What the first line of an entry says."""

    time: str | None
    level: str | None
    message: str
    """The rest of the first line, past the thread and logger."""


class LogLayout(NamedTuple):
    """How the entries of one log begin."""

    entry: LinePattern
    """Holds where an entry begins."""
    stamp: LinePattern
    """Its one group is an entry's time, which is empty in a log without times."""
    share: float
    """Of the sampled lines that are not indented, those that begin an entry."""
    later_stamps: tuple[LinePattern, ...] = (_DATED,)
    has_levels: bool = True
    """Whether most entries have a level. If not, one in the middle of a sentence is a word."""

    def widened(self, text: str) -> "LogLayout":
        """Also takes the entries of other writers, which a log's first lines need not show."""
        layout = self._also(_DATED)
        for _ in range(_MOST_WRITERS):
            if (other := learn("\n".join(layout.missed(text)))) is None:
                break
            layout = layout._also(other.entry)
            layout = layout._replace(later_stamps=(*layout.later_stamps, other.stamp))
        spread = _lines_at(text, range(0, len(text), len(text) // _LINES_ASKED + 1))
        levels = [layout.head(line).level for line in spread if layout.entry.match(line)]
        return layout._replace(has_levels=levels.count(None) <= len(levels) / 2)

    def missed(self, text: str) -> list[str]:
        """Lines near either end that name a level and yet begin no entry, if there are many."""
        ends = text if len(text) < 2 * _ENDS else f"{text[:_ENDS]}\n {text[-_ENDS:]}"
        starts = (found.start() for found in self.entry.others(ends))
        lines = (ends[at : at + 300].partition("\n")[0] for at in starts)
        missed = list(filter(_NAMES_A_LEVEL.match, lines))
        return missed if len(missed) >= _FEWEST_OF_A_WRITER else []

    def passes_over_levels(self, text: str) -> bool:
        """Whether a level in the middle of a sentence was taken for an ordinary word."""
        if self.has_levels:
            return False
        words = islice(_MID_SENTENCE.finditer(text), _LINES_ASKED)
        lines = filter(self.entry.match, _lines_at(text, (word.start() for word in words)))
        trusting = self._replace(has_levels=True)
        return any(self.head(line).level != trusting.head(line).level for line in lines)

    def _also(self, entry: LinePattern) -> "LogLayout":
        either = f"{self.entry.source}|{entry.source}".replace("(?P<time>", "(?:")
        return self._replace(entry=LinePattern(either))

    def head(self, entry: str) -> EntryHead:
        """Splits an entry's first line into its time, level and message."""
        line = entry[:1000].partition("\n")[0]
        found = self.stamp.match(line)
        for stamp in self.later_stamps:
            found = found or stamp.match(line)
        start, end = found.span("time") if found else (0, 0)
        time, before, rest = line[start:end] or None, line[:start], line[end:]
        if before[-1:] in ("I", "W", "E", "F"):
            level: str | None = before[-1]
        elif (marked := _level_in(rest)) and not self._is_a_word(marked):
            message = rest.find('msg="', 0, marked.start())
            level = marked[marked.lastindex or 0]
            rest = rest[marked.end() if message < 0 else message :]
        else:
            marked = _LEVEL.search(before) if before else None
            level = marked[marked.lastindex or 0] if marked else None
        context = _CONTEXT.match(rest)
        return EntryHead(time, level, rest[context.end() if context else 0 :] or rest.strip())

    def _is_a_word(self, level: re.Match[str]) -> bool:
        return not self.has_levels and bool(_MID_SENTENCE.match(level.string, level.start() - 1))


def _lines_at(text: str, offsets: Iterable[int]) -> Iterator[str]:
    """The opening of each line, if it is near enough to the offset to be found cheaply."""
    for offset in offsets:
        start = text.rfind("\n", max(offset - 1000, 0), offset) + 1
        if start or offset < 1000:
            yield text[start : start + 400].partition("\n")[0]


def _level_in(rest: str) -> re.Match[str] | None:
    """The level near the start, past however long a context, unless that is inside a value."""
    context = _CONTEXT.match(rest)
    reach = _LEVEL_REACH + (context.end() if context else 0)
    found = _LEVEL.search(rest, 0, reach + 40)
    if found is None or found.start() > reach - 5 or _IN_A_VALUE.search(rest, 0, found.start()):
        return _LEVEL_KEY.search(rest)
    return found


def learn(sample: str) -> LogLayout | None:
    """The layout that most of the first lines have, if they begin with a time or a level."""
    lines = sample_lines(sample, 120)
    flush = [line for line in lines if not line[0].isspace()] or lines
    stamped = _stamped(flush, _STAMPS)
    if stamped is None or stamped.share < 0.1:
        stamped = _stamped(flush, _EPOCH) or stamped
    led = LogLayout(_LEVEL_LED, _LEVEL_LED, _LEVEL_LED.share(flush))
    # Times make better entries than levels do, so they win a near tie.
    if stamped and stamped.share >= 0.8 * led.share:
        return stamped
    return led if led.share else None


def _stamped(lines: list[str], styles: tuple[str, ...]) -> LogLayout | None:
    if not any(re.search(r"\d:\d\d?:\d|\d{6}|\d\.\d{3}s?\]", line) for line in lines):
        return None
    stamps = "|".join(f"({stamp})" for stamp in styles)
    finder = re.compile(rf" *+((?:\S++\s++){{0,{_MOST_PREFIX_WORDS}}}?)({_OPENER})(?:{stamps})")
    found = [match for line in lines if (match := finder.match(line))]
    if not found:
        return None
    # Only what a fair part of the lines do is layout; the rest is a time inside a message.
    enough = len(found) / 10
    depths = Counter(len(match[1].split()) for match in found)
    depth = max(words for words, count in depths.items() if count >= enough)
    kinds = Counter((match.lastindex or 3) - 3 for match in found)
    stamp = "|".join(styles[kind] for kind in sorted(kinds) if kinds[kind] >= enough / 2)
    prefix = rf"(?:\S++[ \t]++){{0,{depth}}}?" if depth else ""
    opener = _OPENER if any(match[2] for match in found) else ""
    timed = LinePattern(rf"{prefix}{opener}(?P<time>{stamp})")
    typical = next((match for line in lines if (match := timed.match(line))), None)
    if typical is None:
        return None
    entry = LinePattern(f"{_shape(typical)}|{prefix}{opener}(?:{stamp})")
    return LogLayout(entry, timed, timed.share(lines))


def _shape(typical: re.Match[str]) -> str:
    """One entry's opening with any digits, which `re` matches thrice as fast as a general one."""
    opening = typical.string[: min(typical.end(), typical.start("time") + 19)]
    prefix = re.match(r"(?:[^\s\[]\S*+ ++)*", opening[: typical.start("time")])
    words = prefix[0] if prefix else ""
    digits = re.sub(r"\d", "[0-9]", re.escape(opening[len(words) :]))
    return r"\S++ ++" * len(words.split()) + digits
