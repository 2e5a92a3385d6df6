"""How each seed's score divides among the prompts, where its metric comes from rollouts."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rollbook.analysis.scores import Scores
from rollbook.core.pass_chances import pass_chances
from rollbook.core.rollouts import HASHED, id_code
from rollbook.query.prompt_maps import visits_of
from rollbook.query.reduce.score_kinds import ScoreRule
from rollbook.query.rollout_metrics import DERIVED
from rollbook.query.run_view import RunView
from rollbook.stats.frames import PROMPT

_SEED = ["algo", "env", "run", "seed"]


def prompt_offsets(scores: Scores, compared: pd.DataFrame) -> pd.DataFrame | None:
    """How far each prompt lies above its seed's mean, or None unless all compared seeds have prompts."""
    if scores.of_runs is None or scores.rule.is_time or compared.empty or compared["run"].isna().any():
        return None
    frame, pieces = scores.of_runs.frame, []
    seeds = frame[_SEED].assign(place=range(len(frame))).merge(compared[~compared["diverged"]], on=_SEED)
    for seed in seeds.itertuples():
        parts = [
            _by_prompt(view, index, scores.dataset.name, frame.attrs["clock"], scores.rule, seed.last_step)
            for view, index in scores.of_runs.origins[seed.place]
        ]
        if any(part is None or len(part) < 2 for part in parts):
            return None
        means = pd.concat(parts).groupby(level=0).mean()
        pieces.append(
            pd.DataFrame({"place": seed.place, PROMPT: means.index, "offset": means - means.mean()})
        )
    return pd.concat(pieces).join(frame[_SEED], on="place").drop(columns="place") if pieces else None


def with_prompts(seeds: pd.DataFrame, offsets: pd.DataFrame) -> pd.DataFrame:
    """A row for each seed and prompt. A seed that counts with its env's worst has that on every prompt."""
    is_lost = seeds["diverged"]
    lost = seeds[is_lost].merge(offsets[["env", PROMPT]].drop_duplicates()).assign(offset=0.0)
    cells = pd.concat([seeds[~is_lost].merge(offsets, on=_SEED), lost], ignore_index=True)
    cells["score"] += cells.pop("offset")
    cells.attrs = seeds.attrs
    return cells


def _by_prompt(
    view: RunView, index: int, metric: str, clock: str, rule: ScoreRule, end: int
) -> pd.Series | None:
    """Each prompt's mean at the steps on which the score rests."""
    for part in view.rollouts() if view.source.rollout_splits() else []:
        if (part.seed_index, part.clock) != (index, clock):
            continue
        column = next((name for name in part.columns if view.rename(f"{part.split}/{name}") == metric), None)
        derived = DERIVED.fullmatch(metric)
        k = int(derived["k"] or 0) if derived and derived["split"] == part.split else 0
        outcomes = part.columns[column] if column else part.successes() if k else None
        if outcomes is None:
            continue
        code, step, value, count = visits_of(part, outcomes)
        is_kept = (step <= end) & (count >= k)
        if not is_kept.any():
            return None
        code, step, value, count = (own[is_kept] for own in (code, step, value, count))
        means = pd.Series(pass_chances(count, np.round(value * count), k) if k else value, code)
        if (share := {"final": rule.share, "last": 0, "auc": 1}.get(rule.hows[0])) is not None:
            is_scored = step >= step[-1] - int((step[-1] - step[0]) * share + 1e-9)
        else:
            is_scored = step == (rule.sign * means.groupby(step).mean()).idxmax()
        means = means[is_scored].groupby(level=0).mean()
        # One run may have logged as 7 the prompt that another logged as "7".
        return means.rename(lambda code: id_code(str(int(code))) if code < HASHED else code)
    return None
