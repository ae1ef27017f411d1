"""Formats of one pattern a line: a table of them, and the one reader that serves all."""
