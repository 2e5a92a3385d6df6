"""An actor-critic on gymnax's CartPole, with all seeds in one vmap. Kill it and run it again to go on."""

import argparse
import pickle

import gymnax
import jax
import jax.numpy as jnp
import optax

import rollbook
from rollbook.integrations.jax import EpisodeTracker, log_chunk

ENVS, ROLLOUT, UPDATES_PER_CHUNK, GAMMA = 16, 16, 20, 0.98
env, _ = gymnax.make("CartPole-v1")
optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(3e-3))


def network(weights, observations):
    """The logits of the two actions, and the state's value."""
    logits, value = (jnp.tanh(observations @ first + bias) @ second for first, bias, second in weights)
    return logits, 10 * value[..., 0]


def begin(key):
    key, reset_key, *layer_keys = jax.random.split(key, 4)
    weights = [
        (jax.random.normal(layer_key, (4, 64)), jnp.zeros(64), jnp.zeros((64, outputs)))
        for layer_key, outputs in zip(layer_keys, (2, 1), strict=True)
    ]
    observations, env_state = jax.vmap(env.reset)(jax.random.split(reset_key, ENVS))
    return weights, optimizer.init(weights), (key, observations, env_state, EpisodeTracker.start(ENVS))


def rollout_loss(weights, actors):
    def act(actors, _):
        key, observations, env_state, tracker = actors
        key, action_key, step_key = jax.random.split(key, 3)
        actions = jax.random.categorical(action_key, network(jax.lax.stop_gradient(weights), observations)[0])
        step_keys = jax.random.split(step_key, ENVS)
        after, env_state, rewards, terminated, truncated, _ = jax.vmap(env.step)(
            step_keys, env_state, actions
        )
        tracker, episodes = tracker.update(rewards, terminated, truncated)
        return (key, after, env_state, tracker), (observations, actions, rewards, episodes)

    def discount(later, step):
        rewards, done = step
        return (rewards + GAMMA * later * ~done,) * 2

    actors, (observations, actions, rewards, episodes) = jax.lax.scan(act, actors, length=ROLLOUT)
    last_values = jax.lax.stop_gradient(network(weights, actors[1])[1])
    _, targets = jax.lax.scan(discount, last_values, (rewards, episodes.done), reverse=True)
    logits, values = network(weights, observations)
    surprise = optax.softmax_cross_entropy_with_integer_labels(logits, actions)
    losses = {
        "losses/policy": (surprise * jax.lax.stop_gradient(targets - values)).mean(),
        "losses/value": ((targets - values) ** 2).mean(),
    }
    return losses["losses/policy"] + 0.05 * losses["losses/value"], (actors, episodes, losses)


def update(state, _):
    weights, optimizer_state, actors = state
    gradients, (actors, episodes, losses) = jax.grad(rollout_loss, has_aux=True)(weights, actors)
    changes, optimizer_state = optimizer.update(gradients, optimizer_state)
    return (optax.apply_updates(weights, changes), optimizer_state, actors), (episodes, losses)


# The tracker is part of the state, so an episode that spans two chunks is counted whole.
chunk = jax.jit(jax.vmap(lambda state: jax.lax.scan(update, state, length=UPDATES_PER_CHUNK)))


def train(root: str, seeds: int, steps: int) -> None:
    with rollbook.start(root, algo="a2c", env="CartPole-v1", seeds=range(seeds), resume=True) as run:
        if saved := run.restore():
            state = pickle.loads((run.path / f"state-{saved.step}.pkl").read_bytes())
        else:
            state = jax.jit(jax.vmap(begin))(jax.vmap(jax.random.PRNGKey)(jnp.array(run.seeds)))
        for step in range(run.env_step, steps, chunk_steps := ENVS * ROLLOUT * UPDATES_PER_CHUNK):
            state, (episodes, losses) = chunk(state)
            log_chunk(run, episodes, losses)
            (run.path / f"state-{step + chunk_steps}.pkl").write_bytes(pickle.dumps(jax.device_get(state)))
            run.checkpoint(step + chunk_steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--steps", type=int, default=153_600)
    train(**vars(parser.parse_args()))
