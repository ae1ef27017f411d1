"""Token estimates that need no vocabulary, and where the vocabulary is kept for exact counts."""

from __future__ import annotations

from pathlib import Path


def estimate(text: str | None, size: int) -> int:
    """About how many tokens `size` bytes of text like `text` take."""
    return round(size / 3)


def find_vocabulary(data: Path) -> Path | None:
    return None
