"""From nested values to a table of their records, whichever notation they were written in."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from policies.base.json_values import compact_json
from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.data import _envelope as envelope
from sandbox.reader.formats.data._claims import claims_of
from sandbox.reader.formats.data._embedded import Wrapper, columns_document, string_document
from sandbox.reader.formats.data._json_syntax import is_strict
from sandbox.reader.formats.data._list_rows import table_of
from sandbox.reader.formats.data._main_list import Found, main_list
from sandbox.reader.formats.data._nodes import Node, list_of
from sandbox.reader.formats.data._paging import page_notice
from sandbox.reader.formats.model import Composite, Document, NotThisFormat, Rank, Record, Section
from sandbox.reader.formats.rows.lists import Lists
from sandbox.reader.formats.rows.table import Table, stray_text
from sandbox.reader.formats.rows.values import Row, words_of

_PARSED = Claims(Evidence.PARSER)
_MOST_PAGES = 200
_IDENTITY = frozenset({"id", "name", "title", "key", "metadata"})
_PAGING = frozenset(
    {"request", "response", "trace", "next", "last", "first", "page", "continuation"}
)


def nested_document(
    format_name: str,
    text: str,
    values: Sequence[Node],
    framing: re.Pattern[str] | None = None,
    own: Claims = _PARSED,
) -> Document | Composite:
    """`values` are the text's top-level values, in order. `own` has the evidence and doubts."""
    root = values[0] if len(values) == 1 else list_of(values)
    claims = claims_of(format_name, text, values, framing)
    claims = claims._replace(evidence=own.evidence, doubts=own.doubts)
    wrapper = Wrapper(format_name, root, claims, _surroundings(text, values))
    if len(values) == 1 and (inner := string_document(wrapper)):
        return inner
    pages = _pages(values)
    if len(pages) == 1 and (inner := columns_document(wrapper, pages[0][1])):
        return inner
    if pages:
        table, noun = _list_table(text, pages, wrapper.surroundings), "items"
    elif len(values) > 1:
        members = root.members()
        assert members is not None
        table, noun = _list_table(text, [(root, Found((), root, members, ()))], ()), "documents"
    else:
        table, noun = _entry_table(text, root), "entries"
    if not table.starts and not (pages and root.complete):
        raise NotThisFormat
    table.loose += wrapper.surroundings
    table.claims = claims
    if table.lists:
        table.lists.has_only_children = format_name == "XML"

    def whole() -> str:
        written = text[root.start : root.end]
        return written if is_strict(written) else compact_json(root.value())

    table.whole_json = whole
    return table.document(format_name, noun)


def _pages(values: Sequence[Node]) -> list[tuple[Node, Found]]:
    """Each value with its main list, if there is one value or they are pages of one listing."""
    if len(values) > _MOST_PAGES:
        return []
    pages: list[tuple[Node, Found]] = []
    for value in values:
        found = main_list(value)
        if not found or (len(values) > 1 and not _is_page(found, pages[0][1] if pages else found)):
            return []
        pages.append((value, found))
    return pages


def _is_page(found: Found, first: Found) -> bool:
    keys = (words_of(key) for parent in found.parents for key in parent.keys or ())
    is_a_thing = any(_IDENTITY.intersection(key[-1:]) and _PAGING.isdisjoint(key) for key in keys)
    item = found.members.node(0).members() if found.size else None
    has_objects = found.members.keys is None and item is not None and item.keys is not None
    return found.path == first.path and has_objects and not is_a_thing


def _list_table(text: str, pages: Sequence[tuple[Node, Found]], lines: Sequence[Record]) -> Table:
    @cache
    def around() -> list[Any]:
        return [envelope.value_without(root, {found.path}) for root, found in pages]

    table = table_of(text, [found for _, found in pages], around)
    for root, found in pages:
        table.loose += envelope.records(envelope.parts(root, {found.path}))
    root, found = pages[-1]
    if found.size < 0.7 * (root.end - root.start):
        table.rank_of_facts = Rank.MAIN
    if found.path:
        table.lead.insert(0, Section("List at", [envelope.jq_path(found.path)], Rank.VITAL))
    said = [line.text or "" for line in lines]
    count = len(table.starts)
    table.lead.insert(0, page_notice(around()[-1], found.path, count, len(pages), said))
    table.facts = envelope.facts(root, {found.path})
    return table


def _entry_table(text: str, root: Node) -> Table:
    """One large object with no list to speak of: a row for each of its parts."""
    parts = sorted(envelope.parts(root, set()), key=lambda part: part.start)

    def row(index: int) -> Row:
        value = parts[index].node.value()
        flat = compact_json(value) if isinstance(value, dict | list) else value
        return {"key": envelope.dotted(parts[index].path), "value": flat}

    table = Table(text, [part.start for part in parts], [part.node.end for part in parts], row)
    table.key = "key"
    table.facts = envelope.facts(root, set())
    table.rank_of_facts = Rank.VITAL
    table.is_uniform = False
    table.lists = Lists(None, lambda: [root.value()])
    return table


def _surroundings(text: str, values: Sequence[Node]) -> list[Record]:
    """Keeps the text before, between and after the values searchable."""
    edges = [0, *(edge for value in values for edge in (value.start, value.end)), len(text)]
    gaps = [(s, e) for s, e in zip(edges[::2], edges[1::2], strict=True) if e - s > 1]
    return [record for start, end in gaps for record in stray_text(text, start, end)]
