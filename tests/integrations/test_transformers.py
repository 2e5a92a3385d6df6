import json
from types import SimpleNamespace

import pytest
import trl
from datasets import Dataset
from transformers import Trainer, TrainingArguments

import rollbook
from rollbook.integrations.transformers import RollbookCallback
from tests.integrations.support import example, kill_example_at_log

TRL_METRICS = {
    "return": "reward",
    "length": "completions/mean_length",
    "truncated": "completions/clipped_ratio",
}


def trainer(folder, callback, **options):
    settings = {"max_steps": 6, "logging_steps": 1, "save_steps": 2, "use_cpu": True, "report_to": "none"}
    args = TrainingArguments(str(folder / "out"), disable_tqdm=True, **settings | options)
    data = [{"input_ids": [2, 3, 3], "labels": [2, 3, 3]}] * 8
    model = example("trl_grpo")["tiny_model"]()[0]
    return Trainer(model, args, train_dataset=data, eval_dataset=data, callbacks=[callback])


def points(runs, metric, **options):
    return runs.scalars(metric, **options)[["step", "value"]].values.tolist()


def test_grpo_killed_and_resumed(tmp_path):
    kill_example_at_log("trl_grpo", 6, "--root", tmp_path, "--steps", 8)
    assert rollbook.load(tmp_path).infos()[0].status == "crashed"
    example("trl_grpo")["train"](tmp_path, 0, 8)

    runs = rollbook.load(tmp_path)
    (info,) = runs.infos()
    assert (info.algo, info.env, info.seeds, info.status) == ("grpo", "repeat-a-digit", (0,), "finished")
    assert (info.config["num_generations"], info.config["model"]["hidden_size"]) == (8, 32)
    own = json.loads((tmp_path / "checkpoints-0/checkpoint-8/trainer_state.json").read_text())["log_history"]
    for metric, key in [("train/reward", "reward"), ("train/loss", "loss"), ("eval/reward", "eval_reward")]:
        assert points(runs, metric) == [[row["step"], row[key]] for row in own if key in row]
    assert [step for step, _ in points(runs, "train/reward", superseded=True)] == [
        1,
        2,
        3,
        4,
        5,
        5,
        6,
        6,
        7,
        8,
    ]
    assert [step for step, _ in points(runs, "train/epoch")] == list(range(1, 9))
    assert set(runs.metrics()["clock"]) == {"gradient_step"}

    for split, rows in [("train", 32), ("eval", 8)]:
        rollouts = runs.rollouts(split)
        by_step = rollouts.groupby("step")
        assert set(by_step.size()) == {rows}
        for column, metric in TRL_METRICS.items():
            theirs = dict(points(runs, f"{split}/{metric}"))
            assert by_step[column].mean().to_dict() == pytest.approx(theirs)
        assert points(runs, f"{split}/no_advantage") == points(runs, f"{split}/frac_reward_zero_std")
        counted = [row.completion.count(row.prompt[-1]) / 3 for row in rollouts.itertuples()]
        assert rollouts["return"].tolist() == pytest.approx(counted)
        assert set(
            rollouts.groupby(["step", "group"])["prompt_id"].agg(["size", "nunique"]).itertuples(False)
        ) == {(8, 1)}


def reinforcer(tmp_path, kind, *callbacks, **arguments):
    def ones(completions, log_extra, **_):
        log_extra("answer", [chat[0]["content"][:1] for chat in completions])
        return [float("1" in chat[0]["content"]) for chat in completions]

    def size(completion_ids, **_):
        return [float(len(ids)) for ids in completion_ids]

    model, tokenizer = example("trl_grpo")["tiny_model"]()
    tokenizer.chat_template = "{% for one in messages %}{{ one.content }}{% endfor %}"
    rows = [{"prompt": [{"role": "user", "content": f"say {n}"}], "prompt_id": f"p{n}"} for n in range(4)]
    usual = {"num_generations": 4, "per_device_train_batch_size": 8, "per_device_eval_batch_size": 8}
    usual |= {"max_completion_length": 3, "max_steps": 4, "logging_steps": 1, "save_steps": 2}
    usual |= {"reward_weights": [1, 0.25], "use_cpu": True, "bf16": False, "report_to": "none", "beta": 0}
    return getattr(trl, f"{kind}Trainer")(
        model,
        [ones, size],
        getattr(trl, f"{kind}Config")(str(tmp_path / "out"), **usual | arguments),
        train_dataset=Dataset.from_list(rows),
        eval_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
        callbacks=list(callbacks),
    )


def test_rloo_with_chats_a_long_evaluation_and_an_older_checkpoint(tmp_path):
    arguments = {"eval_strategy": "steps", "eval_steps": 2, "eval_on_start": True}
    for checkpoint in (None, str(tmp_path / "out/checkpoint-2")):
        reinforcer(tmp_path, "RLOO", RollbookCallback(tmp_path / "runs"), **arguments).train(checkpoint)
    runs = rollbook.load(tmp_path / "runs")
    rows = runs.rollouts()
    counts = {("eval", step): 16 for step in (0, 2, 4)} | {("train", step): 8 for step in (1, 2, 3, 4)}
    assert rows.groupby(["split", "step"]).size().to_dict() == counts
    assert [f"p{chat[0]['content'][-1]}" for chat in rows["prompt"]] == rows["prompt_id"].tolist()
    assert [chat[0]["content"][:1] for chat in rows["completion"]] == rows["extra/answer"].tolist()
    assert rows["return"].tolist() == (rows["rewards/ones"] + rows["length"] / 4).tolist()


def test_trls_own_files_give_what_the_callback_recorded(tmp_path):
    arguments = {"log_completions": True, "eval_strategy": "steps", "eval_steps": 3, "max_steps": 5}
    reinforcer(tmp_path, "GRPO", RollbookCallback(tmp_path / "runs"), **arguments).train()
    assert len(rollbook.load(tmp_path)) == 1
    with pytest.warns(rollbook.RollbookWarning, match="evaluated steps are left out"):
        read = rollbook.load(tmp_path / "out").rollouts()
    recorded = rollbook.load(tmp_path / "runs").rollouts("train").query("step in (1, 2, 4)")
    columns = ["split", "step", "return", "rewards/size", "prompt", "completion"]
    assert read[columns].values.tolist() == recorded[columns].values.tolist()


def test_an_older_checkpoint_other_arguments_and_evaluations_around_the_training(tmp_path):
    first = trainer(tmp_path, RollbookCallback(tmp_path / "runs", algo="sft"))
    baseline = first.evaluate()["eval_loss"]
    first.train()
    second = trainer(tmp_path, RollbookCallback(tmp_path / "runs", algo="sft"), max_steps=4)
    second.train(resume_from_checkpoint=str(tmp_path / "out/checkpoint-2"))
    loss = second.evaluate()["eval_loss"]
    runs = rollbook.load(tmp_path / "runs")
    assert [info.status for info in runs.infos()] == ["finished"]
    assert [step for step, _ in points(runs, "train/loss")] == [1, 2, 3, 4]
    assert points(runs, "eval/loss") == [[0, baseline], [4, loss]]


def test_a_run_of_your_own_stays_open_and_a_restart_supersedes_it(tmp_path):
    for _ in range(2):
        with rollbook.start(tmp_path / "runs", resume=True) as run:
            trainer(tmp_path, RollbookCallback(run), max_steps=2).train()
            assert not run.closed
    assert [step for step, _ in points(rollbook.load(tmp_path / "runs"), "train/loss")] == [1, 2]


def test_only_the_main_process_records(tmp_path):
    callback, state = (
        RollbookCallback(tmp_path / "runs"),
        SimpleNamespace(is_world_process_zero=False, global_step=1),
    )
    for event in ("train_begin", "step_end", "log", "save", "train_end"):
        getattr(callback, f"on_{event}")(None, state, None, logs={"loss": 1.0})
    assert not list(tmp_path.iterdir())


def test_trainings_with_equal_arguments_are_runs_of_their_own(tmp_path):
    callback = RollbookCallback(tmp_path / "runs", name="sft")
    trainer(tmp_path, callback, max_steps=4).train()
    trainer(tmp_path, callback, max_steps=2).train()
    # The output folder now names the second run, but this checkpoint is the first one's.
    trainer(tmp_path, callback, max_steps=6).train(resume_from_checkpoint=str(tmp_path / "out/checkpoint-4"))
    losses = rollbook.load(tmp_path / "runs").scalars("train/loss")
    assert losses.groupby("run", observed=True)["step"].agg(list).to_dict() == {
        "sft": [1, 2, 3, 4, 5, 6],
        "sft~2": [1, 2],
    }


@pytest.mark.parametrize("evaluates_first", [False, True])
def test_evaluations_around_a_resume_give_each_point_once(tmp_path, evaluates_first):
    for steps in 2, 4:
        options = {"max_steps": steps, "eval_on_start": True, "eval_strategy": "steps", "eval_steps": 2}
        job = trainer(tmp_path, RollbookCallback(tmp_path / "runs"), **options)
        if evaluates_first:
            job.evaluate()
        job.train(resume_from_checkpoint=steps == 4)
    runs = rollbook.load(tmp_path / "runs")
    assert [info.status for info in runs.infos()] == ["finished"]
    assert [step for step, _ in points(runs, "eval/loss")] == [0, 2, 4]
    assert not runs.scalars().duplicated(["metric", "step"]).any()


def test_a_resume_with_other_settings_forks_a_finished_run(tmp_path):
    trainer(tmp_path, RollbookCallback(tmp_path / "runs", name="a"), max_steps=4).train()
    first = points(rollbook.load(tmp_path / "runs"), "train/loss")
    other = trainer(tmp_path, RollbookCallback(tmp_path / "runs", name="b"), max_steps=4, max_grad_norm=0.1)
    other.train(resume_from_checkpoint=str(tmp_path / "out/checkpoint-2"))
    fork = points(rollbook.load(tmp_path / "runs/b"), "train/loss")
    assert points(rollbook.load(tmp_path / "runs/a"), "train/loss") == first
    assert fork[:2] == first[:2] and [step for step, _ in fork] == [1, 2, 3, 4]
