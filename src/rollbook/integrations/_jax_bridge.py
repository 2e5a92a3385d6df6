"""Carries values from compiled JAX code to the host, in one callback for all values and all seeds.

A callback costs far more for each call and each argument than for each byte, and `vmap` makes a
call for each seed. So the values travel as one array of words, gathered over the seeds beforehand.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from rollbook.record import Run

# The first words of each seed's row. The values follow.
_IN_VMAP, _WANTED, _HEADER_WORDS = 0, 1, 2


def send(
    run: Run,
    receive: Callable[[Any], None],
    tree: Any,
    when: Any,
    check_in_vmap: Callable[[], None] = lambda: None,
) -> None:
    """If `when` holds for any seed, call `receive` with `tree` in NumPy, with any `vmap`'s axis first."""
    run.before_close(_wait_for_callbacks)
    leaves, structure = jax.tree.flatten(tree)
    # Python and NumPy values stay on the host, at their full precision.
    travelling = {place: _widened(leaf) for place, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
    staying = [None if place in travelling else leaf for place, leaf in enumerate(leaves)]
    slots, used = [], _HEADER_WORDS
    for place, array in travelling.items():
        width = math.prod(array.shape) * array.dtype.itemsize // 4
        slots.append((place, slice(used, used + width), array.dtype, array.shape))
        used += width

    def unpack(packed: Any) -> None:
        rows, arrived = np.asarray(packed), list(staying)
        words = rows if rows[0, _IN_VMAP] and run.seeds is not None else rows[0]
        for place, span, dtype, shape in slots:
            arrived[place] = words[..., span].view(dtype).reshape(words.shape[:-1] + shape)
        receive(structure.unflatten(arrived))

    header = jnp.zeros(_HEADER_WORDS, jnp.uint32).at[_WANTED].set(jnp.any(jnp.asarray(when)))
    words = [jax.lax.bitcast_convert_type(array, jnp.uint32).ravel() for array in travelling.values()]
    rows = _gather(run, jnp.concatenate([header, *words]), check_in_vmap)
    call = partial(jax.debug.callback, unpack, rows)  # An io_callback is refused in a `cond` under `vmap`.
    if when is True:
        call()
    else:
        jax.lax.cond(rows[:, _WANTED].any(), call, lambda: None)


def _gather(run: Run, row: Any, check_in_vmap: Callable[[], None]) -> Any:
    """The rows of all seeds, as one value that `vmap` no longer maps over.

    The callback itself stays outside `custom_vmap`, where older releases of JAX would drop it.
    """
    seeds = len(run.seeds or [run.seed])
    gather = custom_vmap(lambda row: jnp.broadcast_to(row, (seeds, len(row))))
    gathered = custom_vmap(lambda rows: rows.at[:, _IN_VMAP].set(1))

    @gather.def_vmap
    def over_seeds(size: int, batched: list[bool], rows: Any) -> tuple[Any, bool]:
        if size != seeds:
            declared = "no seed axis" if run.seeds is None else f"{seeds} seeds"
            raise ValueError(
                f"the call is inside a vmap of size {size}, and the run has {declared}; "
                "only the vmap over start(seeds=[...]) may enclose it"
            )
        check_in_vmap()
        return gathered(rows), False

    @gathered.def_vmap
    def over_more(*_: Any) -> None:
        raise ValueError("the call is inside two vmaps; only the one over the run's seeds may enclose it")

    return gather(row)


def _widened(array: Any) -> Any:
    """float32 holds every value of the narrower types exactly."""
    array = jax.lax.stop_gradient(array)
    return array.astype(jnp.float32) if array.dtype.itemsize < 4 else array


def _wait_for_callbacks() -> None:
    # A callback's failure has been logged, and is raised where the computation's results are read.
    with suppress(jax.errors.JaxRuntimeError):
        jax.effects_barrier()
