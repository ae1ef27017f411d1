"""The calls on the insight page. They go in as data, and `page_calls.js` draws a page of them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from gateway.reports import calls, units
from gateway.reports.markup import Markup, el, join
from gateway.reports.page_parts import section
from gateway.reports.report import Report
from policies.base.errors import UserError
from policies.base.utf8 import clip, decode
from store.api import Store
from store.ledger.log import Choice, Entry

MOST_CALLS = 100_000
# Of the latest calls with texts, and of the latest that stored a result.
MOST_TEXTS, MOST_RESULTS = 1_000, 500
_TEXT_BYTES = 4_000
_ARGUMENT_BYTES = 80


def calls_view(report: Report) -> Markup:
    entries = [
        *islice(report.store.log.entries(Choice(report.since), newest_first=True), MOST_CALLS)
    ]
    names: dict[str, int] = {}

    def numbered(name: str) -> int:
        return names.setdefault(units.escaped(name), len(names))

    rows = [
        [
            entry.id,
            int(entry.time),
            numbered(
                " · ".join(filter(None, (entry.user, entry.client, entry.session))) or "(none)"
            ),
            numbered(calls.title(entry)),
            numbered(calls.remarks(entry)),
            entry.raw_bytes,
            entry.reply_bytes,
            entry.handle or "",
            bool(entry.stored_handles),
            clip(entry.arguments or "", _ARGUMENT_BYTES),
        ]
        for entry in entries
    ]
    data = {"names": [*names], "calls": rows, "texts": _texts(report.store, entries)}
    # Without a "<", no text can end the element.
    inert = Markup(json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"))
    note = "Newest first. Choose one to see what the agent got, beside the start of the raw result."
    note += f" These are the latest {MOST_CALLS:,}." * (len(entries) == MOST_CALLS)
    controls = el(
        "div.controls",
        Markup('<input id="filter" type="search" aria-label="Filter" placeholder="Filter">'),
        el("select", id="session", aria_label="Session"),
        el("label", Markup('<input id="large" type="checkbox">'), " Stored results only"),
    )
    foot = el("p.more", el("span", id="count"), el("button", "Show more", id="more"))
    script = el("script", inert, type="application/json", id="call-data")
    return section(
        "Sessions and calls", note, join([controls, el("div", id="calls"), foot, script])
    )


def _texts(store: Store, entries: Sequence[Entry]) -> dict[int, dict[str, object]]:
    latest = [entry for entry in entries if entry.arguments is not None][:MOST_TEXTS]
    large = [entry for entry in entries if entry.stored_handles][:MOST_RESULTS]
    replies = store.log.replies(latest + large)
    starts = {entry.id: _start_of_result(store, entry) for entry in large}
    return {
        entry.id: {
            "arguments": entry.arguments and clip(entry.arguments, _TEXT_BYTES // 4),
            "reply": clip(replies[entry.id], _TEXT_BYTES) if entry.id in replies else None,
            "doubts": entry.doubts,
            "raw": starts.get(entry.id),
        }
        for entry in latest + large
    }


def _start_of_result(store: Store, entry: Entry) -> str:
    sources = store.of(entry.user).sources
    with suppress(UserError):
        for source in sources.with_handle(entry.stored_handles[0]):
            start = decode(sources.load_bytes(source, _TEXT_BYTES))
            return start + "…" * (source.size > _TEXT_BYTES)
    return "(It has expired, or was purged.)"
