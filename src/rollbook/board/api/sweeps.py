"""The Sweep tab: what `rollbook sweep` and the report's figures say of one algorithm's settings."""

from __future__ import annotations

import numpy as np

from rollbook.analysis.results import Analysis
from rollbook.analysis.rounding import Interval, shared_decimals
from rollbook.analysis.sweeps.sweep import Sweep
from rollbook.board import payloads
from rollbook.board.api.catalog import Catalog
from rollbook.board.api.compare import scoring, worded
from rollbook.board.api.params import Params
from rollbook.board.api.selection import selection_of

MOST_RANKED = 500
MOST_KEYS = 12


def sweep(catalog: Catalog, params: Params) -> payloads.Sweep:
    selection = selection_of(catalog, params)
    analysis = Analysis(selection.dataset)
    found = {one.name: one for one in analysis.sweeps.all(params.flag("per_env"))}
    analysis.note([*analysis.sweeps.run_findings, *(one for own in found.values() for one in own.findings)])
    shown = found.get(params.optional("sweep") or "") or next(iter(found.values()))
    ranked = shown.table.dropna(subset="rank").head(MOST_RANKED).to_dict("records")
    decimals = shared_decimals(Interval(row["value"], row["low"], row["high"]) for row in ranked)
    keys = shown.keys_by_effect[:MOST_KEYS] if len(ranked) > 1 else []
    across, down = (
        params.optional(name) if params.optional(name) in keys else None for name in ("across", "down")
    )
    budget = shown.expected_best
    return {
        **selection.look(shown.algo, in_dataset=True),
        **scoring(analysis),
        "names": list(found),
        "name": shown.name,
        "heading": shown.heading,
        "verdict": shown.verdict,
        "score": analysis.sweeps.score_label,
        "lower_is_better": shown.criterion.sign < 0,
        "settings": [worded(row, decimals=decimals) for row in ranked],
        "unranked": len(shown.unranked),
        "keys": [_key(shown, key) for key in keys],
        "grid": _grid(shown, across, None if down == across else down) if len(keys) > 1 else None,
        "tried": budget["tried"].to_numpy(),
        "best_seen": budget["naive"].to_numpy(),
        "best_true": budget["value"].to_numpy(),
        "findings": analysis.noted,
    }


def _key(shown: Sweep, key: str) -> payloads.SweptKey:
    effects, lines = (frame[frame["key"] == key] for frame in (shown.sensitivity, shown.coordinates))
    return {
        "key": key,
        "name": shown.key_names[key],
        "levels": list(effects["level"]),
        "positions": None if effects["position"].isna().any() else list(effects["position"]),
        "log": bool(effects["log"].any()),
        "effects": [worded(row) for row in effects[["value", "low", "high"]].to_dict("records")],
        "places": {row.config: (row.height, row.level) for row in lines.itertuples()},
    }


def _grid(shown: Sweep, across: str | None, down: str | None) -> payloads.SweepGrid:
    means = shown.heat_map(across, down)
    values = means.to_numpy(float)
    decimals = shared_decimals(map(Interval, values.ravel()))
    return {
        "across": means.columns.name,
        "down": means.index.name,
        "columns": list(means.columns),
        "rows": list(means.index),
        "values": list(values),
        "texts": [
            ["" if np.isnan(one) else str(Interval(one, decimals=decimals)) for one in row] for row in values
        ],
    }
