"""JAX: an episode tracker to carry through `scan`, recording of whole chunks, and logging inside `jit`."""

# ruff: noqa: E402
from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rollbook.extras import require
from rollbook.integrations._common import checked
from rollbook.model import ENV_STEP
from rollbook.record import Run, limits
from rollbook.record.values import as_array, as_step, flatten

require("jax", "jax", (0, 4, 35))

import jax
import jax.numpy as jnp

from rollbook.integrations._jax_bridge import send

__all__ = ["EpisodeTracker", "Episodes", "Step", "log", "log_chunk", "log_episodes"]


class Step(NamedTuple):
    """A count in two 32-bit halves, since JAX's integers wrap around at 2**31."""

    high: Any
    low: Any

    @classmethod
    def of(cls, count: int) -> Step:
        return cls(*(jnp.asarray(np.uint32(half)) for half in divmod(as_step(count), 2**32)))

    def plus(self, steps: Any) -> Step:
        """`steps` is below 2**32."""
        low = self.low + jnp.asarray(steps, jnp.uint32)
        return Step(self.high + (low < self.low), low)

    def to_numpy(self) -> np.ndarray:
        return as_array(self.high, "step").astype(np.int64) << 32 | as_array(self.low, "step")


class Episodes(NamedTuple):
    """`returns`, `lengths` and each extra have the shape of `done`, and count only where it is true."""

    done: Any
    returns: Any
    lengths: Any
    step: Any = None  # A `Step` or integers, for the leading axes of `done`.
    extras: Mapping[str, Any] | None = None


class EpisodeTracker(NamedTuple):
    """The episode under way in each env, and the env steps so far. Carry it from chunk to chunk."""

    returns: Any
    lengths: Any
    step: Step

    @classmethod
    def start(cls, num_envs: int | None = None, step: int = 0) -> EpisodeTracker:
        """`None` is for one env with no axis of its own. A resumed run passes `step=run.env_step`."""
        shape = () if num_envs is None else (num_envs,)
        return cls(jnp.zeros(shape, float), jnp.zeros(shape, jnp.int32), Step.of(step))

    def update(
        self, reward: Any, terminated: Any, truncated: Any = None, **extras: Any
    ) -> tuple[EpisodeTracker, Episodes]:
        """One step of every env. With no `truncated`, `terminated` is the env's `done`."""
        shape = self.returns.shape
        for name, value in {"reward": reward, "terminated": terminated}.items():
            if jnp.shape(value) != shape:
                raise ValueError(f"{name} has shape {jnp.shape(value)}, and the tracker's envs have {shape}")
        done = jnp.asarray(terminated, bool)
        if truncated is not None:
            extras = {"terminated": done, "truncated": jnp.asarray(truncated, bool), **extras}
            done = done | extras["truncated"]
        extras = {name: jnp.broadcast_to(value, shape) for name, value in extras.items()}
        returns, lengths = self.returns + jnp.asarray(reward, self.returns.dtype), self.lengths + 1
        step = self.step.plus(done.size)
        tracker = EpisodeTracker(jnp.where(done, 0, returns), jnp.where(done, 0, lengths), step)
        return tracker, Episodes(done, returns, lengths, step, extras)


def log_chunk(
    run: Run,
    episodes: Episodes | None = None,
    metrics: Mapping[str, Any] | None = None,
    *,
    step: Any = None,
    split: str = "train",
    clock: str = ENV_STEP,
) -> None:
    """Record what `scan` stacked, for all seeds at once. Call it outside `jit`.

    With `seeds=`, the seed axis comes first in every array. `metrics` have shape (T,) or (S, T), and
    are put at the last step that the episodes reach in each of their T parts; a single number is put
    at the chunk's end. `step` is used instead where it is given: one number, T of them as in
    `Run.log_many`, or a stacked `Step`.
    """
    seeds = checked(run, "log_chunk").seeds
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((episodes, metrics, step))):
        raise TypeError(
            "log_chunk is for what jit returns; inside jit, scan or vmap, use log and log_episodes"
        )
    episodes, metrics, step = jax.device_get((episodes, metrics, step))
    if step is None and (episodes is None or episodes.step is None):
        raise ValueError("log_chunk needs step=, or episodes that have their steps")
    steps = _on_host(episodes.step if step is None else step)  # type: ignore[union-attr]
    if seeds is not None and step is not None and not isinstance(step, Step) and steps.ndim == 1:
        steps = np.broadcast_to(steps, (len(seeds), len(steps)))
    # Made first and recorded last, so that a wrong shape anywhere writes nothing.
    ended = None if episodes is None else _real_entries(episodes, steps, seeds)
    if metrics:
        axes = 1 if seeds is None else 2
        if steps.ndim < axes:
            run.log(metrics, steps, clock=clock)
        else:
            ends, values = steps.reshape(*steps.shape[:axes], -1)[..., -1], flatten(metrics)
            single = {name: value for name, value in values.items() if not as_array(value, name).ndim}
            run.log_many({name: values[name] for name in values if name not in single}, ends, clock=clock)
            if single:
                run.log(single, ends[..., -1], clock=clock)
    if ended is not None:
        run.log_episodes(**ended, split=split, clock=clock)


def _on_host(step: Any) -> np.ndarray:
    return step.to_numpy() if isinstance(step, Step) else as_array(step, "step")


def _real_entries(episodes: Episodes, steps: np.ndarray, seeds: tuple[int, ...] | None) -> dict[str, Any]:
    """Most entries are padding, so the real ones are picked before anything is converted."""
    done = as_array(episodes.done, "done")
    if seeds is not None and done.shape[:1] != (len(seeds),):
        raise ValueError(
            f"the episodes have shape {done.shape}, and the run's {len(seeds)} seeds must come first"
        )
    if steps.shape != done.shape[: steps.ndim]:
        raise ValueError(f"the steps have shape {steps.shape}, which is not how {done.shape} begins")
    places = np.flatnonzero(done)
    picked = {"step": steps.reshape(-1)[places // max(done.size // max(steps.size, 1), 1)], "lengths": None}
    for name, column in {
        "returns": episodes.returns,
        "lengths": episodes.lengths,
        **(episodes.extras or {}),
    }.items():
        if column is not None:
            if np.shape(column) != done.shape:
                raise ValueError(f"{name} has shape {np.shape(column)}, and done has {done.shape}")
            picked[name] = np.take(column, places)
    if seeds is None:
        return picked

    counts = np.bincount(places // max(done.size // len(seeds), 1), minlength=len(seeds))
    mask = np.arange(counts.max()) < counts[:, None]
    source = np.where(mask, mask.cumsum().reshape(mask.shape) - 1, 0)
    return {name: column if column is None else column[source] for name, column in picked.items()} | {
        "mask": mask
    }


def log(run: Run, metrics: Mapping[str, Any], step: Any, *, clock: str = ENV_STEP, when: Any = True) -> None:
    """`Run.log` for use inside `jit`, `scan`, `grad` and a `vmap` over the run's seeds.

    `step` is an integer or a `Step`. `when` is a condition, the same for all seeds, as in
    `update % 100 == 0`; `vmap` may run both branches of a `lax.cond` around the call.
    """
    seeds, values = checked(run, "log").seeds, flatten(metrics)
    shapes = {"step": np.shape(step.low if isinstance(step, Step) else step)}
    for name, value in values.items():
        what = "metric " + limits.shorten(limits.check_name(name, "a metric's name"))
        shapes[what] = value.shape if isinstance(value, jax.Array) else as_array(value, what).shape

    def check_shapes(*allowed: tuple[int, ...]) -> None:
        """While tracing, since an error from inside a callback is hard to read."""
        for what, shape in shapes.items():
            if shape not in ((), (1,) if seeds is None else (), *allowed):
                advice = "; take its mean, say" * (what != "step")
                raise ValueError(f"{what} has shape {shape}, and log takes one number{advice}")

    check_shapes(() if seeds is None else (len(seeds),))
    limits.check_name(clock, "the clock's name")

    def receive(arrived: tuple[list[Any], Any, Any]) -> None:
        numbers, step, wanted = arrived
        if wanted is not True and not np.all(wanted):
            raise ValueError("when= holds for some seeds and not for others")
        run.log(dict(zip(names, numbers, strict=True)), _on_host(step), clock=clock)

    names = list(values)
    send(run, receive, (list(values.values()), step, when), when, check_shapes)


def log_episodes(
    run: Run, episodes: Episodes, *, step: Any = None, split: str = "train", clock: str = ENV_STEP
) -> None:
    """Record episodes from inside `jit`, `scan` and a `vmap` over the run's seeds, if any have ended."""
    seeds, shape = checked(run, "log_episodes").seeds, jnp.shape(episodes.done)
    counted_for_one = isinstance(episodes.step, Step) and not jnp.ndim(episodes.step.low)
    if step is not None:
        episodes = episodes._replace(step=step)
    if episodes.step is None:
        raise ValueError("log_episodes needs step=, or episodes that have their steps")

    def receive(arrived: Episodes) -> None:
        # `vmap` leaves out the axis of what does not depend on the seed, such as a fixed policy's episodes.
        if seeds and np.shape(arrived.done) == shape and (counted_for_one or shape[:1] != (len(seeds),)):
            arrived = jax.tree.map(lambda part: np.broadcast_to(part, (len(seeds), *np.shape(part))), arrived)
        log_chunk(run, arrived, split=split, clock=clock)

    send(run, receive, episodes, jnp.any(episodes.done))
