"""The name under which pages find the telling words."""

from sandbox.reader.formats.pointers import telling_words

__all__ = ["telling_words"]
