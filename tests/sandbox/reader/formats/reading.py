"""Short ways to look at a document."""

import re

from sandbox.reader.formats.model import Section, View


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
    sections = (part for part in document.outline(hints) if isinstance(part, Section))
    found = ((section.label, items(section)) for section in sections)
    return {re.sub(r" \(\d+\)$", "", label): listed for label, listed in found if listed}


def shown(document, *hints, room=3600):
    """What the outline's views write, each within the room."""
    texts = [part.write(room) for part in document.outline(hints) if isinstance(part, View)]
    assert all(len(text.encode("utf-8", "surrogatepass")) <= room for text in texts)
    return "\n".join(texts)


def titles(document):
    return [record.title for record in document.records]


def section(document, word):
    """The items of the one section whose label has the word."""
    [found] = (listed for label, listed in outline(document).items() if word in label)
    return found


def doubted_numbers(document):
    """The numbers that each doubt names."""
    return [[int(number) for number in re.findall(r"\d+", doubt)] for doubt in document.doubts]
