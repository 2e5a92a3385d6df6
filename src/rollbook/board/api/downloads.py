"""A panel's means, or all its points, as a table to download."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.board.api.curves import Panel
from rollbook.query.export.arrow import Stream


def means_table(panel: Panel) -> Stream:
    def parts() -> Iterator[dict[str, Any]]:
        for metric in panel.metrics:
            for one, columns in panel.means(metric):
                yield {"metric": metric.name, "group": panel.selection.label_of(one.samples[0]), **columns}

    numbers = ["x", "value", "low", "high", *["raw"] * bool(panel.weight), "n", "nonfinite"]
    return _table(panel, ["group"], numbers, parts())


def points_table(panel: Panel) -> Stream:
    def parts() -> Iterator[dict[str, Any]]:
        for metric in panel.metrics:
            panel.settle_clock(metric)
            for raw, smooth in panel.lines(metric):
                raw, smooth, sample = raw.within(panel.span), smooth.within(panel.span), raw.sample
                yield {
                    "metric": metric.name,
                    "group": panel.selection.label_of(sample),
                    "run": sample.info.id,
                    "seed": sample.seed,
                    "x": raw.x,
                    "value": raw.value,
                    "smoothed": smooth.value,
                }

    return _table(
        panel, ["group", "run"], ["seed", "x", "value", *["smoothed"] * bool(panel.weight)], parts()
    )


def _table(panel: Panel, texts: list[str], numbers: list[str], parts: Iterator[dict[str, Any]]) -> Stream:
    whole = ("seed", "n", "nonfinite", *["x"] * (panel.x in ("step", "episode") and "run" in texts))
    kinds = dict.fromkeys(["metric", "env", *texts], pa.string())
    kinds |= {name: pa.int64() if name in whole else pa.float64() for name in numbers}
    schema = pa.schema([(panel.x if name == "x" else name, kind) for name, kind in kinds.items()])

    def batches() -> Iterator[pa.RecordBatch]:
        for part in parts:
            part["env"] = panel.env
            arrays = [
                pa.array(part[name]).cast(kind, safe=False)
                if isinstance(part[name], np.ndarray)
                else pa.repeat(pa.scalar(part[name], kind), len(part["x"]))
                for name, kind in kinds.items()
            ]
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    return schema, batches()
