"""A callback for Hugging Face's `Trainer`, and for TRL's trainers, whose completions it keeps as a table."""

# ruff: noqa: E402
from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from rollbook.core.conventions import RUN_POINTER
from rollbook.core.extras import require
from rollbook.integrations._common import single_seed, sort_values
from rollbook.integrations._trl_completions import Completions
from rollbook.record import Run, events, hooks, start
from rollbook.record.config import plain_config
from rollbook.store.io.local import LocalFolder
from rollbook.store.reader import StoredRun

require("transformers", "transformers")

from transformers import Trainer, TrainerCallback

__all__ = ["RollbookCallback"]

CLOCK = "gradient_step"
# These differ between the attempts of one training.
_PER_ATTEMPT = ("resume_from_checkpoint", "logging_dir", "local_rank")
_TOTALS = ("train_", "total_flos")


class RollbookCallback(TrainerCallback):
    """Records what a trainer logs, at its `global_step` on the clock `gradient_step`.

    Only the main process records. The names are `train/loss`, `eval/loss` and so on, with the closing figures
    under `totals/`. The completions of GRPO and RLOO are the tables `completions` and `eval/completions`.
    When training begins, whatever an earlier attempt recorded after the step it begins at is superseded.

    Args:
        run: The folder in which the main process starts a run, or continues that of this training. Or a run
            that you started and will close; `None` in the other processes.
        completions: Whether to keep the last batch of completions each time the trainer logs.
        **options: For `rollbook.start`, such as `algo`, `env`, `config` and `sinks`. By default the algo is
            named after the trainer, as in "grpo", and the seed is the trainer's.

    Raises:
        TypeError: Options for `start` come with a run that has started already.
    """

    def __init__(
        self, run: Run | str | os.PathLike[str] | None = "runs", *, completions: bool = True, **options: Any
    ) -> None:
        self._root = run if isinstance(run, str | os.PathLike) else None
        self.run = None if run is None or self._root is not None else single_seed(run, type(self).__name__)  # type: ignore[arg-type]
        if options and self.run is not None:
            raise TypeError(f"{', '.join(options)} belong to rollbook.start when you pass a run")
        self._options = options
        self._completions = Completions() if completions else None
        self._epoch_logged_at: int | None = None
        self._has_logged = False

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any = None, **kwargs: Any) -> None:
        if self._root is not None and (self.run is None or self.run.closed) and state.is_world_process_zero:
            self.run, self._has_logged = self._start(args, state), False
        if self.run is None or not state.is_world_process_zero:
            return
        # By this a resume with other arguments finds the run, and the checkpoints are not read as another.
        output = Path(args.output_dir).resolve()
        output.mkdir(parents=True, exist_ok=True)
        (output / RUN_POINTER).write_text(os.path.relpath(self.run.path.resolve(), output), "utf-8")
        settings = _settings(args)
        if hasattr(config := getattr(model, "config", None), "to_dict"):
            settings["model"] = config.to_dict()  # type: ignore[union-attr]
        if adapters := getattr(model, "peft_config", None):
            settings["peft"] = adapters
        self.run.update_config(settings)
        if self.run.previous_status is not None or state.global_step:
            self._go_back(self.run, state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._completions is not None and state.is_world_process_zero:
            self._completions.note_training(_calling_trainer())

    def on_log(
        self, args: Any, state: Any, control: Any, logs: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        numbers, others = sort_values({_name(key): value for key, value in (logs or {}).items()})
        step = state.global_step
        if self._epoch_logged_at == step:  # An evaluation repeats these.
            for name in ("train/epoch", "train/num_input_tokens_seen"):
                numbers.pop(name, None)
        self._epoch_logged_at = step
        with self._recording(args, state) as run:
            if run is None:
                return
            run.log(numbers, step, clock=CLOCK)
            for name, value in others.items():
                run.attach(name, str(value), step, clock=CLOCK, kind="text")
            evaluated = any(name.startswith(("eval/", "test/")) for name in numbers)
            if self._completions is not None and (
                table := self._completions.take_evaluation(_calling_trainer())
                if evaluated
                else self._completions.take_training()
            ):
                run.attach("eval/" * evaluated + "completions", table, step, clock=CLOCK)
            self._has_logged = True

    def on_predict(self, args: Any, state: Any, control: Any, metrics: Any = None, **kwargs: Any) -> None:
        self.on_log(args, state, control, metrics)

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.run is not None and state.is_world_process_zero:
            _checkpoint(self.run, state.global_step)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.run is not None and self._root is not None:
            self.run.close()

    def _start(self, args: Any, state: Any) -> Run:
        assert self._root is not None
        algo = type(_calling_trainer()).__name__.removesuffix("Trainer").lower() or None
        options = {"algo": algo, "seed": args.seed, "resume": True, **self._options}
        options["config"] = _settings(args) | plain_config(self._options.get("config"))
        pointer = Path(args.output_dir, RUN_POINTER)
        if state.global_step and pointer.is_file() and (folder := Path(pointer.read_text("utf-8")).name):
            options.setdefault("name", unquote(folder))
        return start(self._root, **options)

    @contextmanager
    def _recording(self, args: Any, state: Any) -> Iterator[Run | None]:
        """`evaluate` may be called before the training has started a run, or after it has closed it."""
        if not state.is_world_process_zero:
            yield None
        elif self._root is not None and self.run is not None and self.run.closed:
            with start(self._root, name=unquote(self.run.id), resume=True) as again:
                yield again
        else:
            if self._root is not None and self.run is None:
                self.run = self._start(args, state)
            yield self.run

    def _go_back(self, run: Run, step: int) -> None:
        stored = StoredRun(LocalFolder(run.path))
        marks = stored.details().checkpoints
        if marks[-1]["counters"].get(CLOCK) == step if marks else not (step or self._has_logged):
            run.restore()
            return
        # It is an older checkpoint, or the kill came between saving one and marking it.
        names = {count.metric for count in stored.metrics()} | {one.name for one in stored.attachments()}
        first = step + 1 if step or self._has_logged else 0
        hooks.supersede(run, {name: {CLOCK: first} for name in names})
        run.announce(events.Rewound(run.env_step))
        _checkpoint(run, step)


def _checkpoint(run: Run, step: int) -> None:
    run.checkpoint(max(run.env_step, step), **{CLOCK: step})


def _settings(args: Any) -> dict[str, Any]:
    return {key: value for key, value in args.to_dict().items() if key not in _PER_ATTEMPT}


def _name(key: str) -> str:
    if key.startswith(("eval_", "test_")):
        return key.replace("_", "/", 1)
    return f"totals/{key}" if key.startswith(_TOTALS) else f"train/{key}"


def _calling_trainer() -> Any:
    """Callbacks are handed the model and the state, but not the trainer that calls them."""
    frame = sys._getframe(1)
    while frame.f_back is not None and not isinstance(frame.f_locals.get("self"), Trainer):
        frame = frame.f_back
    return frame.f_locals.get("self")
