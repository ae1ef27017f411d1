"""Reads a text as records, in the format that its content shows. One folder a family."""
