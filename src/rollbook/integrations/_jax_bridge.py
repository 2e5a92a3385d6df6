"""Carries values from compiled JAX code to the host, in one callback for all values and all seeds.

A callback costs far more for each call and each argument than for each byte, and `vmap` makes a
call for each seed. So the values travel as one array of words, and `custom_vmap` sends it whole.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.experimental import io_callback

from rollbook.record import Run


def send(
    run: Run,
    receive: Callable[[Any], None],
    tree: Any,
    when: Any,
    check_in_vmap: Callable[[], None] = lambda: None,
) -> None:
    """If `when` holds for any seed, call `receive` with `tree` in NumPy, with any `vmap`'s axis first."""
    if _wait_for_callbacks not in run._before_close:
        run._before_close.append(_wait_for_callbacks)
    leaves, structure = jax.tree.flatten(tree)
    # Python and NumPy values stay on the host, at their full precision.
    travelling = {place: _widened(leaf) for place, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
    staying = [None if place in travelling else leaf for place, leaf in enumerate(leaves)]
    slots, used = [], 0
    for place, array in travelling.items():
        width = math.prod(array.shape) * array.dtype.itemsize // 4
        slots.append((place, slice(used, used + width), array.dtype, array.shape))
        used += width

    def unpack(packed: Any) -> None:
        words, arrived = np.asarray(packed), list(staying)
        for place, span, dtype, shape in slots:
            arrived[place] = words[..., span].view(dtype).reshape(words.shape[:-1] + shape)
        receive(structure.unflatten(arrived))

    def deliver(words: Any, wanted: Any) -> tuple[()]:
        call = partial(io_callback, unpack, None, words)
        if when is True:
            call()
        else:
            jax.lax.cond(wanted.any(), call, lambda: None)
        return ()

    for_one, for_all = custom_vmap(deliver), custom_vmap(deliver)

    @for_one.def_vmap
    def over_seeds(size: int, batched: list[bool], words: Any, wanted: Any) -> tuple[Any, Any]:
        if size != len(run.seeds or [run.seed]):
            declared = "no seed axis" if run.seeds is None else f"{len(run.seeds)} seeds"
            raise ValueError(
                f"the call is inside a vmap of size {size}, and the run has {declared}; "
                "only the vmap over start(seeds=[...]) may enclose it"
            )
        check_in_vmap()
        words = words if batched[0] else jnp.broadcast_to(words, (size, *words.shape))
        return for_all(words[0] if run.seeds is None else words, wanted), ()

    @for_all.def_vmap
    def over_more(*_: Any) -> tuple[Any, Any]:
        raise ValueError("the call is inside two vmaps; only the one over the run's seeds may enclose it")

    words = [jax.lax.bitcast_convert_type(array, jnp.uint32).ravel() for array in travelling.values()]
    for_one(jnp.concatenate([*words, jnp.zeros(1, jnp.uint32)]), jnp.asarray(when))


def _widened(array: Any) -> Any:
    """float32 holds every value of the narrower types exactly."""
    array = jax.lax.stop_gradient(array)
    return array.astype(jnp.float32) if array.dtype.itemsize < 4 else array


def _wait_for_callbacks() -> None:
    # A callback's failure has been logged, and is raised where the computation's results are read.
    with suppress(jax.errors.JaxRuntimeError):
        jax.effects_barrier()
