"""`sync_tensorboard`: the scalars that torch's or tensorboardX's writers take go to the run as well."""

import os
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from rollbook.compat.wandb._inert import say_once

# Every `add_*` of their SummaryWriters passes through `FileWriter.add_summary`.
_MODULES = ("torch.utils.tensorboard.writer", "tensorboardX.writer")


class Forwarder:
    """Until `stop`, it calls `log(name, value, step)` before each scalar enters its writer's queue."""

    def __init__(self, log: Callable[[str, float, int], None], root: str | None = None) -> None:
        self._log = log
        self._root = root and os.path.abspath(root)
        self._prefixes: dict[str, str] = {}
        self._originals: dict[Any, Any] = {}
        for name in _MODULES:
            try:
                writer = import_module(name).FileWriter
            except ImportError:
                continue
            self._originals[writer] = writer.add_summary
            writer.add_summary = self._forwarding(writer.add_summary)
        if not self._originals:
            say_once(
                "tensorboard",
                "sync_tensorboard follows torch's and tensorboardX's writers, and found neither",
            )

    def stop(self) -> None:
        while self._originals:
            writer, original = self._originals.popitem()
            writer.add_summary = original

    def _forwarding(self, original: Callable[..., None]) -> Callable[..., None]:
        @wraps(original)
        def add_summary(
            writer: Any, summary: Any, global_step: Any = None, *rest: Any, **options: Any
        ) -> None:
            step = max(int(global_step or 0), 0)
            for value in summary.value:
                if value.HasField("simple_value"):
                    self._log(self._prefix(writer) + value.tag, value.simple_value, step)
                elif value.metadata.plugin_data.plugin_name == "scalars":
                    number = (value.tensor.double_val or value.tensor.float_val)[0]
                    self._log(self._prefix(writer) + value.tag, number, step)
            original(writer, summary, global_step, *rest, **options)

        return add_summary

    def _prefix(self, writer: Any) -> str:
        """The tags of any folder but the first begin with its name, because they may be the same."""
        folder = writer.get_logdir()
        if folder not in self._prefixes:
            path = os.path.abspath(folder)
            self._root = self._root or path
            inside = os.path.relpath(path, os.path.commonpath([path, self._root])).replace(os.sep, "/")
            self._prefixes[folder] = "" if inside == "." else f"{inside}/"
        return self._prefixes[folder]
