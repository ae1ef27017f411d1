"""Record search: what matches a query, in which order, and how a reply shows it."""
