"""Configuration: INI, properties, `sysctl -a`, `sshd_config`. A record is a setting."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from policies.base.utf8 import clip, utf8_length
from sandbox.reader.formats.documents.block_titles import repeated
from sandbox.reader.formats.groups import Group, show_groups, show_list
from sandbox.reader.formats.line_scan import (
    SAMPLE_CHARACTERS,
    LinePattern,
    first_lines,
    loose_records,
    sample_lines,
)
from sandbox.reader.formats.model import (
    Claims,
    Document,
    Evidence,
    Fit,
    NotThisFormat,
    Rank,
    Record,
    Section,
    Value,
    View,
)
from sandbox.reader.formats.pointers import POINTED, pointed_records
from sandbox.reader.formats.sections import quote

_SECTION = r"\[ *+(?P<section>[^\[\]\n]{1,100}?) *+\][ \t]*+(?:[#;].*)?$"
_KEY = r"(?P<key>(?:\d\.)?[A-Za-z_][\w./\[\]@-]{0,120}+)"
# Lines below a value that go on with it, or with the remark beside it.
_VALUE = r"(?P<value>.*)(?>(?<=\\)\n.*|\n[ \t]++(?![\w.-]++ *+=)\S.*)*+"
_ASSIGNED = LinePattern(rf"{_SECTION}|(?P<off>[#;] ?)?[ \t]*+{_KEY}[ \t]*+=(?!=){_VALUE}")
_SPACED = LinePattern(rf"{_SECTION}|(?P<off>#)?{_KEY}[ \t]++(?P<value>[^\s=(].*(?<![;{{,]))$")
_COMMENT = re.compile(r"\s*+[#;]")
_FRAMING = re.compile(rf"\s*+[#;]|{_SECTION}")
_RECIPE = re.compile(r"\n[^\s#;=:][^\n=:]*+:[^\n=]*+\n\t[^\s#]")  # a makefile begins like settings
_LARGEST = 1_000_000
"""A longer list of keys is read as plain text, whose records cost nothing until they are used."""
_REMARK = re.compile(r"\s[#;](?:\s.*|$)")
_FAMILY = re.compile(r"[^.]++\.(?:[^.]++\.)?")
_WIDTH, _ROOM_FOR_COMMENTED = 200, 120


def recognise(sample: str) -> Fit:
    return Fit.LIKELY if "\n[[" not in sample and _syntax(sample) else Fit.NONE


def _syntax(sample: str) -> LinePattern | None:
    lines = sample_lines(sample, 1000)
    stated = [line for line in lines if not _COMMENT.match(line) and not line[0].isspace()]
    if sample.startswith("#!") or len(lines) < 8:
        return None
    names = [found["section"] or found["key"] for found in _ASSIGNED.scan(sample)]
    if len(names) > 5 and (not stated or _ASSIGNED.share(stated) > 0.85):
        # Without sections, keys that keep coming back are the fields of events.
        return _ASSIGNED if "\n[" in sample or len(set(names)) > len(names) / 2 else None
    # Any two words pass for a key and its value, so these need the comments of a stock file.
    terse = [line for line in stated if _SPACED.match(line) and len(line.split()) < 7]
    explained = sum(map(bool, map(_COMMENT.match, lines))) > 0.65 * len(lines)
    if "\n# HELP " in sample or re.search(r"\n *+end\n", sample):  # Prometheus metrics, or Ruby
        return None
    return _SPACED if explained and len(terse) > max(2, 0.85 * len(stated)) else None


def parse(text: str) -> Document:
    syntax = _syntax(text[:SAMPLE_CHARACTERS])
    if syntax is None or len(text) > _LARGEST or _RECIPE.search(text):
        raise NotThisFormat
    settings: list[Record] = []
    sections: list[str] = []
    lines: list[str] = []
    position = 0
    for found in syntax.scan(text):
        if found["section"]:
            sections.append(found["section"])
        else:
            start = _comment_above(text, position, found.start())
            settings.append(_read(found, text[start : found.end() - 1], start, sections[-1:]))
            lines.append(_without_remarks(found[0]))
        position = found.end()
    shared = repeated(str(s.fields["key"]) for s in settings if s.fields["active"])
    for setting in settings:
        if setting.path and setting.fields["key"] in shared:
            setting.title, setting.path = f"{setting.path} {setting.title}", ""
    return Document(
        "configuration",
        "settings",
        text,
        settings,
        ("section", "key", "value", "active", "text"),
        lambda hints: _outline(text, settings, lines, hints),
        loose_records(text, settings),
        claims=Claims(Evidence.SHAPE, framing=_FRAMING.match),
    )


def _comment_above(text: str, floor: int, start: int) -> int:
    """Where the comment begins that explains the line at `start`."""
    while start > floor:
        above = text.rfind("\n", 0, start - 1) + 1
        if above < floor or not text[above:start].lstrip().startswith(("#", ";")):
            break
        start = above
    return start


def _read(found: re.Match[str], body: str, start: int, section: list[str]) -> Record:
    value, active = _REMARK.sub("", found["value"]).strip(), not found["off"]
    fields: dict[str, Value] = {"section": section[0] if section else None, "key": found["key"]}
    fields.update(value=value, active=active, text=body)
    written = _REMARK.sub("", found[0][1:400].partition("\n")[0])
    title = quote(" ".join(written.split()), max(80, len(found["key"]) + 10))
    path = f"[{section[0]}]" if section else ""
    return Record(start, start + len(body), title, fields, body, path, 1.1 if active else 1.0)


def _without_remarks(setting: str) -> str:
    lines = _REMARK.sub("", setting.strip()).split("\n")
    return clip("\n  ".join(" ".join(line.split()) for line in lines if line.strip()), _WIDTH)


def _outline(
    text: str, settings: Sequence[Record], lines: Sequence[str], hints: Sequence[str]
) -> Iterator[Section | View]:
    opening = filter(_COMMENT.match, first_lines(text, 12))
    yield Section("Starts", [quote(line) for line in opening if any(map(str.isalpha, line))][:1])
    pointed = pointed_records(text, [setting.start for setting in settings], hints)
    named = (f"{_heading(settings[index])} {lines[index]}".strip() for index in pointed)
    yield Section(POINTED, list(named), Rank.MAIN)
    yield View(partial(_show, settings, lines))


def _show(settings: Sequence[Record], lines: Sequence[str], room: int) -> str:
    """What is set, a little of every section or family of keys, and then what is commented out."""
    families: dict[tuple[str, str], list[str]] = {}
    off = []
    for setting, line in zip(settings, lines, strict=True):
        if setting.fields["active"]:
            family = _FAMILY.match(str(setting.fields["key"]))
            heading = _heading(setting)
            families.setdefault((heading, family[0] if family and not heading else ""), []).append(
                line
            )
        else:
            off.append(f"{_heading(setting)} {' '.join(line.split())}".strip())
    # Without a section's name, a family's first setting heads it.
    listed = ([heading, *own] if heading else own for (heading, _), own in families.items())
    groups = (Group(first, [f"\n{line}" for line in rest]) for first, *rest in listed)
    label = f"Commented out ({len(off):,})"
    left = room - (_ROOM_FOR_COMMENTED if off else 0)
    active = show_groups(groups, len(families), left, "groups of settings").text
    commented = show_list(label, off, room - utf8_length(active) - 1) if off else ""
    return "\n".join(filter(None, (active, commented)))


def _heading(setting: Record) -> str:
    return f"[{setting.fields['section']}]" if setting.fields["section"] else ""
