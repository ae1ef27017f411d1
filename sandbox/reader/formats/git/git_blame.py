"""`git blame`. A record is a line of the file, with the commit that last changed it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.line_scan import LinePattern, around, sample_lines
from sandbox.reader.formats.model import Document, NotThisFormat, Rank, Record, Section, Value
from sandbox.reader.formats.sections import quote, tally

SIGNATURE = LinePattern(
    r"\^?(?P<hash>[0-9a-f]{7,64}) (?:[^\s(]++ ++){0,2}?"
    r"(?:\((?P<author>.{1,100}?) ++(?P<date>\d{4}-\d\d-\d\d(?: [\d:]{8} [+-]\d{4})?))?"
    r" *+(?P<line>\d{1,9})\)(?: |$)(?P<code>.*)"
)


def bid(sample: str) -> float:
    return 0.92 if SIGNATURE.share(sample_lines(sample, 20)) > 0.8 else 0.0


def parse(text: str) -> Document:
    lines = []
    for found in SIGNATURE.scan(text):
        fields: dict[str, Value] = {**found.groupdict(), "line": int(found["line"])}
        fields["text"] = written = found[0][1:]
        title = f"{found['line']}: {found['hash'][:12]}"
        lines.append(Record(found.start(), found.end() - 1, title, fields, written))
    if not lines:
        raise NotThisFormat
    return Document(
        "git blame",
        "blamed lines",
        text,
        lines,
        list(lines[0].fields),
        lambda _: _outline(lines),
        around(text, lines),
        claims=Claims(Evidence.SIGNATURE),
    )


def _outline(lines: Sequence[Record]) -> Iterator[Section]:
    yield tally("Lines by author", Counter(line.fields["author"] for line in lines), Rank.MAIN)
    commits = Counter(
        tuple(str(line.fields[name] or "") for name in ("date", "hash", "author")) for line in lines
    )
    newest = [
        (f"{commit} {date[:10]} {author}".rstrip(), f" ×{count}")
        for (date, commit, author), count in sorted(commits.items(), reverse=True)
    ]
    yield Section(f"Lines by commit ({len(newest)})", newest, Rank.MAIN, inline=True)
    yield Section("First", [quote(str(lines[0].text))])
