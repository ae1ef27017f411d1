"""Finds the headings of a text that has no one syntax for them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sandbox.reader.formats.line_scan import LinePattern
from sandbox.reader.formats.sections import quote

_RULE = r"(?:[#;/*%+-]{1,2} ?)?(?:-{20,}+|={20,}+|~{20,}+|\*{20,}+|#{20,}+|_{20,}+) *+"
_ALONE = r"(?= *+\n *+\n)"
RELEASE = re.compile(r"(?:(?i:version|release|changes|news|what's new)\b[\w ]{0,30}? )?v?\d+\.\d+")
_AFTER_A_GAP = (
    r"(?P<underlined>\S.{0,80})\n *+(?P<line>[-=~*^]{3,}+) *+$",
    r"\\(?P<command>part|chapter|(?:sub)*section)\*?\{(?P<braced>.{1,100})\}.*",
    rf"(?P<marks>[=#*]{{1,6}}|-{{2,}}|=head\d|=item|@\w*(?:chapter|section)) "
    rf"(?P<marked>\S.{{0,120}}){_ALONE}",
    r" {0,40}+(?P<chapter>(?P<unit>(?i:chapter|part|book|section|appendix|article|act|scene))"
    rf" [\dIVXLCA-Z]++\b.{{0,70}}(?:\n *+\S.{{1,60}})?){_ALONE}",
    r"(?: {0,2}+| {3,8}+(?=\d+\.\d))(?P<numbered>(?P<number>\d\d?(?>\.\d+)*+)\.? {1,3}(?!.*\.{4})"
    rf"(?:[A-Z].{{2,70}}(?<![,;: ])|\S.{{2,80}}(?:\n ++.{{1,80}}){{0,2}}\?)){_ALONE}",
    rf"(?P<release>{RELEASE.pattern}(?:(?!   *+\d).){{0,50}}(?<![., ]))(?= *+\n(?: *+\n|[-*+] ))",
    r"(?P<capitals>[A-Z][A-Z ,&'/-]{2,60}(?<![, ]))(?= *+\n[ \t\n])",
)
_HEADING = LinePattern(
    rf"(?:(?P<rule>{_RULE})\n(?:\n(?=.*+(?<![.,])\n\n))?|\f\n?(?!.*   ))"
    rf"[ \t#;/*%]*+(?P<ruled>\w.{{0,120}})$(?:\n{_RULE}$)?"
    rf"|(?<![^\n]\n)(?:{'|'.join(_AFTER_A_GAP)})"
)
_TITLES = ("ruled", "underlined", "braced", "marked", "chapter", "numbered", "release", "capitals")


class GuessedHeading(NamedTuple):
    start: int
    end: int
    trail: tuple[str, ...]
    """The titles of the headings that it stands under, and last its own."""


def guess_headings(text: str) -> Iterator[GuessedHeading]:
    """A heading in a style seen before closes all that were opened since."""
    above: dict[str, str] = {}
    starred = "\n** " in text[:100_000]
    # Numbers that start again and again belong to lists of steps.
    has_steps = len(re.findall(r"\n\n {0,4}1\. ", text[:100_000])) > 3
    for found in _HEADING.scan(text):
        kind = next(name for name in _TITLES if found[name])
        title = " ".join(found[kind].split()).rstrip("-=~*# ")
        is_step = has_steps and (found["number"] or "").isdigit()
        if not title or is_step or _is_ordinary(found, title, starred):
            continue
        style = "release" if kind == "ruled" and RELEASE.match(title) else _style(found, kind)
        while style in above:
            above.popitem()
        above[style] = quote(title, 70)
        yield GuessedHeading(found.start(), found.end() - 1, tuple(above.values()))


def _style(found: re.Match[str], kind: str) -> str:
    if found["number"]:
        return "1" + "." * found["number"].count(".")
    mark = found["line"] or found["rule"]
    if mark:
        return kind + mark.rstrip()[-1]
    return (found["command"] or found["marks"] or found["unit"] or kind).lower()


def _is_ordinary(found: re.Match[str], title: str, starred: bool) -> bool:
    """A banner, a bullet, a comment, or a sentence above a rule."""
    if (found["marks"] or "").startswith("**"):
        return title.count(" ") > 4 or title.endswith(".") or found["marked"].endswith("**")
    if found["marks"] in ("*", "#", "="):
        return not (starred if found["marks"] == "*" else re.fullmatch(r"[\w ,-]{1,50}", title))
    is_sentence = title.endswith((".", "。")) and len(title.encode()) > 50
    return is_sentence and bool(found["numbered"] or found["underlined"])
