"""What methods, envs and metrics are called. Logged names are text, and a study's labels may hold maths."""

from __future__ import annotations

import re

from matplotlib.mathtext import MathTextParser

from rollbook.analysis.palette import method_of
from rollbook.analysis.study.settings import Settings
from rollbook.report.text.escaping import Maths


def written(label: str, place: str = "") -> str:
    """A label of the author's, as `Maths` if it has any.

    Raises:
        ValueError: If the maths cannot be set. The message begins with `place`.
    """
    dollars = len(re.findall(r"(?<!\\)\$", label))
    if not dollars or (dollars == 1 and not re.search(r"[\\^{\x00-\x1f]", label)):
        return label.replace(r"\$", "$")
    if not label.isprintable():
        cause = "a backslash between double quotes is an escape, so write it between single quotes"
    elif dollars % 2:
        cause = r"a $ is not closed; write \$ for the sign itself"
    else:
        try:
            MathTextParser("path").parse(label)
            return Maths(label)
        except ValueError as error:
            cause = re.sub(r"^\w+Exception: |(, found .*)?\s*\(at char.*", "", str(error).splitlines()[-1])
    raise ValueError(f"{place}the maths in {label!r} cannot be set: {cause}")


def joined(label: str, text: str) -> str:
    """A label with plain text after it."""
    return Maths(label + text.replace("$", r"\$")) if isinstance(label, Maths) else label + text


class Names:
    def __init__(self, study: Settings | None = None) -> None:
        study = study or Settings()
        self._methods = {
            one.label: one.label
            if one.where.get("algo") == one.label
            else written(one.label, study.at(f"methods.{number}.label"))
            for number, one in enumerate(study.methods)
        }
        self._envs = {
            env: written(title, study.at(f"env_titles.{env}")) for env, title in study.env_titles.items()
        }
        self._metrics = {
            one.name: written(one.label, study.at(f"metrics.{number}.label"))
            for number, one in enumerate(study.metrics)
            if one.label
        }

    def method(self, algo: str) -> str:
        label = method_of(algo, list(self._methods))
        return joined(self._methods[label], algo[len(label) :]) if label else algo

    def env(self, env: str) -> str:
        return self._envs.get(env, env)

    def metric(self, metric: str) -> str:
        return self._metrics.get(metric, metric)

    def in_prose(self, sentence: str) -> str:
        """A sentence that names methods, with their maths kept as maths."""
        labels = sorted((key for key, label in self._methods.items() if isinstance(label, Maths)), key=len)
        parts = re.split(f"({'|'.join(map(re.escape, labels[::-1]))})", sentence) if labels else [sentence]
        if len(parts) == 1:
            return sentence
        return Maths(
            "".join(part if place % 2 else part.replace("$", r"\$") for place, part in enumerate(parts))
        )
