"""Commits and diffs."""
