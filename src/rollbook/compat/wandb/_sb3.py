"""`wandb.integration.sb3.WandbCallback`. The metrics themselves come by `sync_tensorboard`."""

import os
from types import ModuleType
from typing import Any


def callback_class(wandb: ModuleType) -> type:
    from stable_baselines3.common.callbacks import BaseCallback

    class WandbCallback(BaseCallback):
        """Adds the model's settings to the config, and saves the model as `model.zip`."""

        def __init__(
            self,
            verbose: int = 0,
            model_save_path: str | None = None,
            model_save_freq: int = 0,
            gradient_save_freq: int = 0,
            log: str | None = "all",
        ) -> None:
            super().__init__(verbose)
            self._folder, self._every = model_save_path, model_save_freq
            if gradient_save_freq:
                wandb.watch()

        def _init_callback(self) -> None:
            settings: dict[str, Any] = {"algo": type(self.model).__name__}
            settings |= {
                name: value
                for name, value in vars(self.model).items()
                if isinstance(value, int | float | str) and not name.startswith("_")
            }
            wandb.config.setdefaults(settings)

        def _on_step(self) -> bool:
            if self._every and self.n_calls % self._every == 0:
                self._on_training_end()
            return True

        def _on_training_end(self) -> None:
            if self._folder is not None:
                self.model.save(os.path.join(self._folder, "model.zip"))

    return WandbCallback
