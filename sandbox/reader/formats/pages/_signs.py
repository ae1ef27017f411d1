"""What a page says of its own state: how the last action went, and whether there is more."""

import re
from collections.abc import Iterator, Sequence

from sandbox.reader.formats.pages._elements import Element
from sandbox.reader.formats.pages._rows import ROW_ROLES, pieces

_NOTICES = ("alert", "alertdialog", "dialog", "status")
_SHORT = 80
_MOST_READ = 100
_POSITION = re.compile(
    r"(?i)\bpage \d+ ?(?:of|/) ?\d|\d ?(?:[-–—]|to) ?[\d,]+ of (?:about |over )?\d"
    r"|\bshowing [\d,]+ (?:out )?of \d"
)
_TURN = re.compile(
    r"(?i)\W*(?:(?:go to )?(?:the )?(?:next|prev|previous|older|newer)(?: page| posts| results)?"
    r"|(?:go to )?(?:first|last) page|(?:load|show) more(?: \w+)?)\W*|[‹›«»]"
)
_PAGINATION = re.compile(r"(?i)pagina|pager|paging")


def notices(elements: Sequence[Element]) -> Iterator[str]:
    """A live region is on the page even while it has nothing to say."""
    told = 0
    for element in elements:
        is_notice = element.role in _NOTICES or 'live="' in element.states
        if is_notice and element.index >= told:
            inside = elements[element.index + 1 : element.index + min(element.size, _MOST_READ)]
            told_by = [element, *(e for e in inside if e.role in ROW_ROLES)]
            said = " ".join(w for e in told_by for piece in pieces(e) for w in piece.split())
            if said or "dialog" in element.role:
                told = element.index + element.size
                yield f"{element.role} {element.mark}".rstrip() + f": {said}" * bool(said)


def pager(elements: Sequence[Element]) -> list[str | Element]:
    """Where the page is among others, then the controls that turn it, each once."""
    positions: dict[str, None] = {}
    turns: dict[str, Element] = {}
    numbers: list[Element] = []
    for element in elements:
        texts = [part for part in (element.name, *element.content) if isinstance(part, str)]
        short = [text.strip() for text in texts if len(text) <= _SHORT]
        positions.update(dict.fromkeys(filter(_POSITION.search, short)))
        if element.is_control and (turn := next(filter(_TURN.fullmatch, short), None)):
            turns.setdefault(turn.lower(), element)
        if element.role == "navigation" and _PAGINATION.search(element.name) and not numbers:
            inside = elements[element.index : element.index + element.size]
            numbers = [control for control in inside if control.is_control]
    return [*positions, *dict.fromkeys([*turns.values(), *numbers])]
