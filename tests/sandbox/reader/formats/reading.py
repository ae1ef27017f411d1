"""Short ways to look at a document."""

import re

from sandbox.reader.formats.model import Section


def column(document, *names):
    rows = [tuple(record.fields[name] for name in names) for record in document.records]
    return rows if len(names) > 1 else [row[0] for row in rows]


def spelled(item):
    if isinstance(item, Section):
        return f"{item.label}: {', '.join(items(item))}"
    return "".join(item)


def items(section):
    return list(map(spelled, section.items))


def outline(document, *hints):
    """The sections that have items, uncut."""
    found = ((section.label, items(section)) for section in document.outline(hints))
    return {re.sub(r" \(\d+\)$", "", label): listed for label, listed in found if listed}


def titles(document):
    return [record.title for record in document.records]


def section(document, word):
    """The items of the one section whose label has the word."""
    [found] = (listed for label, listed in outline(document).items() if word in label)
    return found


def doubted_numbers(document):
    """The numbers that each doubt names."""
    return [[int(number) for number in re.findall(r"\d+", doubt)] for doubt in document.doubts]
