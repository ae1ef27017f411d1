"""Prose, source code, and text of no known format."""
