"""`git log` at one line a commit: `--oneline`, or a `--format` that starts with the hash."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.git import git_blame
from sandbox.reader.formats.git._lines import CHANGED_FILE, GRAPH, PATCH, STAT
from sandbox.reader.formats.line_scan import LinePattern, bounded, sample_lines
from sandbox.reader.formats.model import (
    Document,
    Identity,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
)
from sandbox.reader.formats.sections import quote, quotes, tally, wording

_COMMIT = LinePattern(rf"{GRAPH}([0-9a-f]{{7,12}}|[0-9a-f]{{40}})(?=[ \t|])")
_EDGES = r"[|\\/][|\\/_. -]*+$"
_BELOW = LinePattern(rf"{_EDGES}|(?:[|\\/ ]*\| ?)?(?:{STAT}|{CHANGED_FILE})")
_CONTAINER_ID = 12
_STATE = re.compile(r"\b(?:Up (?:\d|About|Less)|(?:Exited|Restarting) \(\d)|\d[kMG]i?B\b")
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?(?:Z| ?[+-]\d\d:?\d\d)?)?"
    r"|\d+ (?:second|minute|hour|day|week|month|year)s?(?:, \d+ months?)? ago"
    r"|[A-Z][a-z]{2} [A-Z][a-z]{2} \d\d? \d\d:\d\d:\d\d \d{4}(?: [+-]\d{4})?"
)
_DECORATION = re.compile(r"\((?:HEAD|tag: |origin/|upstream/|main\b|master\b)[^)]*\) ")


class _Layout(NamedTuple):
    separator: str
    """Between the fields, or empty when only spaces part them."""
    bare: bool
    """Whether the hash is followed by the subject alone."""


def bid(sample: str) -> float:
    if git_blame.SIGNATURE.first(sample):
        return 0.0
    if re.match(r"(?>[0-9a-f]{7,12} \S.*+\n++)++diff --git ", sample):
        return 0.92
    lines = sample_lines(sample, 2000 if _COMMIT.match(sample) else 200)
    if _COMMIT.match(sample):
        lines = [line for line in lines if line[0] != " " and not _BELOW.match(line)][:200]
    found = [match for line in lines if (match := _COMMIT.match(line))]
    hashes = [match[1] for match in found]
    if len(found) < max(2, 0.8 * len(lines)) or len(set(hashes)) < 0.9 * len(hashes):
        return 0.0
    # Counters and addresses are hexadecimal too, but share their first digit or have no letter.
    counted = len(hashes) > 8 and len({value[0] for value in hashes}) < 4
    summed = all(match.string.startswith("  ", match.end()) for match in found)
    is_other = counted or summed or "".join(hashes).isdigit() or _are_containers(found)
    return 0.0 if is_other else 0.9


def _are_containers(found: Sequence[re.Match[str]]) -> bool:
    """Ids as long as Docker's are commits only if sentences follow, and not names or states."""
    if any(len(match[1]) != _CONTAINER_ID for match in found):
        return False
    rests = [match.string[match.end() :] for match in found]
    worded = (tuple(wording(rest)) for rest in rests if not _STATE.search(rest))
    return len({words for words in worded if words[1:]}) < len(rests) / 2


def parse(text: str) -> Document:
    starts = _COMMIT.starts(text)
    if len(starts) < 2:
        raise NotThisFormat
    layout = _learn([found.string[found.end() :] for found in _sampled(text)])
    below = _BELOW.source + f"|{PATCH}" * ("\ndiff --git " in text)
    commits, rest = bounded(text, starts, below, lambda start, lines: _read(start, lines, layout))
    return Document(
        "git log",
        "commits",
        text,
        commits,
        ("hash", "author", "date", "subject", "text"),
        lambda _: _outline(commits),
        rest,
        identity=Identity(["hash"]),
        claims=Claims(Evidence.SHAPE),
    )


def _sampled(text: str) -> list[re.Match[str]]:
    return [found for line in sample_lines(text[:32_000]) if (found := _COMMIT.match(line))]


def _learn(rests: list[str]) -> _Layout:
    for separator in ("\t", "|"):
        if all(rest.lstrip(" ").startswith(separator) for rest in rests):
            return _Layout(separator, False)
    # `%h %an %s` has no mark at all, but shows in the same two capitalised words coming back.
    names = Counter(re.findall(r"^ ([A-Z]\w+ [A-Z]\w+)", "\n".join(rests), re.M))
    named = sum(count for count in names.values() if count > 1) > len(rests) / 3
    dated = sum(bool(_DATE.search(rest)) for rest in rests) > len(rests) / 2
    return _Layout("", not named and not dated)


def _read(start: int, commit: str, layout: _Layout) -> Record:
    line = commit[:2000].partition("\n")[0]
    found = _COMMIT.match(line + " ")
    commit_hash, rest = (found[1], line[found.end() :].strip(" ")) if found else ("", line)
    date = None if layout.bare else _DATE.search(rest)
    fields: dict[str, Value] = {"hash": commit_hash, "author": None, "date": date and date[0]}
    fields.update(subject=None, text=commit)
    if layout.bare:
        decoration = _DECORATION.match(rest)
        rest = fields["subject"] = rest[decoration.end() if decoration else 0 :]
    elif layout.separator:
        parts = [part.strip() for part in rest.split(layout.separator, 3 if date else 1)[1:]]
        texts = [part for part in parts if not _DATE.fullmatch(part)]
        if date and len(parts) == 3 and len(texts) == 2 and _is_name(texts[0]):
            fields["author"], fields["subject"] = texts
            rest = texts[1]
        elif len(texts) == 1 and layout.separator not in texts[0]:
            rest = fields["subject"] = texts[0]
    elif date and date.start() == 0:
        rest = rest[date.end() :]
    title = f"{commit_hash[:12]} {quote(rest, 72)}"
    return Record(start, start + len(commit), title, fields, commit)


def _is_name(text: str) -> bool:
    words = text.split()
    return len(words) == 1 or (1 < len(words) <= 4 and (words[0][0] + words[-1][0]).isupper())


def _outline(commits: Sequence[Record]) -> Iterator[Section]:
    lines = (quote(str(commit.text)) for commit in commits)
    yield Section("Commits", lines, Rank.DETAIL, total=len(commits))
    yield quotes("Last", [str(commits[-1].text)])
    if commits[0].fields["subject"] is None:
        reason = "author and subject are NULL: this layout does not mark where one ends; use text"
        yield Section("Note", [reason], Rank.VITAL)
    elif commits[0].fields["author"] and len(commits) <= 20_000:
        yield tally("Authors", Counter(commit.fields["author"] for commit in commits), Rank.ASIDE)
