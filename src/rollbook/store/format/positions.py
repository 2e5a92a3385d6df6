"""How far each writer's journal had reached when a mark, such as a checkpoint, was made."""

from collections.abc import Mapping

# The position of a writer that will add nothing: past all of its journal.
WHOLE = 2**62
# From format version 2 on, a mark with this key leaves out the writers that the marks up to that `order`
# gave as whole. Naming them again and again would take space by the square of a run's resumes.
AS_BEFORE = "as_before"


def position_of(writer: str, positions: Mapping[str, int], whole_since: Mapping[str, int]) -> int:
    """`whole_since` has the `order` of the first mark that gave each writer as whole."""
    if writer in positions:
        return positions[writer]
    return WHOLE if whole_since.get(writer, WHOLE) <= positions.get(AS_BEFORE, -1) else 0
