"""Diagnoses simulated GRPO runs: `python -m benchmarks.diagnosis.language_models FIRST_SEED RUNS`.

The thresholds were chosen on seeds below 1,000.
"""

import sys
import tempfile
from collections import Counter, defaultdict

import numpy as np
from scipy.special import expit

import rollbook
from benchmarks.populations import print_heading, print_row
from rollbook.analysis.diagnosis import diagnose

HEALTHY = ("learns", "thinks longer", "learns nothing", "learns the format", "evaluation levels off")
# The kind of fault that each course should be reported as.
FAULTY = {
    "evaluation falls": "reward-gap",
    "a bonus takes over": "component",
    "length runs away": "length",
    "length piles up": "length",
    "groups agree": "no-advantage",
    "entropy collapses": "entropy",
    "KL blows up": "kl",
}


def simulate(root: str, course: str, seed: int) -> float:
    """Records a run whose sizes, noise and rates are random. Returns the fault's onset, as a share of it."""
    generator = np.random.default_rng([seed, *course.encode()])
    between, normal = generator.uniform, generator.normal
    steps, prompts, group = (int(generator.choice(of)) for of in ([60, 120], [8, 16, 32], [4, 8, 16]))
    held_out = normal(0, 1.5, generator.choice([100, 200, 500])).repeat(generator.choice([1, 4]))
    every, onset = steps // int(generator.choice([10, 20])), between(0.2, 0.6)
    time = np.arange(steps + 1) / steps
    ramp = np.clip((time - onset) / between(0.15, 1 - onset), 0, 1)

    def wandering(size: float) -> np.ndarray:
        return size * np.convolve(normal(size=steps + 5), np.ones(5) / 5**0.5, "valid")

    def fault(*courses: str) -> np.ndarray:
        return ramp * (course in courses)

    stops = course in ("evaluation falls", "a bonus takes over", "length runs away", "evaluation levels off")
    gain = between(0.6, 1.5) * (course != "learns nothing")
    skill = between(-1.2, 0) + gain * (1 - np.exp(-between(1, 4) * np.minimum(time, onset if stops else 1)))
    skill += wandering(0.03) - between(0, 1) * fault("a bonus takes over")
    trained = skill + between(0.5, 1.5) * fault("evaluation falls", "evaluation levels off")
    tested = skill - between(0.5, 1.5) * fault("evaluation falls")
    length = between(100, 400) * np.exp(wandering(0.03)) * (1 + between(-0.3, 0.4) * time)
    length *= 1 + between(1, 3) * (fault("length runs away") + time * (course == "thinks longer"))
    limit = length[0] * 2 if course == "length piles up" else length.max() * between(1.6, 4)
    length *= 1 + between(1.3, 3) * fault("length piles up")
    sharpness = 1.5 * (1 + between(0, 0.3) * time) + between(10, 30) * fault("groups agree")
    entropy = between(0.3, 2) * np.exp(wandering(0.05) - between(0, 1.2) * time ** between(0.5, 1))
    entropy *= np.exp(-between(2, 4) * fault("entropy collapses"))
    kl = between(0.005, 0.2) * time ** between(0.5, 1.5) * np.exp(wandering(0.15) + normal(0, 0.2, steps + 1))
    kl *= np.exp(between(2.5, 6) * fault("KL blows up")) * np.where(generator.random(steps + 1) < 0.01, 8, 1)
    formed = 1 - 0.9 * np.exp(-8 * time) if course == "learns the format" else np.full(steps + 1, 0.9)
    bonus, form_weight = 0.05 + between(1, 2) * fault("a bonus takes over"), between(0.1, 0.5)

    size = prompts * group
    with rollbook.start(root, algo=course, env=f"task {seed}", seed=seed) as run:
        for step in range(steps + 1):
            ids = generator.integers(10_000, size=prompts).repeat(group)
            odds = trained[step] + sharpness[step] * normal(size=prompts).repeat(group)
            parts = {
                "correct": 1.0 * (generator.random(size) < expit(odds)),
                "format": 1.0 * (generator.random(size) < formed[step] + fault("groups agree")[step]),
                "bonus": bonus[step] * generator.random(size) * 2 * (course == "a bonus takes over"),
            }
            rewards = parts["correct"] + form_weight * parts["format"] + parts["bonus"]
            lengths = np.minimum(length[step] * generator.lognormal(0, 0.35, size), limit).astype(int)
            parts |= {"truncated": lengths == int(limit)} if seed % 2 else {}
            run.log_rollouts(rewards, lengths, step, prompt_ids=ids, **parts)
            run.log({"train/entropy": entropy[step], "train/kl": kl[step]}, step)
            if step % every == 0:
                right = 1.0 * (generator.random(len(held_out)) < expit(tested[step] + held_out))
                ids = np.unique(held_out, return_inverse=True)[1]
                run.log_rollouts(right, np.full(len(ids), 100), step, prompt_ids=ids, split="eval")
    return onset


def main(first: int, count: int) -> None:
    print_heading(f"Seeds {first} to {first + count - 1}", "course", "found", "flagged", "delay", "kinds")
    for course in (*HEALTHY, *FAULTY):
        kinds, delays = defaultdict(set), []
        with tempfile.TemporaryDirectory() as root:
            onsets = {seed: simulate(root, course, seed) for seed in range(first, first + count)}
            runs = rollbook.load(root)
            ends = {info.id: info.last_step for info in runs.infos([])}
            for fault in diagnose(runs).faults:
                kinds[fault.seed].add(fault.kind)
                if fault.kind == FAULTY.get(course):
                    delays.append(fault.step / ends[fault.run] - onsets[fault.seed])
        tally = Counter(kind for own in kinds.values() for kind in own)
        found = [f"{len(delays)} of {count}", f"{np.median(delays):+.0%}"] if delays else ["", ""]
        every = ", ".join(f"{kind} {number}" for kind, number in tally.most_common())
        print_row(course, found[0], f"{len(kinds)} of {count}", found[1], every)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
