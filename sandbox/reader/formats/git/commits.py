"""`git log`. A record is a commit.

The long form has a header for each, as git or mcp-server-git prints it, or as mail. The one-line
form is `--oneline`, or any `--format` that starts with the hash.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sandbox.reader.formats.documents.block_titles import decode_mail_header
from sandbox.reader.formats.git.history import show_history
from sandbox.reader.formats.git.patterns import (
    BLAME_LINE,
    CHANGED_FILE,
    COMMIT_HEADER,
    GRAPH,
    PATCH,
    STAT,
)
from sandbox.reader.formats.line_scan import (
    SAMPLE_CHARACTERS,
    LinePattern,
    continued_records,
    sample_lines,
)
from sandbox.reader.formats.model import (
    Claims,
    Document,
    Evidence,
    Fit,
    Identity,
    LazyRecords,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
    View,
)
from sandbox.reader.formats.pointers import pointed_records
from sandbox.reader.formats.sections import leading_words, quote, tally

_COMMIT = LinePattern(
    rf"{GRAPH}(?:commit|Commit:|From(?= \w{{40,64}} Mon )) ['\"]?([0-9a-f]{{7,64}})\b"
)
_AUTHOR = LinePattern(r"[*|\\/_ ]{0,80}+(?:Author:|From:|author) ++(.*)")
SIGNATURE = LinePattern(rf"{GRAPH}commit [0-9a-f]{{40}}\b.*+\n(?:.*+\n)?[| ]*+Author: ")
_BELOW = rf"{COMMIT_HEADER}|{PATCH}|    |\t|---$|{STAT}|{CHANGED_FILE}"
_DATE = LinePattern(r"[*|\\/_ ]{0,80}+(?:Author)?Date: ++(.*)")
_SUBJECT = re.compile(
    r"^(?:Message:|Subject: (?:\[PATCH[^\]\n]*+\])?) *+(.*)|^[|\\/ ]{0,80}\n[|\\/ ]{4,90}+(\S.*)",
    re.M,
)

_ONELINE = LinePattern(rf"{GRAPH}([0-9a-f]{{7,12}}|[0-9a-f]{{40}})(?=[ \t|])")
_EDGES = r"[|\\/][|\\/_. -]*+$"
_BELOW_ONELINE = LinePattern(rf"{_EDGES}|(?:[|\\/ ]*\| ?)?(?:{STAT}|{CHANGED_FILE})")
_CONTAINER_ID = 12
_FEW_COMMITS, _MOST_TALLIED = 30, 20_000
_STATE = re.compile(r"\b(?:Up (?:\d|About|Less)|(?:Exited|Restarting) \(\d)|\d[kMG]i?B\b")
_ANY_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?(?:Z| ?[+-]\d\d:?\d\d)?)?"
    r"|\d+ (?:second|minute|hour|day|week|month|year)s?(?:, \d+ months?)? ago"
    r"|[A-Z][a-z]{2} [A-Z][a-z]{2} \d\d? \d\d:\d\d:\d\d \d{4}(?: [+-]\d{4})?"
)
_DECORATION = re.compile(r"\((?:HEAD|tag: |origin/|upstream/|main\b|master\b)[^)]*\) ")


class _OnelineLayout(NamedTuple):
    separator: str
    """Between the fields, or empty when only spaces part them."""
    bare: bool
    """Whether the hash is followed by the subject alone."""


def recognise_log(sample: str) -> Fit:
    first = _COMMIT.first(sample[:3000])
    if first is None or not _AUTHOR.first(sample[first.start() : first.start() + 600]):
        return Fit.NONE
    # One commit with its patch is `git show`, which is better read file by file.
    commits = len(_COMMIT.findall(sample))
    if first.start() > 400:  # a log that was cut at the front, or a text that quotes one
        return Fit.CERTAIN if commits > 5 else Fit.NONE
    return Fit.POSSIBLE if commits == 1 and "\n@@" in sample else Fit.CERTAIN


def parse_log(text: str) -> Document:
    starts = _COMMIT.starts(text)
    if not starts:
        raise NotThisFormat
    # Only git's own layout indents a message. In the others, any line may be part of one.
    is_indented = "commit " in text[starts[0] : starts[0] + 100].partition("\n")[0]
    below = _BELOW if text.startswith("commit ", starts[0]) else r"[|/\\* ]"
    commits, rest = continued_records(text, starts, below if is_indented else ".", _read)
    return Document(
        "git log",
        "commits",
        text,
        commits,
        ("hash", "author", "email", "date", "subject", "text"),
        partial(_outline, text, commits),
        rest,
        identity=Identity(["hash"]),
        claims=Claims(
            Evidence.SIGNATURE,
            framing="Commit history:".__eq__,
            are_short=not is_indented and "\n@@ " not in text,
        ),
    )


def _read(start: int, commit: str) -> Record:
    head = commit[:3000]
    found, author, date = _COMMIT.match(head), _AUTHOR.first(head), _DATE.first(head)
    subject = _SUBJECT.search(head)
    name, email = _person(author[1]) if author else (None, None)
    fields: dict[str, Value] = {
        "hash": found and found[1],
        "author": name,
        "email": email,
        "date": date and date[1].strip(),
        "subject": subject and _unquoted(subject[1] or subject[2] or "", bool(subject[1])),
        "text": commit,
    }
    title = f"{str(fields['hash'])[:8]} {quote(str(fields['subject'] or ''), 72)}".rstrip()
    return Record(start, start + len(commit), title, fields, commit)


def _person(written: str) -> tuple[str, str | None]:
    if actor := re.match(r'<git\.Actor "(.*)">', written):
        written = actor[1]
    name, bracket, email = written.partition("<")
    return decode_mail_header(name.strip()), email.partition(">")[0].strip() if bracket else None


def _unquoted(subject: str, maybe_repr: bool) -> str:
    """The subject, also where mcp-server-git printed the message as a Python literal."""
    if maybe_repr and (literal := re.fullmatch(r"(['\"])(.*\\n.*)\1", subject)):
        return literal[2].partition("\\n")[0]
    return decode_mail_header(subject.strip())


def _outline(text: str, commits: LazyRecords, hints: Sequence[str]) -> Iterator[Section | View]:
    if commits[0].fields["subject"] is None and "email" not in commits[0].fields:
        reason = "author and subject are NULL: this layout does not mark where one ends; use text"
        yield Section("Note", [reason], Rank.VITAL)
    if _FEW_COMMITS < len(commits) <= _MOST_TALLIED:
        yield tally("Authors", Counter(commit.fields["author"] for commit in commits), Rank.ASIDE)
    yield View(partial(show_history, commits, pointed_records(text, commits.starts, hints)))


def recognise_oneline(sample: str) -> Fit:
    if BLAME_LINE.first(sample):
        return Fit.NONE
    if re.match(r"(?>[0-9a-f]{7,12} \S.*+\n++)++diff --git ", sample):
        return Fit.LIKELY
    lines = sample_lines(sample, 2000 if _ONELINE.match(sample) else 200)
    if _ONELINE.match(sample):
        lines = [line for line in lines if line[0] != " " and not _BELOW_ONELINE.match(line)][:200]
    found = [match for line in lines if (match := _ONELINE.match(line))]
    hashes = [match[1] for match in found]
    if len(found) < max(2, 0.8 * len(lines)) or len(set(hashes)) < 0.9 * len(hashes):
        return Fit.NONE
    # Counters and addresses are hexadecimal too, but share their first digit or have no letter.
    counted = len(hashes) > 8 and len({value[0] for value in hashes}) < 4
    summed = all(match.string.startswith("  ", match.end()) for match in found)
    is_other = counted or summed or "".join(hashes).isdigit() or _are_containers(found)
    return Fit.NONE if is_other else Fit.LIKELY


def _are_containers(found: Sequence[re.Match[str]]) -> bool:
    """Whether the ids are Docker's: as long as those, and followed by names or states."""
    if any(len(match[1]) != _CONTAINER_ID for match in found):
        return False
    rests = [match.string[match.end() :] for match in found]
    worded = (tuple(leading_words(rest)) for rest in rests if not _STATE.search(rest))
    return len({words for words in worded if words[1:]}) < len(rests) / 2


def parse_oneline(text: str) -> Document:
    starts = _ONELINE.starts(text)
    if len(starts) < 2:
        raise NotThisFormat
    layout = _learn_layout([found.string[found.end() :] for found in _sampled(text)])
    below = f"{_BELOW_ONELINE.source}|{PATCH}" if "\ndiff --git " in text else _BELOW_ONELINE.source
    commits, rest = continued_records(
        text, starts, below, lambda start, lines: _read_oneline(start, lines, layout)
    )
    return Document(
        "git log",
        "commits",
        text,
        commits,
        ("hash", "author", "date", "subject", "text"),
        partial(_outline, text, commits),
        rest,
        identity=Identity(["hash"]),
        claims=Claims(Evidence.SHAPE),
    )


def _sampled(text: str) -> list[re.Match[str]]:
    return [
        found for line in sample_lines(text[:SAMPLE_CHARACTERS]) if (found := _ONELINE.match(line))
    ]


def _learn_layout(rests: list[str]) -> _OnelineLayout:
    for separator in ("\t", "|"):
        if all(rest.lstrip(" ").startswith(separator) for rest in rests):
            return _OnelineLayout(separator, False)
    # `%h %an %s` has no mark at all, but shows in the same two capitalised words coming back.
    names = Counter(re.findall(r"^ ([A-Z]\w+ [A-Z]\w+)", "\n".join(rests), re.M))
    named = sum(count for count in names.values() if count > 1) > len(rests) / 3
    dated = sum(bool(_ANY_DATE.search(rest)) for rest in rests) > len(rests) / 2
    return _OnelineLayout("", not named and not dated)


def _read_oneline(start: int, commit: str, layout: _OnelineLayout) -> Record:
    line = commit[:2000].partition("\n")[0]
    found = _ONELINE.match(line + " ")
    commit_hash, rest = (found[1], line[found.end() :].strip(" ")) if found else ("", line)
    date = None if layout.bare else _ANY_DATE.search(rest)
    fields: dict[str, Value] = {"hash": commit_hash, "author": None, "date": date and date[0]}
    fields.update(subject=None, text=commit)
    if layout.bare:
        decoration = _DECORATION.match(rest)
        rest = fields["subject"] = rest[decoration.end() if decoration else 0 :]
    elif layout.separator:
        parts = [part.strip() for part in rest.split(layout.separator, 3 if date else 1)[1:]]
        texts = [part for part in parts if not _ANY_DATE.fullmatch(part)]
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
