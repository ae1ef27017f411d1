"""Text in which one header comes back for each item: mail, packages, events, threads."""

import re
from collections import Counter
from collections.abc import Sequence

from sandbox.reader.formats.documents.blocks import guess_headings
from sandbox.reader.formats.line_scan import LinePattern, spans

_HEADER = re.compile(
    r"From (?=\S+(?: at \S+)? +[A-Z][a-z]{2} [A-Z])|[#*=-]++ ?(?:[A-Z]{3,}+(?= )|[A-Z][a-z]++:)"
    r"|[A-Za-z][\w-]{0,24}+(?: \w++)?[ \t]{0,20}+:(?!\S)|\[\[?(?=.*\] *$)"
    r'|"(?=[^"\n]*" )|[=*-]{3,}+ (?=\S)|>(?=\w)|[A-Z]{2,4}+ *- ',
    re.M,
)
_OPENER = LinePattern(r"(?<![^\n]\n)(\S.{0,200})")
_COMPONENT = LinePattern("BEGIN:V(?!ALARM|CALENDAR)")  # of iCalendar and vCard
_FIELD = re.compile(
    r"^([ \t]*+)([A-Za-z][\w.-]{0,30}+(?: \w++)?)"
    r"(?:[ \t]*+(?:(?::|  -)[ \t]|=)[ \t]*+|(?<=[A-Z]{2})(?:;[^:\n]*+)?:| (?=\"))"
    r"(\S.*)((?:\n\1[ \t]++\S.*)?)",
    re.M,
)
# `Severity: Low   Confidence: High`
_BESIDE = re.compile(r"(?<=\S)(?: {2,}+|\t++)([A-Za-z][\w-]{0,30}+(?: \w++)?): ++(?=\S)")
_LARGE = 6000


def find_header(sample: str) -> LinePattern | None:
    """How one of the first paragraphs opens, if that comes back all through the sample."""
    if sample.startswith("BEGIN:V") and _COMPONENT.first(sample):
        return _COMPONENT
    openers = _OPENER.findall(sample[:20_000])[:6]
    lines = sample.count("\n")
    paragraphs = len(re.findall(r"\n\n *+\S", sample))
    for header in dict.fromkeys(found[0] for line in openers if (found := _HEADER.match(line))):
        pattern = LinePattern(rf"(?={re.escape(header)})(?:{_HEADER.pattern})")
        starts = pattern.starts(sample)
        longest = max((end - start for start, end in spans(starts, len(sample))), default=0)
        if len(starts) < 3 or starts[0] > len(sample) / 4 or longest > 0.6 * len(sample):
            continue
        # A `NOTE:` here and there heads nothing, and neither does the date above a long run.
        dense = len(starts) > paragraphs / 4 and len(sample) < _LARGE * len(starts)
        keyed = openers[0].startswith(header) and len(_FIELD.findall(sample)) > lines / 5
        if keyed or header == "From " or (dense and len([*guess_headings(sample)]) < len(starts)):
            return pattern
    return None


def after_closer(sample: str) -> LinePattern | None:
    """For items that each end in the same line, and then begin as the first did, as lcov's do."""
    lead = re.match(r"[^\W\d]{2,20}+[:= ]", sample)
    if not lead or "\n\n" in sample.rstrip():
        return None
    above = Counter(re.findall(rf"(?m)^(.*+)\n{re.escape(lead[0])}", sample))
    if len(above) != 1:
        return None
    [(closer, count)] = above.items()
    is_own = count > 1 and sample.count(f"\n{closer}\n") <= count + 1
    return LinePattern(re.escape(lead[0])) if is_own and not closer.startswith(lead[0]) else None


def values_of(block: str) -> dict[str, str]:
    """Its least indented `key: value` lines, the first of each key, without their quotes."""
    found = _FIELD.findall(block[:20_000])
    margin = min((len(indent) for indent, *_ in found), default=0)
    values: dict[str, str] = {}
    for indent, key, value, folded in found:
        if len(indent) == margin:
            value, *beside = _BESIDE.split(value[:2000]) if _BESIDE.search(value) else [value]
            for other, its in zip(beside[::2], beside[1::2], strict=True):
                values.setdefault(other, its.rstrip())
            value = value.rstrip(", ") or value
            if value[0] in "{\"'":
                closed = value.rstrip(",;")[-1] in "}\"'" or len(value) == 1
                value = value if closed else f"{value} {folded.strip()}"
                value = value.rstrip(",; ").strip("{}\"'")
            elif key == "Subject":
                value = f"{value} {folded.strip()}".rstrip()
            values.setdefault(key, value)
    return values


def common_keys(blocks: Sequence[dict[str, str]]) -> list[str]:
    """The keys that most blocks have, which make good columns."""
    counts = Counter(key for values in blocks for key in values)
    return [key for key, count in counts.items() if count > max(1, 0.6 * len(blocks))]
