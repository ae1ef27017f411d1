"""Typed rows, which is what the families `data` and `tables` both make of a text.

A `table` gets its `titles` and its `view` from a `profile` of the columns. `lossless` writes every
value, where that fits.
"""
