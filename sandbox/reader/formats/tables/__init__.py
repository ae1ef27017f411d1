"""Rows and columns, written as text."""
