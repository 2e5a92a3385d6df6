"""Read back what was written, with other people's readers."""

import csv

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def accumulated(folder):
    everything = dict.fromkeys(["scalars", "images", "histograms", "tensors"], 0)
    return EventAccumulator(str(folder), size_guidance=everything).Reload()


def board_scalars(folder):
    events = accumulated(folder)
    return {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def csv_rows(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
