"""The size of a run's scores. It is the one clue that takes reading, so it is asked for last."""

import math
import re

import numpy as np

from rollbook.labels.model import RunClues

_RETURN = re.compile(r"return|rew|score|(?<![a-z])(ep_?)?r(et)?$", re.IGNORECASE)
_LEAST_POINTS = 5


class ScoreSizes:
    def __init__(self) -> None:
        self._sizes: dict[int, float | None] = {}

    def size(self, clues: RunClues) -> float | None:
        """The power of ten of its largest return, without the sign."""
        if id(clues) not in self._sizes:
            self._sizes[id(clues)] = _size(clues)
        return self._sizes[id(clues)]


def _size(clues: RunClues) -> float | None:
    source, stated = clues.source, clues.info.train_returns + clues.info.eval_returns
    names = [
        count.metric for count in source.metrics() if count.metric in stated or _RETURN.search(count.metric)
    ]
    name = min(names, key=lambda name: (name not in stated, len(name), name), default="")
    parts = [series.value for series in source.scalars([name])]
    parts += [own.columns["return"] for own in source.episodes() if name == f"{own.split}/return"]
    values = np.concatenate([np.empty(0), *parts])
    values = abs(values[np.isfinite(values)])
    return math.log10(values.max()) if len(values) >= _LEAST_POINTS and values.any() else None
