"""How many planted faults `rollbook diagnose` finds, and how many healthy runs it flags.

python -m benchmarks.diagnosis FOLDER

The first call trains for about ten minutes of one core, and keeps the runs in FOLDER.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

import rollbook
from benchmarks.diagnosis import edits, trainings
from rollbook.analysis.diagnosis import conclude, examine


def _examined(folders):
    paths = [marker.parent for folder in folders for marker in sorted(folder.rglob("done"))]
    return [(run, (run.info, examine(run))) for run in rollbook.load(paths).members] if paths else []


def measure(half: Path) -> dict[str, list[tuple[bool, str]]]:
    """For each row of the result, whether each case was flagged, and a description of it."""
    rows = defaultdict(list)
    random = np.random.default_rng(0)
    for experiment in sorted((half / "healthy").iterdir()):
        healthy = _examined([experiment])
        pairs = [pair for _, pair in healthy]
        faults = conclude(pairs)
        for run, (info, _) in healthy:
            others = [pair for pair in pairs if pair[0] is not info]
            has_siblings = sum(len(pair[0].seeds) for pair in pairs) >= 3
            for index, seed in enumerate(info.seeds):
                name = f"{experiment.name}, seed {seed}"
                own = [fault.summary for fault in faults if (fault.run, fault.seed) == (info.id, seed)]
                rows["healthy"].append((bool(own), f"{name}: {own}"))
                for one in edits.plant(run, index, random.uniform(0.5, 0.75), has_siblings=has_siblings):
                    steps = [
                        fault.step
                        for fault in conclude([*others, (info, examine(one.run))])
                        if (fault.run, fault.seed, fault.kind) == (info.id, seed, edits.KINDS[one.edit])
                    ]
                    rows[f"edit: {one.edit}"].append((bool(steps), name))
                    for step in steps:
                        where = f"{name}, {one.edit}: {step}, not {one.earliest:.0f} to {one.latest:.0f}"
                        rows["start of a found edit"].append((one.earliest <= step <= one.latest, where))
        for folder in sorted((half / "faulty").glob(f"{experiment.name},*")):
            for _, (info, examination) in _examined([folder]):
                info.id = folder.name
                own = [
                    fault.summary for fault in conclude([*pairs, (info, examination)]) if fault.run == info.id
                ]
                rows["bad settings"].append((bool(own), f"{folder.name}: {own}"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=trainings.HALVES, default="held-out")
    parser.add_argument("--no-training", action="store_true", help="use only the runs that are there")
    arguments = parser.parse_args()
    if not arguments.no_training:
        trainings.train_missing(arguments.folder)
    for row, cases in sorted(measure(arguments.folder / arguments.half).items()):
        print(f"{row}: {sum(flagged for flagged, _ in cases)} of {len(cases)}")
        for flagged, description in cases:
            if flagged == (row == "healthy"):
                print(f"    {'flagged' if flagged else 'missed'} {description}")


if __name__ == "__main__":
    main()
