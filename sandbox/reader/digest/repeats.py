"""Says what changed when a tool returns nearly what it returned before.

Records that have an identity, as tests and findings do, are compared as records: their timings
and line numbers differ in every run, and are no news. Nested data is compared by its values, and
any other text by its lines.

Another call returns other things because it asked for them, which is no change. Only a browser's
page and a test's outcome are the same thing whichever call shows them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from sandbox.reader.digest.line_changes import line_changes
from sandbox.reader.digest.value_changes import LARGEST, value_changes
from sandbox.reader.formats.model import Document, Item, NamedTable, Rank, Section, Value

_MOST_RECORDS = 100_000
# Below this share of the smaller result in common, it is another run rather than a repeat.
_LEAST_SHARED = 0.5
_LINE_NUMBER = re.compile(r"(?:(?<=on )|(?<=from )|(?<=at )|(?<=\())line \d+")
_BAD_STATES = ("failed", "error", "unknown")
_LABEL = "Changes from the previous result"

_States = dict[tuple[Value, ...], Counter[Value]]


def changes(before: Document, after: Document, is_same_call: bool = True) -> Section | None:
    """The differences between two results, or None if they are not nearly the same."""
    earlier, later = _identified(before), _identified(after)
    if not is_same_call and not _is_snapshot(after):
        return _outcome_changes(earlier, later)
    if not earlier and not later:
        return _data_changes(before, after) or line_changes(before.text, after.text)
    if earlier.keys() != later.keys():
        return None
    compared = [_compare(_states(earlier[name]), _states(t), t) for name, t in later.items()]
    if None in compared:
        return None
    return Section(_LABEL, [section for section in compared if section], Rank.VITAL)


def _is_snapshot(document: Document) -> bool:
    return "snapshot" in document.format


def _outcome_changes(
    earlier: dict[str, NamedTable], later: dict[str, NamedTable]
) -> Section | None:
    """The tests that both calls ran, and that ended otherwise."""
    for name, table in later.items():
        if name in earlier and table.identity and table.identity.state == "outcome":
            old, new = _states(earlier[name]), _states(table)
            both = [key for key in new if key in old and old[key].total() == new[key].total()]
            old, new = ({key: states[key] for key in both} for states in (old, new))
            if old != new and (compared := _compare(old, new, table)):
                return Section(_LABEL, [compared], Rank.VITAL)
    return None


def _data_changes(before: Document, after: Document) -> Section | None:
    old, new = (getattr(document, "whole_json", None) for document in (before, after))
    is_small = max(len(before.text), len(after.text)) <= LARGEST
    is_clean = not any(document.doubts for document in (before, after))
    return value_changes(old(), new()) if old and new and is_small and is_clean else None


def _identified(document: Document) -> dict[str, NamedTable]:
    """The tables of a mixed text's parts, or else its records, as far as they have identities."""
    own = document.as_table(document.noun.split()[0])
    tables = [table for table in document.tables() if table.identity] or [own]
    return {t.name: t for t in tables if t.identity and t.size <= _MOST_RECORDS}


def _states(table: NamedTable) -> _States:
    assert table.identity
    columns, state = table.identity
    found: _States = defaultdict(Counter)
    for row in table.rows():
        key = tuple(_without_line_numbers(row.get(column)) for column in columns)
        found[key][row.get(state) if state else None] += 1
    return found


def _without_line_numbers(value: Value) -> Value:
    """A message may itself name a line, as in "already defined on line 12"."""
    return _LINE_NUMBER.sub("line N", value) if isinstance(value, str) else value


def _compare(old: _States, new: _States, after: NamedTable) -> Section | None:
    if len(old.keys() & new.keys()) < _LEAST_SHARED * min(len(old), len(new)):
        return None
    kinds: dict[str, list[Item]] = defaultdict(list)
    for key in {**new, **old}:
        name = " ".join(str(part) for part in key if part is not None)
        for kind in _differences(old.get(key, Counter()), new.get(key, Counter())):
            kinds[kind].append(name)
    if not kinds:
        states = ", with the same outcomes" if after.identity and after.identity.state else ""
        return Section("", [f"the same {after.size:,} {after.name}{states}"], Rank.VITAL)
    # What went wrong comes before what was mended.
    order = sorted(
        kinds,
        key=lambda kind: (kind.startswith(("gone", "no longer")), not kind.endswith(_BAD_STATES)),
    )
    lists = [
        Section(f"{after.name} {kind} ({len(kinds[kind]):,})", kinds[kind], Rank.DETAIL, True)
        for kind in order
    ]
    return Section("", lists, Rank.VITAL)


def _differences(old: Counter[Value], new: Counter[Value]) -> Iterator[str]:
    """One phrase for each record of a name that came, went or changed."""
    left, came = ([[state] for state in (a - b).elements()] for a, b in ((old, new), (new, old)))
    for was, now in zip_longest(left, came):
        if was and now:
            yield f"that went from {was[0]} to {now[0]}"
        elif now:
            yield f"new and {now[0]}" if now[0] else "new"
        else:
            # A quiet runner stops listing a test that passes, so it need not be gone.
            yield f"no longer listed, had {was[0]}" if was[0] else "gone"
