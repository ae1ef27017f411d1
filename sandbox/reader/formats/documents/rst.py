"""reStructuredText. A record is a section."""

import re

from sandbox.reader.formats.documents._headings import Heading, sectioned
from sandbox.reader.formats.line_scan import LinePattern
from sandbox.reader.formats.model import Document, NotThisFormat

_RULE = r"""[-=~^"'*+#`.:_]"""
_DIRECTIVE = LinePattern(r" *+\.\. (?:[\w:-]+::|_[\w -]+:)")
_TITLE = LinePattern(
    rf"(?<![^\n]\n)(?P<over>(?>{_RULE}){{3,}}+ *+\n *+)?(?P<title>\S.{{0,200}})\n"
    rf"(?P<under>(?P<mark>{_RULE})(?>(?P=mark)){{2,}}+)$"
)


def bid(sample: str) -> float:
    directives = len(_DIRECTIVE.findall(sample)) + sample.count("::\n\n ")
    found = _titles(sample)
    if not found or sample.lstrip().startswith(('"""', 'r"""', "#!")):
        return 0.0
    if directives > 1:
        return 0.64
    # Markdown can underline its headings too, but seldom does only that.
    return 0.0 if len(found) < 3 else 0.4 if re.search(r"\]\(|\n```|\n## ", sample) else 0.6


def parse(text: str) -> Document:
    found = _titles(text)
    if not found:
        raise NotThisFormat
    return sectioned("reStructuredText", text, found)


def _titles(text: str) -> list[Heading]:
    """A style of underline takes its level from the order in which the styles first appear."""
    levels: dict[tuple[bool, str], int] = {}
    found = []
    for title in _TITLE.scan(text):
        if len(title["under"]) >= len(title["title"].rstrip()) - 2 and title["under"] != "```":
            level = levels.setdefault((bool(title["over"]), title["mark"]), len(levels) + 1)
            found.append(Heading(title.start(), level, title["title"].strip()))
    return found
