"""What commands open of a project: its store, its report or its whole workspace."""

from contextlib import AbstractContextManager, closing

from gateway.pipeline.workspace import Workspace
from gateway.reports.report import Report, parse_since
from policies.base.places import Places
from policies.file.load import load_policy
from store.api import Store, open_store


def store_of(places: Places, tolerant: bool = False) -> Store:
    return open_store(places, url=load_policy(places, tolerant=tolerant).store.url)


def view_of(places: Places, user: str | None) -> Store:
    """Whoever runs a command has the store itself, and so sees every user unless one is named."""
    store = store_of(places, tolerant=True)
    return store.of_everyone() if user is None else store.of(user)


def report_of(places: Places, since: str | None) -> Report:
    policy = load_policy(places)
    store = open_store(places, url=policy.store.url)
    return Report(store.of_everyone(), policy, parse_since(since))


def workspace_of(places: Places) -> AbstractContextManager[Workspace]:
    return closing(Workspace(places, load_policy(places)))
