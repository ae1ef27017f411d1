"""The short reply that stands in for a stored text."""
