"""`git log` with a header for each commit, as git or mcp-server-git prints it, or as mail."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.documents._block_titles import decoded
from sandbox.reader.formats.git._lines import CHANGED_FILE, COMMIT_HEADER, GRAPH, PATCH, STAT
from sandbox.reader.formats.line_scan import LinePattern, bounded, first_lines
from sandbox.reader.formats.model import (
    Document,
    Identity,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
)
from sandbox.reader.formats.sections import quote, quotes, tally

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


def bid(sample: str) -> float:
    first = _COMMIT.first(sample[:3000])
    if first is None or not _AUTHOR.first(sample[first.start() : first.start() + 600]):
        return 0.0
    # One commit with its patch is `git show`, which is better read file by file.
    commits = len(_COMMIT.findall(sample))
    if first.start() > 400:  # a log that was cut at the front, or a text that quotes one
        return 0.93 if commits > 5 else 0.0
    return 0.6 if commits == 1 and "\n@@" in sample else 0.93


def parse(text: str) -> Document:
    starts = _COMMIT.starts(text)
    if not starts:
        raise NotThisFormat
    # Only git's own layout indents a message. In the others, any line may be part of one.
    is_indented = "commit " in text[starts[0] : starts[0] + 100].partition("\n")[0]
    below = _BELOW if text.startswith("commit ", starts[0]) else r"[|/\\* ]"
    commits, rest = bounded(text, starts, below if is_indented else ".", _read)
    return Document(
        "git log",
        "commits",
        text,
        commits,
        ("hash", "author", "email", "date", "subject", "text"),
        lambda _: _outline(commits),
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
    return decoded(name.strip()), email.partition(">")[0].strip() if bracket else None


def _unquoted(subject: str, maybe_repr: bool) -> str:
    """Some versions of mcp-server-git print the message as a Python literal."""
    if maybe_repr and (literal := re.fullmatch(r"(['\"])(.*\\n.*)\1", subject)):
        return literal[2].partition("\\n")[0]
    return decoded(subject.strip())


def _outline(commits: Sequence[Record]) -> Iterator[Section]:
    first, last = commits[0], commits[-1]
    header = str(first.text)[:1000].partition("\n\n")[0]
    yield quotes("First", header.split("\n"))
    yield Section("Commits", (commit.title for commit in commits), Rank.DETAIL, total=len(commits))
    if len(commits) == 1:
        yield Section("Below", first_lines(str(first.text))[header.count("\n") + 2 :], Rank.MAIN)
        return
    yield quotes("Last", [f"{last.fields['date'] or ''} … {last.title}"])
    if len(commits) <= 20_000:
        yield tally("Authors", Counter(commit.fields["author"] for commit in commits), Rank.ASIDE)
