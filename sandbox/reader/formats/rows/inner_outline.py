"""What an outline says of the lists beside `t`: their states and their failures."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from sandbox.reader.formats.model import Rank, Section, Value
from sandbox.reader.formats.rows.alarms import Alarms
from sandbox.reader.formats.rows.lists import Listing, Lists
from sandbox.reader.formats.rows.outline import distribution
from sandbox.reader.formats.rows.states import METADATA_WORDS
from sandbox.reader.formats.rows.values import words_of

_MOST_READ, _MOST_FAILING, _FEW_STATES = 40, 3, 12
_FAILURE_LISTS = frozenset(
    {"errors", "error", "failures", "failure", "failed", "violations", "vulns", "vulnerabilities"}
)


def describe_lists(lists: Lists) -> Iterator[Section]:
    filled = [listing for listing in lists.others if listing.size]
    telling = [each for each in filled if _tells_of_events(each)][:_MOST_READ]
    read = {
        listing: Alarms(listing.profile, listing.titles, are_failures=_are_failures(listing))
        for listing in telling
    }
    failing = sorted(read, key=lambda listing: -read[listing].gravest)[:_MOST_FAILING]
    for listing in failing:
        yield from read[listing].sections(listing.name, partial(_owner, listing))
    states = [
        distribution(f"{listing.name}.{name}{alarms.basis}", counts)
        for listing, alarms in read.items()
        for name, counts in alarms.states.items()
        if _is_telling(counts) and "count" not in listing.profile.names
    ]
    yield Section("Counts in other tables", states, Rank.DETAIL)


def _tells_of_events(listing: Listing) -> bool:
    """A rule's level is not a finding."""
    is_metadata = any(METADATA_WORDS.intersection(words_of(key)[-1:]) for key in listing.keys)
    return _are_failures(listing) or (listing.has_objects and not is_metadata)


def _is_telling(counts: Counter[Value]) -> bool:
    known = counts.keys() - {None, "", "{}", "[]", "[{}]"}
    is_common = sum(counts[value] for value in known) > counts.total() / 5
    return is_common and len(known) <= _FEW_STATES and (len(known) > 1 or counts.total() > 1)


def _are_failures(listing: Listing) -> bool:
    return " ".join(words_of(listing.keys[-1])) in _FAILURE_LISTS


def _owner(listing: Listing, index: int) -> str:
    """The title of the nearest row around this one that has a name."""
    while holder := listing.holder:
        index = listing.parents[index] - 1
        if holder.titles.columns:
            return holder.titles.brief(holder.row(index))
        listing = holder
    return ""
