"""Record search: what matches a query, in which order, and how a reply shows it."""

DEFAULT_LIMIT = 3
"""Records quoted for a query."""
CHANCE = 0.25
"""Unrelated texts are often this similar in meaning."""
