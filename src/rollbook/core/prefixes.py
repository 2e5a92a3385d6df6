"""What paths begin with alike. `os.path.commonpath` spoils an s3://, and refuses different drives."""

from collections.abc import Sequence
from typing import TypeVar

Path = TypeVar("Path", str, tuple[str, ...])


def shared_start(paths: Sequence[Path]) -> Path:
    """Of at least one path, as text or as parts."""
    first, last = min(paths), max(paths)
    unlike = (place for place, (one, other) in enumerate(zip(first, last, strict=False)) if one != other)
    return first[: next(unlike, len(first))]
