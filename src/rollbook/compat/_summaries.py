"""TensorBoard's summaries other than plain scalars, with the content that torch's writer gives them.

Field numbers are those of summary.proto, tensor.proto and the hparams plugin's api.proto.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from rollbook.tfevents.encode import summary
from rollbook.tfevents.wire import DOUBLES, DTYPE, FLOATS, METADATA, SHAPE, STRINGS, TENSOR, field, single

_DT_FLOAT, _DT_DOUBLE, _DT_STRING = 1, 2, 7
_HPARAM_STRING, _HPARAM_NUMBER = 1, 3
_STATUS_SUCCESS = 1


def tensor_scalar(tag: str, value: float, double_precision: bool) -> bytes:
    if double_precision:
        tensor = field(DTYPE, _DT_DOUBLE) + field(DOUBLES, _doubles([value]))
    else:
        tensor = field(DTYPE, _DT_FLOAT) + field(FLOATS, single(value))
    return summary(tag, field(TENSOR, tensor) + _plugin("scalars"))


def text(tag: str, content: str) -> bytes:
    tensor = field(DTYPE, _DT_STRING) + field(SHAPE, field(2, field(1, 1))) + field(STRINGS, content)
    return summary(f"{tag}/text_summary", field(TENSOR, tensor) + _plugin("text"))


def image(tag: str, shape: tuple[int, ...], encoded: bytes) -> bytes:
    """`shape` is height, width and channels; `encoded` is a PNG or GIF file."""
    sizes = b"".join(field(number, size) for number, size in enumerate(shape, 1))
    return summary(tag, field(4, sizes + field(4, encoded)))


def histogram(tag: str, values: np.ndarray, bins: Any, max_bins: int | None) -> bytes:
    values = values.astype(float).ravel()
    counts, edges = np.histogram(values, _exponential_bins() if _is_default(bins) else bins)
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
    filled = np.flatnonzero(counts)
    if not filled.size:
        raise ValueError("there is no value within the bins.")
    # A bucket has only a right edge, so an empty one in front gives the first its left edge.
    first, last = filled[0], filled[-1] + 1
    moments = values.min(), values.max(), len(values), values.sum(), values.dot(values)
    content = b"".join(field(number, float(moment)) for number, moment in enumerate(moments, 1))
    content += field(6, _doubles(edges[first : last + 1])) + field(7, _doubles([0, *counts[first:last]]))
    return summary(tag, field(5, content))


def hparams(
    settings: Mapping[str, float | str], metrics: Iterable[str], domains: Mapping[str, list[float | str]]
) -> list[bytes]:
    """The experiment, the start of its one session, and that session's end."""
    experiment = session = b""
    for name, value in settings.items():
        info = field(1, name) + field(4, _HPARAM_STRING if isinstance(value, str) else _HPARAM_NUMBER)
        if name in domains:
            info += field(5, b"".join(field(1, _json_value(choice)) for choice in domains[name]))
        experiment += field(4, info)
        session += field(1, field(1, name) + field(2, _json_value(value)))
    experiment += b"".join(field(5, field(1, field(2, tag))) for tag in metrics)
    parts = {
        "experiment": field(2, experiment),
        "session_start_info": field(3, session),
        "session_end_info": field(4, field(1, _STATUS_SUCCESS)),
    }
    return [summary(f"_hparams_/{name}", _plugin("hparams", content)) for name, content in parts.items()]


def _json_value(value: float | str) -> bytes:
    return field(3, value) if isinstance(value, str) else field(2, float(value))


def _plugin(name: str, content: bytes = b"") -> bytes:
    return field(METADATA, field(1, field(1, name) + field(2, content)))


def _doubles(values: Any) -> bytes:
    return np.asarray(values, "<f8").tobytes()


def _is_default(bins: Any) -> bool:
    return isinstance(bins, str) and bins == "tensorflow"


@cache
def _exponential_bins() -> np.ndarray:
    """TensorFlow's edges: 0, and from ±1e-12 up to ±1e20 in steps of 10%."""
    edges = np.cumprod([1e-12, *[1.1] * 800])
    edges = edges[edges < 1e20]
    return np.concatenate([-edges[::-1], [0], edges])
