"""Shares a view's room among a table, the values around it and the other lists."""

from collections.abc import Callable, Iterable
from functools import partial

from policies.base.utf8 import utf8_length
from sandbox.reader.formats.rows.lists import Listing, Lists
from sandbox.reader.formats.rows.previews import list_preview, show_values
from sandbox.reader.formats.rows.states import METADATA_WORDS
from sandbox.reader.formats.rows.values import Row, flatten, words_of
from sandbox.reader.formats.rows.view import RowsView

_MOST_READ, _MOST_SHOWN = 40, 3
_SMALLEST_TABLE = 400
_OWNER = "(in)"
_FAILURE_LISTS = ("errors", "failures", "failed", "violations", "vulns", "vulnerabilities")


def show_nested(lists: Lists, main: Callable[[int], str] | None, share: float, room: int) -> str:
    """`main` writes the table, which is `share` of the text. Lists in trouble keep some room."""
    views = {each: _view(each) for each in lists.others[:_MOST_READ] if _holds_records(each)}
    troubled = [each for each, view in views.items() if view.notable.causes or _has_findings(each)]
    beside = [each for each in views if not each.holder and each.size > 1]
    inside = [each for each in views if each.holder is lists.main]
    others = list(dict.fromkeys([*troubled, *beside, *inside]))[:_MOST_SHOWN]
    kept = room * 3 // 5 if troubled else int(room * min(1 - share, 0.4)) if beside else 0
    around = room - kept if main is None else int((room - kept) * min(max(1 - share, 0.15), 0.5))

    def values(tabled: Iterable[Listing], room: int) -> str:
        paths = {".".join(each.keys) for each in tabled if not each.holder}
        return show_values(lists.around()[-1:], room, paths)

    texts, tabled = [values(others, around)], []

    def left() -> int:
        return room - sum(utf8_length(text) + 1 for text in texts)

    if main:
        texts.append(main(left() - kept))
    for place, listing in enumerate(others):
        part = min(max(left() // (len(others) - place), 2 * _SMALLEST_TABLE), left())
        if listing in troubled and not set(others[place + 1 :]) & set(troubled):
            part = left()
        if part >= _SMALLEST_TABLE and (
            text := views[listing].write(f"Table {listing.name}", part)
        ):
            texts.append(text)
            tabled.append(listing)
    if tabled != others:  # A list without room for its table may have room for a preview.
        texts[0] = values(tabled, utf8_length(texts[0]) + max(left(), 0))
    return "\n".join(filter(None, texts))


def _holds_records(listing: Listing) -> bool:
    """Whether the list holds things, and not a report's own rules or settings."""
    is_metadata = any(METADATA_WORDS.intersection(words_of(key)[-1:]) for key in listing.keys)
    is_rich_text = listing.has_objects and "plain_text" in listing.columns
    has_things = listing.has_objects and not is_metadata and not is_rich_text
    return listing.size > 0 and (has_things or _is_failures(listing))


def _has_findings(listing: Listing) -> bool:
    return _is_failures(listing) or "severity" in map(str.lower, listing.profile.names)


def _is_failures(listing: Listing) -> bool:
    return listing.keys[-1].lower() in _FAILURE_LISTS


def _view(listing: Listing) -> RowsView:
    leading = [_OWNER] if listing.holder else []
    return RowsView(listing.profile, listing.titles, partial(_row, listing), leading=leading)


def _row(listing: Listing, index: int) -> Row:
    return {_OWNER: _owner(listing, index)} | flatten(listing.item(index), list_preview)


def _owner(listing: Listing, index: int) -> str:
    """The title of the nearest row around this one that has a name."""
    while holder := listing.holder:
        index = listing.parents[index] - 1
        if holder.titles.columns:
            return holder.titles.brief(holder.row(index))
        listing = holder
    return ""
