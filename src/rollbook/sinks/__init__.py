"""Views of a run while it is recorded. Pass them to `rollbook.start(sinks=[...])`."""

from rollbook.sinks.console import Console
from rollbook.sinks.csv import CSV
from rollbook.sinks.tensorboard import TensorBoard
from rollbook.sinks.throttle import Throttle
from rollbook.sinks.wandb import Wandb

__all__ = ["CSV", "Console", "TensorBoard", "Throttle", "Wandb"]
