"""Files, content and pages that are stored on request, and kept current."""

from gateway.knowledge.files import refresh

__all__ = ["refresh"]
