"""The formats, and which of them may fit a text.

A format is a module in a family's folder, with two functions. `bid(sample)` says from the start
of a text how sure it is, from 0 to 1; `parse(text)` gives the document or raises `NotThisFormat`.
It may also have a `SIGNATURE`: a `LinePattern` for a line that no other format has, by which it is
found in the middle of a text. Modules whose names begin with an underscore are a family's own.
"""

import importlib
import logging
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import Protocol, cast

from sandbox.reader.formats.model import Composite, Document

FAMILIES = ("data", "tables", "logs", "test_runs", "git", "listings", "pages", "documents")
SAMPLE_CHARACTERS = 32_000
_SIGNED_ENDS = 500_000

_logger = logging.getLogger(__name__)


class Format(Protocol):
    __name__: str

    def bid(self, sample: str) -> float: ...
    def parse(self, text: str) -> Document | Composite: ...


@cache
def formats() -> dict[str, Format]:
    """By name, which is also the order among equal bids."""
    families = (f"sandbox.reader.formats.{family}" for family in FAMILIES)
    found = {
        module.name: cast(Format, importlib.import_module(f"{family}.{module.name}"))
        for family in families
        for module in pkgutil.iter_modules(importlib.import_module(family).__path__)
        if not module.name.startswith("_")
    }
    return dict(sorted(found.items()))


def bidders(text: str) -> list[Format]:
    """The surest first, down to the fallback, which takes any text."""
    bids = {each: _bid(each, text[:SAMPLE_CHARACTERS]) for each in formats().values()}
    ranked = sorted(bids, key=lambda each: -bids[each])
    fallback = formats()["plain"]
    return [*(each for each in ranked[: ranked.index(fallback)] if bids[each] > 0), fallback]


def signers(text: str) -> Iterator[Format]:
    """Those whose signature is in the text, or near either end of a large one."""
    if len(text) > 2 * _SIGNED_ENDS:
        text = f"{text[:_SIGNED_ENDS]}\n{text[-_SIGNED_ENDS:]}"
    for candidate in formats().values():
        if (signature := getattr(candidate, "SIGNATURE", None)) and signature.first(text):
            yield candidate


def _bid(candidate: Format, sample: str) -> float:
    try:
        return candidate.bid(sample)
    except Exception:
        _logger.warning("The bid of %s failed.", candidate.__name__, exc_info=True)
        return 0
