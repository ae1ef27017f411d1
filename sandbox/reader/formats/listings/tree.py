"""Directory trees drawn with branches, as `tree` does, or by indentation alone."""

from collections.abc import Sequence

from sandbox.reader.formats.claims import Claims, Evidence, Total
from sandbox.reader.formats.line_scan import LinePattern, sample_lines
from sandbox.reader.formats.listings._branches import DRAWN, are_packages, nodes
from sandbox.reader.formats.listings._listed_paths import ListedPath, in_bytes, listing_document
from sandbox.reader.formats.model import Document

_INDENTED = LinePattern(r"(?P<margin>[ \t]*+)(?:[-*] )?(?P<name>[\w.@+~/\[\]()-]++)$")
_REPORT = LinePattern(r"(?:.* used in )?(\d{1,9}) director(?:y|ies)(?:, (\d{1,9}) files?)?$")


def bid(sample: str) -> float:
    lines = sample_lines(sample)
    if (drawn := DRAWN.share(lines)) > 0.6:
        return 0.0 if are_packages(lines) else min(0.93, 0.6 + 0.4 * drawn)
    folders = sum(line.endswith("/") for line in lines)
    nested = sum(line[0].isspace() for line in lines) > len(lines) / 2
    return 0.8 if folders and nested and _INDENTED.share(lines) > 0.9 else 0.0


def parse(text: str) -> Document:
    is_drawn = DRAWN.share(sample_lines(text[:32_000])) > 0.6
    found = list(nodes(text, DRAWN if is_drawn else _INDENTED))
    roots = [node.root for node in found if node.root]
    reports = _REPORT.findall(text)
    entries, above = [], [""]
    for line, depth, root in found:
        if root and roots[1:] and len(reports) == 1:
            above[0] = text[slice(*root)].strip().rstrip("/") + "/"
        name, arrow, _ = line["name"].rstrip().partition(" -> ")
        kind = "link" if arrow else "directory" if name.endswith("/") else None
        if reports and not reports[0][1]:  # `tree -d`
            kind = kind or "directory"
        path = above[depth - 1] + name.removesuffix("/")
        above[depth:] = [path[-2000:] + "/"]
        size = in_bytes((line.groupdict().get("facts") or "").strip())
        entries.append(ListedPath(line.start(), line.end() - 1, path, kind, size))
    totals = _totals(reports, entries, len(roots))
    claims = Claims(Evidence.SHAPE, roots, _REPORT.match, totals)
    return listing_document("directory tree", text, entries, claims)


def _totals(
    reports: Sequence[tuple[str, str]], entries: Sequence[ListedPath], roots: int
) -> list[Total]:
    if not reports:
        return []
    folders, files = (sum(int(report[n] or 0) for report in reports) for n in (0, 1))
    # Since version 2, `tree` counts the roots too.
    stated = folders + files - roots * (folders + files - roots == len(entries))
    totals = [Total("entries", stated, len(entries))]
    if stated == len(entries) and not any(entry.type for entry in entries):
        parents = {entry.path.rpartition("/")[0] for entry in entries}
        totals.append(Total("files", files, sum(entry.path not in parents for entry in entries)))
    return totals
