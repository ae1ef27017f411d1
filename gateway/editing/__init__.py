"""Edits JSON, TOML and YAML settings safely, leaving the rest of each file as it was."""
