"""Typed rows, which is what the families `data` and `tables` both make of a text.

A `table` gets its `titles` and its `outline` from a `profile` of the columns.
"""
