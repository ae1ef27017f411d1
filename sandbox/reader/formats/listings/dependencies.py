"""Dependency trees, as npm, cargo, Gradle and uv draw them. A record is a node."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.line_scan import around, sample_lines
from sandbox.reader.formats.listings._branches import DRAWN, are_packages, nodes
from sandbox.reader.formats.model import (
    Document,
    Identity,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
)
from sandbox.reader.formats.sections import favour, quote, quotes, tally

_PACKAGE = re.compile(r"(?>[A-Z]++ )*+(\S+?)(?:@|:| v?|==)([\^~]?\d\S*)(?:.* -> (\d\S*))?")
_PROBLEM = re.compile(r"UNMET (?!OPTIONAL)|\b(?:invalid|missing|extraneous|FAILED)\b(?![\w@-])")


def bid(sample: str) -> float:
    lines = sample_lines(sample)
    return 0.9 if DRAWN.share(lines) > 0.6 and are_packages(lines) else 0.0


def parse(text: str) -> Document:
    records, roots = [], []
    above: list[str | None] = [None]
    for line, depth, root in nodes(text):
        if root:
            roots.append(root)
            above[0] = _package(text[slice(*root)])[0]
        label = line["name"].rstrip()
        name, version = _package(label)
        above[depth:] = [name]
        parent = above[depth - 1]
        fields: dict[str, Value] = {"name": name, "version": version, "depth": depth}
        fields.update(parent=parent, text=label)
        path = " > ".join(filter(None, above[1:depth][-3:]))
        records.append(Record(line.start(), line.end() - 1, quote(label, 120), fields, label, path))
    if not records:
        raise NotThisFormat
    return Document(
        "dependency tree",
        "nodes",
        text,
        records,
        list(records[0].fields),
        lambda hints: _outline([text[a:b] for a, b in roots], records, hints),
        around(text, records),
        identity=Identity(["parent", "name"], "version"),
        claims=Claims(Evidence.SHAPE, roots, re.compile(r"[│| ]*(?:\[[\w-]+\])?$").match),
    )


def _package(label: str) -> tuple[str, str | None]:
    found = _PACKAGE.match(label[:400])
    return (found[1], found[3] or found[2]) if found else (label.strip().partition(" ")[0], None)


def _outline(roots: list[str], records: list[Record], hints: Sequence[str]) -> Iterator[Section]:
    yield quotes("Roots", roots)
    problems = dict.fromkeys(record.title for record in records if _PROBLEM.search(record.title))
    yield quotes("Problems", problems, Rank.VITAL)
    direct = [record.title for record in records if record.fields["depth"] == 1]
    yield Section(f"Direct ({len(direct)})", favour(direct, hints), Rank.MAIN, inline=True)
    exact = {(r.fields["name"], str(r.fields["version"])) for r in records}
    versions = Counter(name for name, version in exact if version[0].isdigit())
    yield Section("Distinct names", [f"{len({name for name, _ in exact}):,}"], inline=True)
    yield tally("In several versions", Counter({k: n for k, n in versions.items() if n > 1}))
