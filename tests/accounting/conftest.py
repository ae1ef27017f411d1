from contextlib import closing

import pytest

from gateway.reports.report import Report
from policies.model import Policy
from store.database import Store
from store.ledger_rows import Entry, insert_call


@pytest.fixture
def store(scratch):
    with closing(Store(scratch.places.store)) as store:
        yield store


@pytest.fixture
def add(store):
    """Writes one call to the ledger, its upstream taken from its name."""

    def add(tool, raw=0, delivered=0, *, at=None, session="s", client="claude-code", **fields):
        fields.setdefault("upstream", tool.rpartition("__")[0])
        entry = Entry(session, client, tool, raw_bytes=raw, delivered_bytes=delivered, **fields)
        with store.transaction() as db:
            insert_call(db, entry, at)

    return add


@pytest.fixture
def report(store):
    return lambda since=0, **policy: Report(store, Policy(**policy), since)
