"""The ledger as people and agents read it: a table, JSON, CSV, one line, or a page."""
