"""The names that tools and people give to step counters, and what each one counts."""

import re
from functools import lru_cache
from typing import NamedTuple

from rollbook.core.model import ENV_STEP

WANDB_STEP = "_step"

# The most telling first. They are in lower case and without separators, so that TotalSteps, total_steps
# and "Total steps" are one name.
_ENV_STEPS = (
    "env(ironment)?steps?|tenv",
    "(total|num|n)?env(ironment)?(steps?|interacts|interactions)(total|sofar)?",
    "(total|num)timesteps?|timesteps(total|sofar)|numstepstotal",
    "numenvstepssampledlifetime",
    "numenvstepssampled",
    "(total|num|n)?agent(steps?|interacts|interactions)(sampled(lifetime)?|total)?",
)
_TOTALS = (*_ENV_STEPS, "totalsteps?", "(global|actor)steps?")
_CLOCKS = dict.fromkeys((*_TOTALS, "timesteps?", "step|tcount", WANDB_STEP), ENV_STEP) | {
    "(total|num)frames?": "frame",
    "frames?": "frame",
    "(num|n)?((gradient|grad|learner|update)steps?|updates?)": "gradient_step",
    "(i|num|total)?episodes?(num|number)?|ep": "episode",
    "(training)?(iterations?|iter|itr)": "iteration",
    "epochs?": "epoch",
    "generation": "generation",
    "(num)?steps": ENV_STEP,  # Beside another counter, it is often an episode's length.
}


class Counter(NamedTuple):
    rank: int  # The lower, the more telling.
    clock: str

    @property
    def names_env_steps(self) -> bool:
        """Whether the name says so outright, as total_timesteps does and global_step does not."""
        return self.rank < len(_ENV_STEPS)

    @property
    def is_total(self) -> bool:
        """Whether it counts the whole run's steps, whichever prefix it has."""
        return self.rank < len(_TOTALS)


@lru_cache(maxsize=4096)
def counter_named(name: str) -> Counter | None:
    """The counter that a name without a prefix, such as the end of time/total_timesteps, stands for."""
    name = name.strip().casefold()
    letters = name[:1] + re.sub(r"[^\w/]+|_", "", name[1:])
    for rank, (form, clock) in enumerate(_CLOCKS.items()):
        if re.fullmatch(form, letters):
            return Counter(rank, clock)
    return None
