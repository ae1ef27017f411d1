"""Notations for nested values and settings."""
