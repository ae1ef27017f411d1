"""Reads a text as records, and answers digests, searches and queries from them."""
