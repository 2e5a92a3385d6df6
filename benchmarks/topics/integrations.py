"""What recording costs a real Stable-Baselines3 training and a real JAX training."""

import runpy
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rollbook
from benchmarks.harness import Result, best_of, duration, seconds

EXAMPLES = Path(__file__).parents[2] / "examples"
SEEDS = 8


def measure(scratch: Path) -> Iterator[Result]:
    yield _sb3(scratch)
    yield _jax_chunks(scratch)
    yield _jax_live(scratch)


def _sb3(scratch: Path) -> Result:
    import torch
    from stable_baselines3 import PPO

    from rollbook.integrations import sb3

    torch.set_num_threads(1)
    steps, inside, depth = 8192, 0.0, 0

    def timed(method, *arguments, **options):
        nonlocal inside, depth
        depth += 1
        began = time.perf_counter()
        result = method(*arguments, **options)
        depth -= 1
        inside += 0 if depth else time.perf_counter() - began
        return result

    with rollbook.start(scratch / "sb3") as run:
        callback = sb3.RollbookCallback(run)
        # Every way in which SB3 enters the integration; the last is its logger's dump.
        entries = ("on_training_start", "on_rollout_start", "update_locals", "on_step", "on_rollout_end")
        for name in (*entries, "on_training_end", "_take_values"):
            setattr(callback, name, partial(timed, getattr(callback, name)))
        model = PPO("MlpPolicy", "CartPole-v1", seed=0)
        total = seconds(lambda: model.learn(steps, callback))
    measured = f"{duration(inside)} of {duration(total)}"
    work = f"SB3 PPO on CartPole, {steps:,} steps: time inside the integration"
    return Result(work, measured, 100 * inside / total, "%", at_most=2)


def _jax_chunks(scratch: Path) -> Result:
    import jax

    from rollbook.integrations.jax import log_chunk

    example = runpy.run_path(str(EXAMPLES / "jax_actor_critic.py"))
    first = jax.jit(jax.vmap(example["begin"]))(jax.random.split(jax.random.PRNGKey(0), SEEDS))
    chunks = 5

    def train(take):
        state = first
        for _ in range(chunks):
            state, outputs = example["chunk"](state)
            take(outputs)

    with rollbook.start(scratch / "chunks", seeds=range(SEEDS)) as run:
        floor, ours = best_of(
            6, partial(train, jax.device_get), partial(train, lambda outputs: log_chunk(run, *outputs))
        )
    steps = chunks * example["ENVS"] * example["ROLLOUT"] * example["UPDATES_PER_CHUNK"]
    work = f"JAX actor-critic, {SEEDS} seeds × {steps:,} steps in {chunks} chunks: `log_chunk`"
    return Result(
        work, f"{duration(ours)}; only returning the arrays {duration(floor)}", ours / floor, at_most=1.5
    )


def _jax_live(scratch: Path) -> Result:
    import jax
    import jax.numpy as jnp

    from rollbook.integrations.jax import log

    steps = 500

    def compiled(report):
        def update(weight, step):
            weight = 0.99 * weight + jnp.sin(step)
            report({"loss": weight**2, "weight": weight, "norm": jnp.abs(weight)}, step)
            return weight, None

        train = jax.jit(jax.vmap(lambda weight: jax.lax.scan(update, weight, jnp.arange(steps))))
        return lambda: (jax.block_until_ready(train(jnp.arange(float(SEEDS)))), jax.effects_barrier())

    with rollbook.start(scratch / "live", seeds=range(SEEDS)) as run:
        peer, ours = best_of(
            4, compiled(partial(jax.debug.callback, lambda metrics, step: None)), compiled(partial(log, run))
        )
    work = f"JAX live `log` of 3 metrics, {SEEDS} seeds × {steps} steps: speed-up"
    measured = f"{duration(ours)}; a `jax.debug.callback` that does nothing {duration(peer)}"
    return Result(work, measured, peer / ours, at_least=5)
