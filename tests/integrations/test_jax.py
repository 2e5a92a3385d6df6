import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers.purerl import LogWrapper

import rollbook
from rollbook.integrations.jax import Episodes, EpisodeTracker, Step, log, log_chunk, log_episodes
from tests.integrations.support import example, kill_example

SEEDS = [7, 3, 5]
ENVS = 2


@pytest.fixture(autouse=True)
def quick_compilation(monkeypatch):
    """Optimising these programs takes far longer than running them."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def many(tmp_path):
    with rollbook.start(tmp_path / "many", seeds=SEEDS) as run:
        yield run


def rows(run, metric):
    jax.effects_barrier()
    return rollbook.load(run.path).scalars(metric)[["seed", "step", "value"]].values.tolist()


def found_in(run, split="train"):
    jax.effects_barrier()
    return sorted(
        map(tuple, rollbook.load(run.path).episodes(split)[["seed", "step", "return", "length"]].values)
    )


def test_episodes_that_span_chunks_agree_with_a_count_at_the_env(many):
    env = LogWrapper(gymnax.make("CartPole-v1")[0])

    def act(state, _):
        key, env_state, tracker = state
        key, *keys = jax.random.split(key, ENVS + 1)
        actions = jax.random.randint(key, (ENVS,), 0, 2)
        _, env_state, *outcome, info = jax.vmap(env.step)(jnp.stack(keys), env_state, actions)
        tracker, episodes = tracker.update(*outcome)
        log_episodes(many, episodes, split="live")
        return (key, env_state, tracker), (episodes, outcome, info)

    def begin(seed):
        key = jax.random.PRNGKey(seed)
        return key, jax.vmap(env.reset)(jax.random.split(key, ENVS))[1], EpisodeTracker.start(ENVS)

    # Chunks far shorter than an episode.
    chunk = jax.jit(jax.vmap(lambda state: jax.lax.scan(act, state, length=5)))
    state, outcomes = jax.jit(jax.vmap(begin))(jnp.array(SEEDS)), []
    for number in range(30):
        state, (episodes, outcome, info) = chunk(state)
        outcomes.append(np.array(outcome))
        log_chunk(many, episodes)
        columns = (info[f"returned_episode{name}"] for name in ("", "_returns", "_lengths"))
        log_chunk(many, Episodes(*columns), step=ENVS * (5 * number + np.arange(1, 6)), split="wrapper")

    rewards, terminated, truncated = np.concatenate(outcomes, axis=2)
    expected = []
    for seed, index in np.ndindex(len(SEEDS), ENVS):
        began = 0
        for end in np.flatnonzero(terminated[seed, :, index] + truncated[seed, :, index]) + 1:
            expected.append((SEEDS[seed], end * ENVS, rewards[seed, began:end, index].sum(), end - began))
            began = end
    for split in ("train", "live", "wrapper"):
        assert found_in(many, split) == sorted(expected)
    assert len(expected) > 20


def three_step_episodes(tracker, length):
    def act(tracker, _):
        return tracker.update(jnp.full(tracker.returns.shape, 0.5), tracker.lengths == 2, success=True)

    return jax.lax.scan(act, tracker, length=length)


@pytest.mark.parametrize("first", [2**31 - 4, 2**32 - 4, 10**12])
def test_steps_are_exact_past_32_bits(run, episodes, first):
    tracker, ended = three_step_episodes(EpisodeTracker.start(step=first), 7)
    log_chunk(run, ended, {"loss": jnp.arange(7)})
    jax.jit(lambda step: log(run, {"live": 1}, step))(tracker.step)
    assert episodes()[["step", "return", "success"]].values.tolist() == [
        [first + 3, 1.5, 1],
        [first + 6, 1.5, 1],
    ]
    assert [row[1] for row in rows(run, "loss")] == list(range(first + 1, first + 8))
    assert [row[1] for row in rows(run, "live")] == [first + 7]


def test_metrics_of_nested_scans_and_evaluations_at_the_trainings_step(many):
    def train(seed):
        def update(tracker, _):
            tracker, episodes = three_step_episodes(tracker, 4)
            return tracker, (episodes, {"losses": {"td": seed / 2}})

        return jax.lax.scan(update, EpisodeTracker.start(ENVS), length=3)

    tracker, (episodes, metrics) = jax.vmap(train)(jnp.array(SEEDS))
    log_chunk(many, episodes, {**metrics, "rate": 0.25})
    assert sorted(rows(many, "rate")) == [[seed, 24, 0.25] for seed in (3, 5, 7)]
    _, tests = jax.vmap(lambda _: three_step_episodes(EpisodeTracker.start(), 3))(jnp.array(SEEDS))
    log_chunk(many, tests, {"spread": jnp.array(SEEDS)}, step=tracker.step, split="eval")
    log_chunk(many, tests, step=99, split="test")
    log_chunk(many, metrics={"norm": jnp.ones(3)}, step=[1, 2, 3], clock="gradient_step")
    assert sorted(rows(many, "losses/td")) == [
        [seed, step, seed / 2] for seed in (3, 5, 7) for step in (8, 16, 24)
    ]
    assert len(found_in(many)) == 3 * ENVS * 4
    assert found_in(many, "eval") == [(seed, 24, 1.5, 3) for seed in (3, 5, 7)]
    assert found_in(many, "test") == [(seed, 99, 1.5, 3) for seed in (3, 5, 7)]
    assert sorted(rows(many, "spread")) == [[seed, 24, seed] for seed in (3, 5, 7)]
    assert sorted(rows(many, "norm")) == [[seed, step, 1] for seed in (3, 5, 7) for step in (1, 2, 3)]


def test_a_live_log_knows_which_seed_is_which(many):
    def train(seed):
        def update(weight, step):
            def loss(weight):
                log(many, {"own": weight + step, "shared": step, "rate": 3e-4}, step)
                return weight**2

            log(many, {"rare": seed}, step, when=step % 2 == 1)
            jax.lax.cond(step % 2 == 1, lambda: log(many, {"branch": seed}, step), lambda: None)
            log(many, {"ahead": 0.0}, step + seed, clock="other")
            return weight + 0 * jax.grad(loss)(weight), None

        return jax.lax.scan(update, seed * 10.0, jnp.arange(4))

    jax.jit(jax.vmap(train))(jnp.array(SEEDS))
    many.close()  # With no wait for the computation.
    grid = [(seed, step) for seed in (3, 5, 7) for step in range(4)]
    assert sorted(rows(many, "own")) == [[seed, step, 10 * seed + step] for seed, step in grid]
    assert sorted(rows(many, "shared")) == [[seed, step, step] for seed, step in grid]
    assert sorted(rows(many, "rate")) == [[seed, step, 3e-4] for seed, step in grid]
    assert sorted(rows(many, "rare")) == [[seed, step, seed] for seed, step in grid if step % 2]
    assert rows(many, "branch") == rows(many, "rare")
    assert sorted(rows(many, "ahead")) == [[seed, step + seed, 0] for seed, step in grid]


@pytest.mark.parametrize("envs", [2, len(SEEDS)])
def test_live_episodes_that_do_not_depend_on_the_seed(many, envs):
    def play(_):
        tracker = EpisodeTracker.start(envs)
        log_episodes(many, tracker.update(jnp.arange(envs), jnp.ones(envs))[1])

    jax.jit(jax.vmap(play))(jnp.array(SEEDS))
    assert found_in(many) == [(seed, envs, reward, 1) for seed in (3, 5, 7) for reward in range(envs)]


@pytest.mark.parametrize("x64", [False, True])
def test_a_live_log_keeps_every_type_exact(many, x64):
    values = {"int32": 2**31 - 1, "bfloat16": 1.5, "bool": 1, "int8": -3, "float32": np.inf}
    values |= {"float64": 0.1, "int64": 2**40} if x64 else {}
    with jax.enable_x64(x64):
        arrays = {name: jnp.full(3, value, name) for name, value in values.items()}
        jax.jit(jax.vmap(lambda metrics: log(many, metrics, 10**10)))(arrays)
        jax.effects_barrier()
    for name, value in values.items():
        assert [row[1:] for row in rows(many, name)] == [[10**10, value]] * 3


def test_mistakes_are_refused_before_anything_runs(run, many):
    def logger(run):
        return lambda value: log(run, {"loss": value}, 0)

    with pytest.raises(ValueError, match="vmap of size 4, and the run has 3 seeds"):
        jax.vmap(logger(many))(jnp.zeros(4))
    with pytest.raises(ValueError, match="no seed axis"):
        jax.vmap(logger(run))(jnp.zeros(3))
    with pytest.raises(ValueError, match="two vmaps"):
        jax.vmap(jax.vmap(logger(many)))(jnp.zeros((3, 3)))
    with pytest.raises(ValueError, match=r"'loss' has shape \(3,\)"):
        jax.vmap(logger(many))(jnp.zeros((3, 3)))
    with pytest.raises(ValueError, match=r"'loss' has shape \(2,\)"):
        jax.jit(logger(run))(jnp.zeros(2))
    with pytest.raises(ValueError, match=r"step has shape \(2,\)"):
        jax.jit(lambda steps: log(run, {"loss": 1}, steps))(jnp.arange(2))
    with pytest.raises(TypeError, match="use log and log_episodes"):
        jax.jit(lambda losses: log_chunk(run, metrics={"loss": losses}, step=[1, 2]))(jnp.zeros(2))
    with pytest.raises(TypeError, match="'loss' must be a number"):
        logger(run)("high")
    with pytest.raises(ValueError, match=r"reward has shape \(2, 1\)"):
        EpisodeTracker.start(2).update(jnp.zeros((2, 1)), jnp.zeros(2))
    _, ended = three_step_episodes(EpisodeTracker.start(ENVS), 4)
    with pytest.raises(ValueError, match="3 seeds must come first"):
        log_chunk(many, ended)
    with pytest.raises(ValueError, match="'loss' has shape"):
        log_chunk(run, ended, {"loss": jnp.zeros(5)})
    with pytest.raises(ValueError, match="32-bit counter"):
        log_chunk(run, ended, {"loss": jnp.zeros(4)}, step=np.array([1, 2, -3, 4], np.int32))
    with pytest.raises(ValueError, match="needs step="):
        log_chunk(run, metrics={"loss": jnp.zeros(5)})
    with pytest.raises(ValueError, match="negative"):
        Step.of(-1)
    assert rollbook.load([run.path, many.path]).metrics().empty


def test_the_example_gives_the_unbroken_curve_after_a_kill(tmp_path):
    chunk = 5120
    kill_example("jax_actor_critic", 2 * chunk, "--root", tmp_path / "broken", "--seeds", 2)
    train = example("jax_actor_critic")["train"]
    for name in ("broken", "whole"):
        train(tmp_path / name, 2, 3 * chunk)
    broken, whole = rollbook.load(tmp_path / "broken"), rollbook.load(tmp_path / "whole")
    assert broken.episodes(superseded=True)["superseded"].any()
    columns = ["seed", "step", "return", "length"]
    assert broken.episodes()[columns].values.tolist() == whole.episodes()[columns].values.tolist()
    assert list(broken.where(seed=1).scalars("losses/value")["step"]) == list(range(256, 3 * chunk + 1, 256))
