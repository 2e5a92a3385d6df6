import multiprocessing
import signal
from functools import partial

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import rollbook
from rollbook.integrations.gymnasium import RecordEpisodes, RecordVectorEpisodes, evaluate
from tests.integrations.envs import Corridor, as_witnessed, witnessed_cartpole
from tests.integrations.support import attached
from tests.support import python

every_mode = pytest.mark.parametrize("mode", AutoresetMode)
# Other tests start JAX's threads in this process, which makes a plain fork unsafe.
multiprocessing.set_forkserver_preload(["gymnasium"])
both_kinds = pytest.mark.parametrize(
    "kind", [SyncVectorEnv, partial(AsyncVectorEnv, context="forkserver")], ids=["sync", "async"]
)


def corridors(*lengths, kind=SyncVectorEnv, mode=AutoresetMode.NEXT_STEP, **options):
    return kind([partial(Corridor, length, **options) for length in lengths], autoreset_mode=mode)


def stay(observations):
    return np.zeros(np.shape(observations)[:-1], int)


def play(env, steps):
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(0)[2:4]):
            env.reset()


def play_together(envs, steps, mode=AutoresetMode.NEXT_STEP):
    envs.action_space.seed(0)
    envs.reset(seed=0)
    for _ in range(steps):
        _, _, terminated, truncated, _ = envs.step(envs.action_space.sample())
        if mode is AutoresetMode.DISABLED and (terminated | truncated).any():
            envs.reset(options={"reset_mask": terminated | truncated})


def test_one_env_agrees_with_a_count_at_the_env(run, episodes):
    env = RecordEpisodes(witness := witnessed_cartpole(), run)
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(600):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    found = episodes()
    assert as_witnessed(found) == sorted(witness.seen)
    assert {ending[2:] for ending in witness.seen} >= {(True, False), (False, True)}
    assert list(found["step"]) == list(np.cumsum([length for _, length, *_ in witness.seen]))
    assert env.env_step == 600


@every_mode
@both_kinds
def test_vector_envs_agree_with_a_count_at_each_env(run, episodes, kind, mode):
    envs = RecordVectorEpisodes(kind([witnessed_cartpole] * 3, autoreset_mode=mode), run)
    play_together(envs, 300, mode)
    seen, steps = envs.unwrapped.get_attr("seen"), envs.unwrapped.get_attr("steps")
    envs.close()
    assert as_witnessed(episodes()) == sorted(episode for one in seen for episode in one)
    assert len(episodes()) > 30
    assert envs.env_step == sum(steps)


@every_mode
def test_three_step_episodes_stay_three_steps_after_the_first(run, episodes, mode):
    play_together(RecordVectorEpisodes(corridors(3, 3, mode=mode), run), 12, mode)
    found = episodes()
    assert set(found["return"]) == set(found["length"]) == {3}
    assert list(found["step"][:6]) == [6, 6, 12, 12, 18, 18]


def test_the_mode_is_not_taken_from_another_env_of_the_class(run, episodes):
    envs = corridors(3, mode=AutoresetMode.SAME_STEP)
    corridors(3, mode=AutoresetMode.NEXT_STEP)
    play_together(RecordVectorEpisodes(envs, run), 9)
    assert list(episodes()["length"]) == [3, 3, 3]


def test_a_natively_vectorised_env(run, episodes):
    envs = RecordVectorEpisodes(gym.make_vec("CartPole-v1", 4, "vector_entry_point"), run)
    peer = gym.wrappers.vector.RecordEpisodeStatistics(envs, buffer_length=1000)
    play_together(peer, 200)
    assert sorted(episodes()["return"]) == sorted(peer.return_queue)
    assert (episodes()["return"] == episodes()["length"]).all()


@every_mode
def test_a_reset_abandons_only_the_chosen_episodes(run, episodes, mode):
    envs = RecordVectorEpisodes(corridors(3, 4, mode=mode), run)
    play_together(envs, 2)
    envs.reset(options={"reset_mask": np.array([True, False])})
    for _ in range(2):
        envs.step([0, 0])
    play_together(envs, 3)
    assert list(episodes()["length"]) == list(episodes()["return"]) == [4, 3]


def test_an_env_that_resets_itself(run, episodes):
    env = RecordEpisodes(gym.wrappers.Autoreset(Corridor(3)), run)
    env.reset()
    for _ in range(11):
        env.step(0)
    assert episodes()[["length", "step"]].values.tolist() == [[3, 3], [3, 6], [3, 9]]


def test_steps_past_the_end_make_no_episodes(run, episodes):
    env = RecordEpisodes(Corridor(1), run)
    env.reset()
    env.step(0)
    with pytest.warns(rollbook.RollbookWarning, match="until reset"):
        env.step(0)
    assert len(episodes()) == 1


def test_the_steps_of_several_wrapped_envs_add_up(run, episodes):
    play_together(SyncVectorEnv([lambda: RecordEpisodes(Corridor(3), run)] * 2), 7)
    assert list(episodes()["step"]) == [5, 6, 11, 12]


@every_mode
def test_success_is_read_from_the_last_step(run, episodes, mode):
    infos = [{"is_success": True}, {"is_success": False}, {}]
    envs = SyncVectorEnv([partial(Corridor, 2, info) for info in infos], autoreset_mode=mode)
    play_together(RecordVectorEpisodes(envs, run), 2, mode)
    evaluate(stay, Corridor(2, {"success": np.True_}), 1, run)
    np.testing.assert_array_equal(episodes("train")["success"], [1, 0, np.nan])
    assert list(episodes("eval")["success"]) == [1]


@every_mode
def test_success_is_read_from_a_list_of_infos(run, episodes, mode):
    envs = gym.wrappers.vector.DictInfoToList(corridors(2, 1, mode=mode, final_info={"success": True}))
    play_together(RecordVectorEpisodes(envs, run), 2, mode)
    assert set(episodes()["success"]) == {1}


@pytest.mark.parametrize("other", ["yes", None, {"grasp": True}, np.ones(2)], ids=repr)
def test_a_success_that_is_not_a_number_costs_no_episode(run, episodes, other):
    play(RecordEpisodes(Corridor(2, {"success": other}), run), 2)
    play_together(RecordVectorEpisodes(corridors(2, 2, final_info={"success": other}), run), 2)
    assert list(episodes()["return"]) == [2, 2, 2]
    assert "success" not in episodes()


def test_evaluation_episodes_are_put_at_the_trainings_step(run, episodes):
    training, testing = RecordEpisodes(Corridor(3), run), RecordEpisodes(Corridor(5), run, "eval")
    play(training, 7)
    play(testing, 10)
    play(training, 3)
    run.log({"loss": 1.0}, 50)
    play(testing, 5)
    assert list(episodes("train")["step"]) == [3, 6, 10]
    assert list(episodes("eval")["step"]) == [7, 7, 50]


def test_another_split_can_be_training(run, episodes):
    play(RecordEpisodes(Corridor(3), run, "explore", training=True), 6)
    assert list(episodes("explore")["step"]) == [3, 6]


@pytest.mark.parametrize(
    ("order", "steps"),
    [("wrap", [3, 6, 9, 12]), ("restore wrap", [3, 7]), ("wrap restore", [3, 7]), ("wrap rewind", [3, 6, 9])],
)
@pytest.mark.parametrize("vector", [False, True])
def test_the_count_carries_on_after_a_resume(tmp_path, order, steps, vector):
    with rollbook.start(tmp_path, name="job") as run:
        run.log_episodes(3, 3, 3)
        run.checkpoint(4)
        run.log_episodes([3, 3], 3, [6, 9])
    with rollbook.start(tmp_path, name="job", resume=True) as run:
        for action in order.split():
            if action == "wrap":
                env = RecordVectorEpisodes(corridors(3), run) if vector else RecordEpisodes(Corridor(3), run)
            else:
                run.restore() if action == "restore" else run.rewind(6)
        (play_together if vector else play)(env, 3)
    assert list(rollbook.load(tmp_path).episodes()["step"]) == steps


@pytest.mark.parametrize("steps_lost", [1, 7])
def test_a_restore_in_the_middle_of_training_takes_the_count_back(run, episodes, steps_lost):
    env = RecordEpisodes(Corridor(3), run)
    play(env, 3)
    run.checkpoint(env.env_step)
    play(env, steps_lost)
    run.restore()
    play(env, 3)
    assert list(episodes()["step"]) == [3, 6]


Q_LEARNING = """
    import os, signal, sys
    import gymnasium as gym, numpy as np, rollbook
    from rollbook.integrations.gymnasium import RecordEpisodes, evaluate

    run = rollbook.start(sys.argv[1], algo="q", env="FrozenLake-v1", seed=0, resume=True)
    env = RecordEpisodes(gym.make("FrozenLake-v1"), run)
    saved = run.restore()
    q = np.load(run.path / f"q{saved.step}.npy") if saved else np.zeros((16, 4))
    while env.env_step < 4000:
        # Seeded by the step, so that a resumed training repeats what an unbroken one does.
        random, done, due = np.random.default_rng(env.env_step), False, env.env_step // 1000
        state, _ = env.reset(seed=env.env_step)
        while not done:
            action = random.integers(4) if random.random() < 0.5 else q[state].argmax()
            after, reward, terminated, truncated, _ = env.step(int(action))
            error = reward + 0.99 * q[after].max() * (not terminated) - q[state, action]
            q[state, action] += 0.1 * error
            run.log({"error": error}, env.env_step)
            state, done = after, terminated or truncated
            if env.env_step == int(sys.argv[2]):
                os.kill(os.getpid(), signal.SIGKILL)
        if env.env_step // 1000 > due:
            evaluate(lambda state: int(q[state].argmax()), gym.make("FrozenLake-v1"), 3, run, seed=0)
            np.save(run.path / f"q{env.env_step}.npy", q)
            run.checkpoint(env.env_step)
"""


def test_a_killed_and_resumed_training_gives_the_curve_of_an_unbroken_one(tmp_path):
    python(Q_LEARNING, tmp_path / "whole", 0)
    for kill_at in (600, 2500):  # Before the first checkpoint, and between two.
        python(Q_LEARNING, tmp_path / "broken", kill_at, status=-signal.SIGKILL)
    python(Q_LEARNING, tmp_path / "broken", 0)
    whole, broken = rollbook.load(tmp_path / "whole"), rollbook.load(tmp_path / "broken")

    train = broken.episodes("train")
    assert list(train["step"]) == list(train["length"].cumsum())
    columns = ["split", "step", "return", "length"]
    assert broken.episodes()[columns].values.tolist() == whole.episodes()[columns].values.tolist()
    assert list(broken.scalars("error")["step"]) == list(range(1, train["step"].max() + 1))
    assert broken.scalars("error", superseded=True)["superseded"].sum() > 1000
    assert (broken.curves("train/return")["step"].diff().dropna() > 0).all()


@every_mode
@both_kinds
def test_each_env_gives_its_share_of_an_evaluation(run, episodes, kind, mode):
    envs = corridors(1, 10, kind=kind, mode=mode)
    for step in (100, 200):
        returns = evaluate(stay, envs, 4, run=run, step=step)
        assert sorted(returns) == [1, 1, 10, 10]
        assert returns.mean() == 5.5
    envs.close()
    found = episodes("eval")
    assert list(found["step"]) == [100] * 4 + [200] * 4
    assert list(found["length"]) == list(found["return"]) == [1, 1, 10, 10] * 2


@pytest.mark.parametrize(("count", "expected"), [(1, [5]), (2, [2, 5]), (4, [1, 2, 5, 5])])
def test_episodes_that_do_not_divide_among_the_envs(count, expected):
    assert sorted(evaluate(stay, corridors(5, 2, 1), count)) == expected


def test_a_seed_repeats_an_evaluation_whose_episodes_differ():
    for envs in (gym.make("CartPole-v1"), gym.make_vec("CartPole-v1", 2, "sync")):
        first, second = (list(evaluate(stay, envs, 12, seed=3)) for _ in range(2))
        assert first == second
        assert len(set(first)) > 1


def test_evaluating_a_wrapped_env_records_each_episode_once(run, episodes):
    training = RecordVectorEpisodes(corridors(1, 10), run)
    play_together(training, 1)
    evaluate(stay, training, 2, run)
    evaluate(stay, RecordVectorEpisodes(corridors(1, 10), run, "test"), 2)
    play_together(training, 1)
    assert episodes().groupby("split", observed=True)["step"].agg(list).to_dict() == {
        "train": [2, 4],
        "eval": [2, 2],
        "test": [2, 2],
    }


@pytest.mark.parametrize("split", ["train", "eval"])
def test_evaluating_envs_that_are_wrapped_one_by_one_records_each_episode_once(run, episodes, split):
    envs = SyncVectorEnv([lambda n=n: RecordEpisodes(Corridor(n), run, split) for n in (1, 10)])
    evaluate(stay, envs, 2, run)
    assert episodes()[["split", "step", "return"]].values.tolist() == [["eval", 0, 1], ["eval", 0, 10]]


def test_a_named_split_wins_over_the_wrappers(run, episodes):
    evaluate(stay, RecordEpisodes(Corridor(), run, "eval"), 1, split="final")
    assert list(episodes()["split"]) == ["final"]


def test_mistakes_are_named(run, tmp_path):
    with pytest.raises(ValueError, match=r"reward has shape \(2,\)"):
        play(RecordEpisodes(gym.wrappers.TransformReward(Corridor(), lambda _: np.ones(2)), run), 1)
    with pytest.raises(TypeError, match="use RecordVectorEpisodes"):
        RecordEpisodes(corridors(3), run)
    with pytest.raises(TypeError, match="use RecordEpisodes"):
        RecordVectorEpisodes(Corridor(), run)
    with pytest.raises(TypeError, match=r"rollbook\.start"):
        RecordEpisodes(Corridor(), "runs")
    with rollbook.start(tmp_path, seeds=[0, 1]) as many, pytest.raises(ValueError, match="one seed"):
        RecordVectorEpisodes(corridors(3, 3), many)
    with pytest.raises(ValueError, match="at least 1"):
        evaluate(stay, Corridor(), 0)
    with pytest.raises(ValueError, match="rgb_array"):
        evaluate(stay, Corridor(), 1, run, video=True)


@pytest.mark.parametrize(
    ("mode", "video", "shades"),
    [
        (None, True, [0, 40, 80, 120]),
        (AutoresetMode.NEXT_STEP, True, [0, 40, 80, 120]),
        (AutoresetMode.DISABLED, 2, [0, 40]),
        (AutoresetMode.SAME_STEP, True, [0, 40, 80]),
    ],
)
def test_a_video_shows_the_first_episode(run, mode, video, shades):
    drawn = {"render_mode": "rgb_array"}
    evaluate(
        stay, corridors(3, 1, mode=mode, **drawn) if mode else Corridor(3, **drawn), 4, run, 70, video=video
    )
    (note,) = attached(run)
    assert (note["name"], note["kind"], note["step"]) == ("eval/video", "video", 70)
    frames = imageio_ffmpeg.read_frames(str(next(run.path.rglob("*.mp4"))))
    assert next(frames)["fps"] == 10
    assert [np.frombuffer(frame, np.uint8).mean() for frame in frames] == pytest.approx(shades, abs=4)
