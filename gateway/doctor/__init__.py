"""Checks everything that the gateway depends on, and says how to mend what is wrong."""
