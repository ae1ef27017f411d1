"""A file, a match or a finding a line."""
