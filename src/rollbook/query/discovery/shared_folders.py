"""The folders that several paths have in common. `os.path.commonpath` would spoil an `s3://` among them."""

from collections.abc import Iterable, Sequence
from itertools import takewhile


def shared_folders(paths: Iterable[Sequence[str]]) -> list[str]:
    """Each path is given as its parts."""
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))]
