"""verl and OpenRLHF, in event files or any tracker. Their steps count the trainer's updates."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from rollbook.readers.facts import Facts
from rollbook.readers.plugin import Clues, Format

_CLOCK = "gradient_step"
_VERL_NAMES = ("critic/score/", "val-core/", "val/test_score/", "actor/pg_loss")


class Verl(Format):
    name = "verl"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        if any(key.startswith("actor_rollout_ref") for key in clues.config) or _is_verls(clues.names):
            # The score is the reward before the KL penalty. The file logger nests its rows in "data".
            yield Facts(
                eval_returns=("*val-core/*/mean*", "*val/test_score/*"),
                train_returns=("*critic/score/mean", "*critic/rewards/mean"),
                origin="verl",
            )

    def clocks(self, metrics: Collection[str]) -> dict[str, str]:
        return dict.fromkeys(metrics, _CLOCK) if _is_verls(metrics) else {}


class OpenRlhf(Format):
    name = "openrlhf"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        if "micro_rollout_batch_size" in clues.config or _is_openrlhfs(clues.names):
            # Its train/return includes the KL penalty.
            yield Facts(
                eval_returns=("eval/eval_*_pass1",), train_returns=("train/reward",), origin="OpenRLHF"
            )

    def clocks(self, metrics: Collection[str]) -> dict[str, str]:
        return dict.fromkeys(metrics, _CLOCK) if _is_openrlhfs(metrics) else {}


def _is_verls(names: Collection[str]) -> bool:
    return any(name.removeprefix("data/").startswith(_VERL_NAMES) for name in names)


def _is_openrlhfs(names: Collection[str]) -> bool:
    return "train/response_length" in names and ("train/actor_lr" in names or "train/total_length" in names)
