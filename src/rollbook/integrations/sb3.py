"""Stable-Baselines3: a callback that records a training, and a `learn` that goes on after a kill."""

# ruff: noqa: E402
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, ref

from rollbook.compat import _pictures
from rollbook.core.extras import require
from rollbook.core.model import RollbookWarning
from rollbook.integrations import _step_count
from rollbook.integrations._common import single_seed, sort_values, stack
from rollbook.record import Run
from rollbook.record.values import as_array, as_step

require("stable_baselines3", "sb3", (2, 6))

from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback, EvalCallback
from stable_baselines3.common.logger import Figure, HParam, Image, KVWriter, Video

from rollbook.integrations import _sb3_models
from rollbook.integrations._sb3_episodes import Tally

__all__ = ["RollbookCallback", "learn", "restore"]

Model = TypeVar("Model")

# Episodes can span calls of `learn`. For each env: its tally, and the observation that it was left at.
_interrupted: WeakKeyDictionary[Any, tuple[Tally, Any]] = WeakKeyDictionary()
# For each model: the run that it was last restored from or trained in, and its step count at that time.
_in_step: WeakKeyDictionary[Any, tuple[ref[Run], int]] = WeakKeyDictionary()


class RollbookCallback(BaseCallback):
    """Records training episodes, all logger values, hyperparameters, and any `EvalCallback`'s episodes.

    - **Training episodes** come from every env. A `Monitor`'s figures are used where there is one, and an
      episode that a wrapper outside it terminates is taken for a lost life and not recorded; one that such a
      wrapper truncates is. With no `Monitor`, the rewards from before `VecNormalize` are summed, so pass the
      callback from the first `learn` on, or the episodes under way lack their earlier steps. An episode that
      both terminates and meets its time limit counts as terminated. An env with a `RecordEpisodes` for the
      same run and split is left to it. For sb3-contrib's ARS they are its candidates' episodes, at the end of
      each iteration.
    - **Evaluation episodes** are those of any `EvalCallback` passed to the same `learn`, all in the split
      `eval`. For another split, call `evaluate` from a callback.
    - **Logger values** keep SB3's names. Each update's are at the step where it ran, including the last
      one's. A key recorded several times in a rollout keeps the last value, as in SB3. Texts, arrays, images,
      figures and videos become attachments.
    - **Hyperparameters** are the model's constructor arguments. A schedule is its `start`, `middle` and
      `end`.

    A model loaded from your own file and trained with `reset_num_timesteps=False` rewinds the run to the
    model's step. A `learn` that counts from 0 again continues from the run's step.

    Args:
        run: A run with one seed.
        checkpoint_every: Saves after the first update past each multiple of this many env steps, and at the
            end. The run's `checkpoints/<step>/` gets the model, `VecNormalize`'s statistics and the replay
            buffer.
        save_replay_buffer: Whether to keep the newest replay buffer. Older ones are never kept.

    Raises:
        ValueError: The run has a seed axis.
    """

    def __init__(
        self, run: Run, *, checkpoint_every: int | None = None, save_replay_buffer: bool = True
    ) -> None:
        super().__init__()
        self.run = single_seed(run, "RollbookCallback")
        if checkpoint_every is not None and as_step(checkpoint_every, "checkpoint_every") < 1:
            raise ValueError("checkpoint_every must be at least 1, or None for no checkpoints")
        self._checkpoint_every = checkpoint_every and int(checkpoint_every)
        self._save_replay_buffer = save_replay_buffer
        self._left_out: set[str] = set()

    def _current_step(self) -> int:
        return self.model._rollbook_first_step + self.model.num_timesteps

    _step = property(_current_step)

    def _on_training_start(self) -> None:
        self._join_the_curve()
        _step_count.follow(self.run, self._current_step)
        self._saved_at = self._step
        # A later call's total counts on from a step that may differ among seeds, whose configs must agree.
        plan = {"total_timesteps": self.model._total_timesteps} if self._step == 0 else {}
        self.run.update_config(_sb3_models.hyperparameters(self.model) | plan)
        self._env = self.training_env
        # sb3-contrib's ARS plays whole episodes out of a callback's sight, and lists them afterwards.
        self._plays_candidates = hasattr(self.model, "evaluate_candidates")
        tally, observation = _interrupted.pop(self._env, (None, None))
        goes_on = tally and observation is self.model._last_obs
        self._tally: Any = tally if goes_on else Tally(self._env, self.run, "train")
        self._leave_logger()  # A training that an exception ended may have left a writer there.
        self.logger.output_formats.append(_Writer(self._take_values))
        self._evaluators = [
            one for one in _within(self.locals.get("callback")) if isinstance(one, EvalCallback)
        ]
        for evaluator in self._evaluators:
            self._listen_to(evaluator)

    def _join_the_curve(self) -> None:
        """`learn` counts from 0 unless told not to, and a loaded model may be behind the run."""
        model, reached = self.model, self.run.env_step
        if model.num_timesteps == 0:
            if reached and not hasattr(model, "_rollbook_first_step"):
                warnings.warn(
                    f"run {self.run.id} has reached step {reached:,} and this model is new, so its steps are "
                    "counted on from there; call rollbook.integrations.sb3.restore(run, model) to resume",
                    RollbookWarning,
                    stacklevel=2,
                )
            # On the model, so that it is saved with it.
            model._rollbook_first_step = _step_count.training_step(self.run)
        model._rollbook_first_step = getattr(model, "_rollbook_first_step", 0)
        if self._step < reached:
            self.run.rewind(self._step)

    def _listen_to(self, evaluator: Any) -> None:
        # Its count restarts with the process, which would move a resumed run's evaluations off the grid.
        evaluator.n_calls = evaluator.n_calls or self.model.num_timesteps // self.model.n_envs
        tally = Tally(evaluator.eval_env, self.run, "eval")

        def on_evaluation_step(variables: dict[str, Any], module: dict[str, Any]) -> None:
            type(evaluator)._log_success_callback(evaluator, variables, module)
            index = variables["i"]
            tally.add(variables["rewards"], index)
            if variables["done"] and (ended := tally.end(index, variables["info"])):
                self.run.log_episodes(step=self._step, split="eval", **ended)

        # The only place where an EvalCallback shows single episodes, unless it is saving them to a file.
        evaluator._log_success_callback = on_evaluation_step

    def update_locals(self, locals_: dict[str, Any]) -> None:
        self.locals = locals_  # Copying them at each step, as the base class does, was half of the cost.

    def _on_step(self) -> bool:
        if self._plays_candidates:
            return True
        variables, tally = self.locals, self._tally
        tally.add(variables["rewards"])
        done = variables["dones"].nonzero()[0]
        if len(done):
            ended = [one for index in done if (one := tally.end(index, variables["infos"][index]))]
            if ended:
                self.run.log_episodes(step=self._step, **(stack(ended) if len(ended) > 1 else ended[0]))
        return True

    def _on_rollout_end(self) -> None:
        if self._plays_candidates and not self._tally.left_to_wrapper:
            played = self.model.ep_info_buffer
            self.run.log_episodes([one["r"] for one in played], [one["l"] for one in played], self._step)

    def _on_rollout_start(self) -> None:
        # An update has just ended. SB3 would dump its values a rollout later, and the last one's never.
        self._take_values(dumping=False)
        every = self._checkpoint_every
        if every and self._step // every > self._saved_at // every:
            self._save()

    def _on_training_end(self) -> None:
        self._take_values(dumping=True)
        self._leave_logger()
        for evaluator in self._evaluators:
            vars(evaluator).pop("_log_success_callback", None)
        _interrupted[self._env] = self._tally, self.model._last_obs
        _in_step[self.model] = ref(self.run), self.model.num_timesteps
        _step_count.follow(self.run, None)
        if self._checkpoint_every and self._step > self._saved_at:
            self._save()

    def _save(self) -> None:
        _sb3_models.save(self.run, self.model, self._step, self._save_replay_buffer)
        self._saved_at = self._step

    def _leave_logger(self) -> None:
        formats = self.logger.output_formats
        formats[:] = [writer for writer in formats if not isinstance(writer, _Writer)]

    def _take_values(self, dumping: bool) -> None:
        logger, fresh = self.logger, {}
        for key, excluded in logger.name_to_excluded.items():
            # A mean from `record_mean` is not final until the dump.
            if type(excluded) is not _Taken and (dumping or key not in logger.name_to_count):
                fresh[str(key)] = logger.name_to_value[key]
                logger.name_to_excluded[key] = _Taken(excluded)
        if fresh:
            numbers, others = sort_values(fresh)
            self.run.log(numbers, self._step)
            for name, value in others.items():
                try:
                    _attach(self.run, name, value, self._step)
                except (TypeError, ValueError, ImportError) as error:
                    if name not in self._left_out:
                        self._left_out.add(name)
                        warnings.warn(f"leaving out {name!r}: {error}", RollbookWarning, stacklevel=2)


def _attach(run: Run, name: str, value: Any, step: int) -> None:
    """A logger value that is not a number, taken to mean what it does to SB3's TensorBoard writer."""
    if isinstance(value, HParam):
        run.update_config(value.hparam_dict)
    elif isinstance(value, Video):
        run.attach(name, _pictures.frames(as_array(value.frames, name), "NTCHW"), step, fps=value.fps)
    elif isinstance(value, Image):
        run.attach(name, _pictures.picture(as_array(value.image, name), value.dataformats), step)
    elif isinstance(value, Figure):
        run.attach(name, _pictures.drawn(value.figure, value.close), step)
    else:
        run.attach(name, value, step, kind="text" if isinstance(value, str) else "histogram")


class _Taken(tuple):  # type: ignore[type-arg]
    """Marks a value as recorded while SB3's own writers still wait for it. The next `record` replaces it."""


class _Writer(KVWriter):
    def __init__(self, take_values: Callable[[bool], None]) -> None:
        self._take_values = take_values

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0) -> None:
        self._take_values(True)

    def close(self) -> None:
        """The run is its owner's to close."""


def _within(callback: Any) -> Iterator[Any]:
    if isinstance(callback, BaseCallback):
        yield callback
        for child in [*getattr(callback, "callbacks", ()), getattr(callback, "callback", None)]:
            yield from _within(child)


def restore(run: Run, model: Model) -> Model:
    """Goes back to the run's last checkpoint and loads it into the model. With none, the training starts
    over.

    Args:
        run: A run that you trust, since its checkpoints are pickles.
        model: A new model, made as the saved one was.

    Returns:
        That model.

    Raises:
        ValueError: The checkpoint was not saved by `RollbookCallback`, or the run has a seed axis.
    """
    saved = single_seed(run, "restore").restore()
    if saved is not None:
        if "model" not in saved.counters:
            raise ValueError(
                f"the checkpoint of {run.id} at step {saved.step:,} was not saved by RollbookCallback; load "
                "your own file, and call learn(..., reset_num_timesteps=False)"
            )
        _sb3_models.load_into(model, run.path / saved.counters["model"])
    _in_step[model] = ref(run), model.num_timesteps  # type: ignore[attr-defined]
    return model


def learn(
    run: Run,
    model: Model,
    total_timesteps: int,
    *,
    checkpoint_every: int,
    save_replay_buffer: bool = True,
    callback: Any = None,
    **options: Any,
) -> Model:
    """Trains with a `RollbookCallback`, from the run's last checkpoint if there is one.

    It restores only when the model is not where the run left it, so what you log between two calls is not
    superseded. To log before the first call in a resumed run, call `restore` first.

    Args:
        run: A run with one seed.
        model: The model to train.
        total_timesteps: The env steps to have taken in all, those before a resume included.
        checkpoint_every: As for `RollbookCallback`.
        save_replay_buffer: As for `RollbookCallback`.
        callback: Your own callbacks.
        **options: For `model.learn`.

    Returns:
        That model.

    Raises:
        ValueError: The run has a seed axis.
        TypeError: `reset_num_timesteps` is given. It always counts on from the model's step.
    """
    if "reset_num_timesteps" in options:
        raise TypeError("sb3.learn always counts on from the model's step; leave out reset_num_timesteps")
    ours = RollbookCallback(run, checkpoint_every=checkpoint_every, save_replay_buffer=save_replay_buffer)
    if not isinstance(callback, list):
        callback = [callback if isinstance(callback, BaseCallback) else ConvertCallback(callback)]
    agent: Any = model
    # A needless restore would supersede what the script has logged meanwhile, such as an evaluation.
    is_new = run.previous_status is None and run.env_step == 0
    if not is_new and _in_step.get(model) != (ref(run), agent.num_timesteps):
        restore(run, model)
    remaining = total_timesteps - agent.num_timesteps
    if remaining > 0:
        if agent.num_timesteps:
            run.update_config({"total_timesteps": total_timesteps})
        agent.learn(remaining, CallbackList([*callback, ours]), reset_num_timesteps=False, **options)
    return model
