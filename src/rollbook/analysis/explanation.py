"""How some paths were understood: their formats, the source of each label, and what is still unknown."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rollbook.analysis.default_metric import default_metric, return_names
from rollbook.core import findings
from rollbook.core.findings import Finding
from rollbook.core.model import OWN_FORMAT, MetricCount, RunInfo
from rollbook.core.text import some_of
from rollbook.labels.patterns import suggest
from rollbook.query.discovery.load import discover
from rollbook.query.runs import Runs
from rollbook.readers.formats.tables.schema import NO_STEP_COLUMN, ROW, rising_column

ROLES = ("algo", "variant", "env", "seed", "step", "return")


@dataclass(frozen=True)
class Fact:
    value: str | int | None
    origin: str | None


@dataclass(frozen=True)
class ExplainedRun:
    run: str
    format: str
    facts: dict[str, Fact]  # By the names in `ROLES`. The step's value is its clock.


@dataclass(frozen=True)
class Advice:
    """`flags` can be pasted into a shell, after the paths of any command."""

    problem: str
    flags: str


@dataclass
class Explanation:
    runs: list[ExplainedRun] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    choice: str | None = None  # Which metric the commands show, or why none.
    findings: list[Finding] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)

    @property
    def formats(self) -> Counter[str]:
        return Counter(run.format for run in self.runs)

    def origins(self, role: str) -> dict[str | None, list[Fact]]:
        """The runs' facts of one role, by where they came from."""
        found = defaultdict(list)
        for run in self.runs:
            found[run.facts[role].origin].append(run.facts[role])
        return found


def explain(
    paths: Sequence[str],
    *,
    pattern: str | None = None,
    step: str | None = None,
    rename: Mapping[str, str] | None = None,
    metric: str | None = None,
) -> Explanation:
    """Reads the paths as `rollbook.load` does, and says how. Files that cannot be read raise no error.

    Args:
        paths: Folders or files.
        pattern: As for `load`.
        step: As for `load`.
        rename: As for `load`.
        metric: The return, if the user has named it.

    Returns:
        The runs with the origin of each label, the files passed over, and the flags that settle what is open.

    Raises:
        FileNotFoundError: If a path does not exist.
        ValueError: For a malformed pattern.
    """
    result = Explanation()
    unused: dict[Path, str] = {}
    with findings.collect() as found:
        try:
            discovery = discover(paths, pattern=pattern, step=step, rename=rename, passed_over=unused)
            runs = discovery.runs
            found += discovery.findings
        except ValueError:
            if not unused:
                raise
            runs = Runs([])
        held = runs.metrics_by_run()
        result.runs = [_explained(info, counts, metric) for info, counts in held]
        if runs and metric is None:
            try:
                result.choice = default_metric(runs).reason
            except ValueError as error:
                result.choice = str(error)
                result.advice += _metric_advice(held)
    result.passed_over = {
        str(path): reason.replace(str(path), "it") for path, reason in sorted(unused.items())
    }
    result.findings = [one for one in found if not one.message.startswith("Skipped")]
    if step is None:
        result.advice += _step_advice(unused)
    result.advice += _label_advice([info for info, _ in held], found)
    return result


def _explained(info: RunInfo, counts: list[MetricCount], metric: str | None) -> ExplainedRun:
    names = {count.metric for count in counts}
    if metric is not None:
        returned = Fact(metric, "--metric") if metric in names else Fact(None, None)
    elif best := return_names(info, names)[:1]:
        role = "eval_returns" if best[0] in info.eval_returns else "train_returns"
        returned = Fact(
            best[0],
            info.origins.get(role, "its format") if best[0] in getattr(info, role) else "its usual name",
        )
    else:
        returned = Fact(None, None)
    clocks = sorted({count.clock for count in counts if returned.value in (None, count.metric)})
    values = {"algo": info.algo, "variant": info.variant, "env": info.env, "seed": info.seeds[0]}
    recorded = "recorded with the run" if info.format == OWN_FORMAT else "its files"
    facts = {
        role: Fact(value, None if value is None else info.origins.get(role, recorded))
        for role, value in values.items()
    }
    facts["step"] = Fact(", ".join(clocks) or None, info.origins.get("step", recorded) if clocks else None)
    return ExplainedRun(info.id, info.format, facts | {"return": returned})


def _flag(name: str, value: str) -> str:
    # With "=", a value that starts with a dash is not taken for a flag.
    return f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def _metric_advice(held: list[tuple[RunInfo, list[MetricCount]]]) -> list[Advice]:
    uses = Counter(count.metric for _, counts in held for count in counts)
    likely = ("rew", "ret", "score", "succ", "win", "perf", "eval")
    ranked = sorted(
        uses, key=lambda name: (not any(word in name.lower() for word in likely), -uses[name], name)
    )
    problem = f"No metric is known to be the return. Name one of {some_of(ranked, 8)}, as in"
    return [Advice(problem, _flag("metric", name)) for name in ranked[:1]]


def _step_advice(unused: dict[Path, str]) -> list[Advice]:
    advice: dict[str, Advice] = {}
    for path, reason in unused.items():
        if NO_STEP_COLUMN in reason:
            rising = rising_column(path)
            what = f"Its column {rising!r} counts up" if rising else "To number the rows"
            flags = _flag("step", rising or ROW)
            advice.setdefault(flags, Advice(f"{path.name} has no usual step column. {what}", flags))
    return list(advice.values())


def _label_advice(infos: list[RunInfo], found: list[Finding]) -> list[Advice]:
    apart = {run for one in found if one.code == "kept-apart" for run in one.runs}
    unknown = [
        info
        for info in infos
        if info.format != OWN_FORMAT or info.origins
        if info.algo is None or (info.id in apart and info.seeds == (None,))
    ]
    if not unknown:
        return []
    depths = {info.id.count("/") for info in unknown}
    ids = [info.id for info in infos if info.id.count("/") in depths]
    pattern = suggest(ids)
    problem = (
        f"Labels of {len(unknown)} runs are unknown, as for {unknown[0].id}. To take them from the paths"
    )
    advice = [Advice(problem, _flag("pattern", pattern))]
    if "{seed}" not in pattern and sum(info.seeds == (None,) for info in unknown) > 1:
        together = "/".join(["*"] * (max(depths) - 1) + ["{algo}", "*"])
        advice.append(
            Advice("If the runs in each folder are seeds of one experiment", _flag("pattern", together))
        )
    return advice
