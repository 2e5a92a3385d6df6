"""PPO from Stable-Baselines3 and from Tianshou, with the same settings, in one report."""

import argparse

import sb3_ppo
import tianshou_ppo

import rollbook
from rollbook.report import write_report


def compare(root: str, out: str, seeds: int, steps: int) -> None:
    for seed in range(seeds):
        for framework in (sb3_ppo, tianshou_ppo):
            framework.train(root, seed, steps)
    runs = rollbook.load(root)
    print(runs.scores("eval/return").groupby("algo")["score"].describe())
    write_report(runs, out, metric="eval/return")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="runs/frameworks")
    parser.add_argument("--out", default="report")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=20_480)
    compare(**vars(parser.parse_args()))
