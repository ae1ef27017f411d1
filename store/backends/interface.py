"""What the store needs of a database. Any failure of one is a `StoreError`.

Statements are written in the SQL that PostgreSQL and SQLite share, with flags as 0 and 1. SQLite's
back end also takes `= ANY(:list)`, `IS NOT DISTINCT FROM`, `least`, `greatest` and `strpos`, and
`floor` within a cast.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol

from store.directory import WordDirectory

Values = Mapping[str, object]
"""By name: a statement writes them as `:name`."""


class Backend(Protocol):
    host: str
    """This machine, among those that share the database."""

    def read(self, statement: str, values: Values) -> list[Any]:
        """Gives no rows, and creates nothing, while nothing was ever written."""

    def write(self, statement: str, values: Values) -> int:
        """Returns the number of rows changed."""

    def insert(self, statement: str, values: Values) -> int:
        """Returns the new row's id."""

    def transaction(self, owner: str = "") -> AbstractContextManager[None]:
        """This thread's statements take effect together, in turn with the owner's others.

        An inner one joins the outer.
        """

    def erasing(self, owner: str) -> AbstractContextManager[None]:
        """A transaction whose deleted rows are overwritten, where a database can be told to."""

    def upkeep(self) -> AbstractContextManager[bool]:
        """Whether it is this process's turn to apply retention."""

    def directory(self, owner: str) -> WordDirectory: ...

    def lease(self, session: str) -> AbstractContextManager[None]:
        """The session is live until this ends, or its process does."""

    def leases(self) -> dict[str, float]:
        """The live sessions, with the time each began."""

    def bytes_in_use(self) -> int: ...

    def shrink(self, thoroughly: bool) -> bool:
        """Give freed space back. False if a reader kept some of it."""

    def check(self) -> str:
        """Says where the data is and how large, if it is sound and can be written."""

    def close(self) -> None: ...
