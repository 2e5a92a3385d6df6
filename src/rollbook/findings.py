"""What the reader of a result should know: whatever was dropped, pooled, smoothed, cut or inferred."""

from rollbook.core.model import Finding

__all__ = ["Finding"]
