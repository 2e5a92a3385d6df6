"""Numbers worth logging that take some care to compute. Each function returns a dict for `Run.log`."""

from __future__ import annotations

import random
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np


def episode_statistics(
    returns: Any, lengths: Any = None, *, prefix: str = "", axis: int | tuple[int, ...] | None = None
) -> dict[str, Any]:
    """Summarises arrays that hold NaN wherever no episode ended.

    JAX arrays stay JAX arrays, so this works under `jit` and `vmap`.

    Args:
        returns: A NumPy or JAX array.
        lengths: An array of the same shape.
        prefix: Goes before each name, with a `/`.
        axis: The axes to reduce, which lets a seed axis stay. By default all.

    Returns:
        `num_episodes` and `{mean,std}_episode_{returns,lengths}`, for `Run.log`. The deviation is the
        population's. With no episode, the mean and deviation are NaN.
    """
    statistics: dict[str, Any] = {}
    for name, values in (("returns", returns), ("lengths", lengths)):
        if values is None:
            continue
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        xp = values.__array_namespace__() if hasattr(values, "__array_namespace__") else np
        # Half precision overflows when squared.
        values = xp.asarray(values, dtype=float)
        ended = ~xp.isnan(values)
        count = xp.sum(ended, axis=axis, keepdims=True)
        with np.errstate(invalid="ignore"):
            mean = xp.sum(xp.where(ended, values, 0), axis=axis, keepdims=True) / count
            variance = xp.sum(xp.where(ended, values - mean, 0) ** 2, axis=axis, keepdims=True) / count
        statistics.setdefault("num_episodes", xp.squeeze(count, axis)[()])
        statistics[f"mean_episode_{name}"] = xp.squeeze(mean, axis)[()]
        statistics[f"std_episode_{name}"] = xp.squeeze(xp.sqrt(variance), axis)[()]
    return {f"{prefix}/{name}" if prefix else name: value for name, value in statistics.items()}


def probe_q_values(
    model: Callable[[Any], Any], states: Any, *, batch_size: int = 256, prefix: str = "q"
) -> dict[str, float]:
    """The mean over held-out states of the largest and of the smallest action value.

    A torch module gets tensors on its device. It runs in evaluation mode without gradients, and its mode and
    buffers are put back, as are those of the modules that a plain function calls. A Flax NNX module is probed
    through a copy. The global random streams of Python, NumPy and torch are put back; a generator of the
    model's own is not.

    Args:
        model: Maps a batch of states to an array of shape (states, actions).
        states: An array, a sequence of states, or a dict of either.
        batch_size: The most states in one call of the model.
        prefix: Goes before each name, with a `/`.

    Returns:
        `q/mean_max` and `q/mean_min`, for `Run.log`.

    Raises:
        ValueError: There are no states, or the model's output has another shape.
    """
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
    total = _count(states)
    if not total:
        raise ValueError("There are no states to probe.")
    largest = smallest = 0.0
    with _undisturbed(model) as evaluate:
        for start in range(0, total, batch_size):
            stop = min(start + batch_size, total)
            values = evaluate(_batch(states, start, stop))
            values = np.asarray(values.cpu().double() if hasattr(values, "cpu") else values, dtype=float)
            if values.ndim != 2 or len(values) != stop - start:
                raise ValueError(
                    f"The model must return shape ({stop - start}, actions) for {stop - start} states, "
                    f"not {values.shape}."
                )
            largest += float(values.max(axis=1).sum())
            smallest += float(values.min(axis=1).sum())
    group = f"{prefix}/" if prefix else ""
    return {f"{group}mean_max": largest / total, f"{group}mean_min": smallest / total}


def _count(states: Any) -> int:
    if not isinstance(states, Mapping):
        return len(states)
    counts = {key: _count(part) for key, part in states.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(f"The parts of the states differ in length: {counts}.")
    return max(counts.values(), default=0)


def _batch(states: Any, start: int, stop: int) -> Any:
    """A copy, since a model may scale its input in place."""
    if isinstance(states, Mapping):
        return {key: _batch(part, start, stop) for key, part in states.items()}
    if hasattr(states, "shape"):
        part = states[start:stop]
        return part.clone() if hasattr(part, "clone") else part.copy()
    chosen = [states[index] for index in range(start, stop)]
    return sys.modules["torch"].stack(chosen) if hasattr(chosen[0], "clone") else np.stack(chosen)


@contextmanager
def _undisturbed(model: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
    """Yield a way to call the model that leaves no trace. A framework that is not loaded is not in use."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        nnx, torch = sys.modules.get("flax.nnx"), sys.modules.get("torch")
        if nnx and isinstance(model, nnx.Module):
            twin = nnx.clone(model)
            twin.eval()
            yield twin
        else:
            yield _guard_torch(torch, model, undo) if torch else model


def _guard_torch(torch: Any, model: Callable[[Any], Any], undo: ExitStack) -> Callable[[Any], Any]:
    undo.enter_context(torch.no_grad())
    undo.callback(torch.set_rng_state, torch.get_rng_state())
    if torch.cuda.is_initialized():
        undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
    guarded: set[Any] = set()
    thread = threading.get_ident()

    def guard(called: Any, _inputs: Any = None) -> None:
        if called in guarded or threading.get_ident() != thread:
            return
        for module in set(called.modules()) - guarded:
            guarded.add(module)
            undo.callback(setattr, module, "training", module.training)
            module.training = False
            # Observation normalisers update their buffers in evaluation mode too.
            for name, buffer in module.named_buffers(recurse=False):
                undo.callback(setattr, module, name, buffer)
                setattr(module, name, buffer.clone())

    owner: Any = getattr(model, "__self__", model)
    if not isinstance(owner, torch.nn.Module):
        # A plain function hides the modules that it calls, so each is guarded as it is entered.
        undo.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(guard))
        return model
    guard(owner)
    weight = next(owner.parameters(), torch.empty(0))

    def as_input(batch: Any) -> Any:
        if isinstance(batch, dict):
            return {key: as_input(part) for key, part in batch.items()}
        tensor = torch.as_tensor(batch, device=weight.device)
        return tensor.to(weight.dtype) if tensor.is_floating_point() else tensor

    return lambda batch: model(as_input(batch))
