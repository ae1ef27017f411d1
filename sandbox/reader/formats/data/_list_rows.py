"""The rows of a main list: its items, a map's entries, positional rows, or a tree's nodes."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sandbox.reader.formats.data._main_list import Found, child_key, children
from sandbox.reader.formats.data._nodes import Members
from sandbox.reader.formats.rows.lists import Listing, Lists, entry
from sandbox.reader.formats.rows.table import Table, stray_text
from sandbox.reader.formats.rows.values import distinct_names, flatten, plain_number, words_of

_HEADER_WORDS = frozenset(
    {"columns", "column", "cols", "fields", "header", "headers", "schema", "names", "keys"}
    | {"meta", "metadata", "description"}
)
_NODE_NAMES = ("name", "title", "id")


class _Rows(NamedTuple):
    starts: Sequence[int]
    ends: Sequence[int]
    item: Callable[[int], Any]
    key: str | None = None


def table_of(text: str, pages: Sequence[Found], around: Callable[[], Sequence[Any]]) -> Table:
    """`around` gives the rest of each page's value."""
    found = pages[0]
    members = found.members if len(pages) == 1 else _joined([page.members for page in pages])
    count = len(members.starts)
    # Half a record would pass for a whole one with fields missing.
    is_cut = bool(count) and not members.node(count - 1).complete
    if key := child_key(members, found.path):
        rows, is_cut = _tree_rows(members, key), False
    elif members.keys is not None:
        rows = _map_rows(members, count - is_cut)
    else:
        rows = _item_rows(found, members, count - is_cut)
    table = Table(text, rows.starts, rows.ends, lambda index: flatten(rows.item(index)), rows.key)
    keys = tuple(step for step in found.path if isinstance(step, str))
    table.lists = Lists(Listing(keys, len(rows.starts), rows.item), around)
    if is_cut:
        table.loose += stray_text(text, members.starts[-1], members.ends[-1])
    return table


def _joined(pages: Sequence[Members]) -> Members:
    places = [(page, index) for page in pages for index in range(len(page.starts))]
    starts = [page.starts[index] for page, index in places]
    ends = [page.ends[index] for page, index in places]
    return Members(
        None, starts, ends, lambda index: places[index][0].node(places[index][1]), pages[0].decoded
    )


def _map_rows(members: Members, count: int) -> _Rows:
    keys = members.keys or ()
    first = (members.node(index).value() for index in range(min(count, 20)))
    name = "_key" if any(isinstance(value, dict) and "key" in value for value in first) else "key"

    def item(index: int) -> Any:
        return entry(keys[index], members.node(index).value(), name)

    return _Rows(members.starts[:count], members.ends[:count], item, name)


def _item_rows(found: Found, members: Members, count: int) -> _Rows:
    first = members.node(0).value() if count else None
    names, skipped = None, 0
    if isinstance(first, list):
        names = _header_beside(found, len(first))
        if names is None and count > 2 and _is_header(first, members.node(1).value()):
            names, skipped = distinct_names(first), 1

    def item(index: int) -> Any:
        value = members.value(index + skipped)
        if names and isinstance(value, list) and len(value) <= len(names):
            return dict(zip(names, value, strict=False))
        return value

    if count - skipped == len(members.starts):
        return _Rows(members.starts, members.ends, item)
    return _Rows(members.starts[skipped:count], members.ends[skipped:count], item)


def _header_beside(found: Found, width: int) -> list[str] | None:
    """The names that a columns-and-rows result lists apart from its rows."""
    for parent, taken in zip(reversed(found.parents), reversed(found.path), strict=True):
        for index, key in enumerate(parent.keys or ()):
            is_likely = key != taken and _HEADER_WORDS.intersection(words_of(key))
            if is_likely and (names := _names_in(parent.node(index).value(), width)):
                return distinct_names(names)
    return None


def _names_in(value: Any, width: int) -> list[str] | None:
    if isinstance(value, dict):
        return next(filter(None, (_names_in(part, width) for part in value.values())), None)
    if not isinstance(value, list) or len(value) != width:
        return None
    names = [_name_of(column) for column in value]
    return names if all(isinstance(name, str) for name in names) else None


def _name_of(column: Any) -> Any:
    if isinstance(column, dict):
        keys = ("name", "Name", "column_name", "text", "label", "title", "id")
        return next((column[key] for key in keys if key in column), None)
    return column[0] if isinstance(column, list) and column else column


def _is_header(first: list[Any], second: Any) -> bool:
    """A spreadsheet's range: distinct words above a row that has numbers."""

    def is_number(cell: Any) -> bool:
        return plain_number(str(cell)) is not None

    all_words = all(isinstance(cell, str) and cell and not is_number(cell) for cell in first)
    is_distinct = all_words and len(set(first)) == len(first)
    return is_distinct and isinstance(second, list) and any(map(is_number, second))


def _tree_rows(members: Members, key: str) -> _Rows:
    starts, ends, items = array("q"), array("q"), []
    for start, end, item in _walk(members, key, ""):
        starts.append(start)
        ends.append(end)
        items.append(item)
    is_named = members.keys is not None or any(map(items[-1].get, _NODE_NAMES))
    return _Rows(starts, ends, items.__getitem__, "path" if is_named else None)


def _walk(members: Members, key: str, parent: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    for index, start in enumerate(members.starts):
        node = members.node(index)
        own, below = node.members(), children(node, key)
        if own and own.keys and below:
            item = {k: own.node(i).value() for i, k in enumerate(own.keys) if k != key}
        else:
            item = value if isinstance(value := node.value(), dict) else {"value": value}
        if members.keys is not None:
            item = entry(members.keys[index], item)
        names = (item.get(k) for k in ("key" * bool(members.keys), *_NODE_NAMES))
        path = f"{parent}{next((n for n in names if n and isinstance(n, str | int)), index)}"
        yield start, node.end, {"path": path, **item}
        if below:
            yield from _walk(below, key, path + (" > " if members.keys else "/"))
