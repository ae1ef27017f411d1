"""Finds the unit that repeats in a text, if the text is a list and not a document.

A division is right when the same labels come back once in each item. Without labels, only a mark
that leaves little room for doubt will do, or a count in the header.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from sandbox.reader.formats.items.divisions import STANDARD_OPENER, Unit, divisions
from sandbox.reader.formats.items.labels import labels_in
from sandbox.reader.formats.items.layout import MOST, Layout, label_names
from sandbox.reader.formats.items.sample import LINE, Sample
from sandbox.reader.formats.verify import shape

_FEWEST_ITEMS, _FEWEST_BARE_ITEMS = 3, 5
_HEADER_LINES, _HEADER_SHARE = 18, 0.4
_HEAD_LINES = 4
_LINES_OF_A_BARE_ITEM = 10
_SURE = (Unit.BLOCK, Unit.NUMBER, Unit.ELEMENT)
_HEADING = re.compile(r"^#{1,6} ", re.M)
_UNDERLINED = re.compile(r"\n\n.+\n[-=~*]{3,}\Z")
# A document numbers its chapters and steps, and a server its results.
_CAPTION = re.compile(
    r"(?i)(?!.*\]\()\W*+(?:\w+ )?(?:chunk|document|hit|item|match|page|record|result|row) #?\d"
)


def find_layout(text: str, borders: Sequence[int]) -> Layout | None:
    """The layout of a text that is a list of items."""
    layouts = list(filter(_is_plausible, _layouts(Sample(text), borders)))
    if any(len(layout.usual) > 2 for layout in layouts):
        layouts = [layout for layout in layouts if not _is_one_field(layout)]
    most = max((layout.agreement for layout in layouts), default=0)
    agreeing = [
        layout for layout in layouts if layout.agreement >= 0.8 * most or _is_vouched_for(layout)
    ]
    best = min(agreeing, key=_rank, default=None)
    if best and _is_a_list(best):
        return best
    # A label or two that come back by chance say less than a list's own marks do.
    bare = (layout for layout in layouts if not layout.usual and _is_a_list(layout))
    return min(bare, key=_rank, default=None)


def _layouts(sample: Sample, borders: Sequence[int]) -> Iterator[Layout]:
    anchor = sample.anchor()
    seen: set[tuple[int, ...]] = set()
    for division in sorted(divisions(sample.text, borders), key=lambda each: each.unit):
        variants = [division]
        if anchor and division.unit in (Unit.HEADING, Unit.RULE, Unit.PARAGRAPH):
            variants.append(division.keeping(anchor))
        for variant in variants:
            starts = tuple(variant.starts(sample.text))
            if len(starts) > 1 and starts not in seen:
                seen.add(starts)
                yield Layout(sample, variant, starts)


def _is_plausible(layout: Layout) -> bool:
    """Whether there are enough items, and they make up most of the text."""
    items, text = layout.items, layout.sample.text
    is_sure = layout.usual and (layout.unit in _SURE or layout.is_counted)
    if len(items) < (2 if is_sure else _FEWEST_ITEMS):
        return False
    header = text[: items[0][0]]
    if len(header) > max(_HEADER_SHARE * len(text), 200):
        return False
    if layout.unit != Unit.ELEMENT and len(LINE.findall(header)) > _HEADER_LINES:
        return False
    sizes = sorted(end - start for start, end in items)
    is_even = sizes[-1] < max(0.6 * len(text), 10 * sizes[len(sizes) // 2 - 1])
    return is_even or layout.is_counted


def _is_vouched_for(layout: Layout) -> bool:
    """Whether the items have a mark of their own, and are as many as the text says."""
    return layout.unit <= Unit.MARK and layout.is_counted


def _is_one_field(layout: Layout) -> bool:
    """Whether the items are lines with one label, as a field that each record has many of."""
    return layout.unit in (Unit.LABEL, Unit.MARGIN, Unit.LINE) and len(layout.usual) == 1


def _rank(layout: Layout) -> tuple[int, ...]:
    """Orders the divisions that the labels bear out equally. The least is the best."""
    faults = _begins_late(layout), not layout.is_counted, layout.unit not in _SURE
    return *faults, -layout.spacing, layout.unlabelled > 0, layout.unit


def _begins_late(layout: Layout) -> bool:
    """Whether the opening of each item seems to have gone to the one before."""
    header = layout.sample.text[: layout.items[0][0]]
    if len(label_names(header) & layout.usual) > len(layout.usual) / 2:
        return True
    above = header[:-1].rpartition("\n")[2].strip()
    if layout.unit != Unit.LABEL or layout.spacing or not above or above.endswith(":"):
        return False
    if label_names(above) & layout.usual:
        return True
    last_lines = (text[:-1].rpartition("\n")[2] for text in layout.texts)
    bare = sum(layout.usual.isdisjoint(label_names(line)) for line in last_lines)
    return bare > MOST * len(layout.texts)


def _is_a_list(layout: Layout) -> bool:
    """Whether the items are those of a list, and not the sections or steps of a document."""
    if layout.is_counted or layout.unit == Unit.BLOCK or STANDARD_OPENER.match(layout.sample.text):
        return True
    if layout.unit == Unit.NUMBER and _CAPTION.match(layout.texts[0]):
        return True
    return (bool(layout.usual) and _has_fields(layout)) or _is_marked_throughout(layout)


def _has_fields(layout: Layout) -> bool:
    """Whether the labels are the fields of records: they fill the items, or head them."""
    sample, usual, unit = layout.sample, layout.usual, layout.unit
    first, last = layout.items[0][0], layout.items[-1][1]
    if unit == Unit.ELEMENT or layout.lines_each < 1.2:
        return unit != Unit.LINE or len(usual) > 1
    labels = sample.labels_between(first, last)
    filled = sum(label.line_length for label in labels if label.name in layout.columns)
    labelled = sum(label.line_length for label in labels)
    if len(usual) > 1 and max(filled, labelled / 2) > 0.4 * (last - first):
        return True
    is_inside_sections = layout.texts[0][0] == " " and any(map(_HEADING.search, layout.texts))
    if is_inside_sections or layout.unlabelled > len(layout.items) / 10:
        return False
    lengths = [len(LINE.findall(text)) for text in layout.texts]
    is_even = max(lengths) <= min(min(lengths) + 1, _HEAD_LINES)
    is_short = is_even and not any(map(_HEADING.search, layout.texts))
    if is_short and not layout.unlabelled and unit not in (Unit.LABEL, Unit.MARGIN, Unit.LINE):
        return True
    heads = [_head_values(text, usual) for text in layout.texts[:30]]
    if sum(any(v.startswith("http") for v in head) for head in heads) > 0.9 * len(heads):
        return True
    opens_the_text = unit == Unit.LABEL and not _HEADING.search(sample.text, 0, first)
    is_short_bullet = unit == Unit.BULLET and layout.lines_each <= _HEAD_LINES
    is_marked = unit in (Unit.NUMBER, Unit.MARK) or is_short_bullet
    is_marked = is_marked or layout.spacing == 2 or opens_the_text
    needed = 1 if unit == Unit.NUMBER and layout.texts[0].lstrip(" *[")[0].isdigit() else 2
    return is_marked and sum(len(head) >= needed for head in heads) > MOST * len(heads)


def _head_values(item: str, usual: set[str]) -> list[str]:
    """How the values of the usual labels in an item's first lines begin."""
    lines = [line[0] for line in islice(LINE.finditer(item), 3 * _HEAD_LINES)]
    run = 1 + len(list(takewhile(label_names, lines[1:])))
    # Under a heading, a paragraph before the labels is a manual's.
    del lines[max(run, _HEAD_LINES - 1 if _HEADING.match(item) else _HEAD_LINES) :]
    labels = ((line, label) for line in lines for label in labels_in(line))
    return [line[label.end :][:10] for line, label in labels if label.name in usual]


def _is_marked_throughout(layout: Layout) -> bool:
    """Whether marks alone make a list: one on nearly every line, or a separator between items."""
    texts, unit = [text.rstrip() for text in layout.texts], layout.unit
    if len(layout.items) < _FEWEST_BARE_ITEMS or layout.lines_each > _LINES_OF_A_BARE_ITEM:
        return False
    opens_with_a_word = texts[0].lstrip()[0].isalpha()
    if opens_with_a_word and (unit == Unit.NUMBER or layout.lines_each > _HEAD_LINES):
        return False
    if layout.spacing == 2:
        return unit != Unit.LINE and _are_alike(texts)
    if any(map(_HEADING.search, texts)):
        return False
    if unit == Unit.LINE:
        header = layout.sample.text[: layout.items[0][0]]
        is_flush = len({len(text) - len(text.lstrip()) for text in texts}) == 1
        is_close = not any(text.endswith("\n\n") for text in layout.texts)
        return header.rstrip().endswith(":") and is_flush and is_close
    # Bullets of wrapped sentences are a document's.
    is_marked = unit == Unit.NUMBER or (
        unit in (Unit.BULLET, Unit.MARK) and layout.lines_each < 1.2
    )
    return is_marked and sum(bool(re.search(r"\n\S", text)) for text in texts) <= len(texts) / 20


def _are_alike(texts: Sequence[str]) -> bool:
    """Whether what lies between separators opens in one way, and is not chapters."""
    if any(map(_HEADING.match, texts)):
        return False
    openings = Counter(shape(text)[:2] for text in texts)
    titled = sum(bool(_UNDERLINED.search(text)) for text in texts)
    return max(openings.values()) > MOST * len(texts) and titled < len(texts) / 2
