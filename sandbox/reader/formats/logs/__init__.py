"""Logs of programs and web servers."""
