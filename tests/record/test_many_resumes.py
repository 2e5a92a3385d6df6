"""A job passes over the notes of old writers, and does just what it would have done with them."""

import json
import pickle
import random
import warnings

import pytest

import rollbook
from rollbook.record import exits
from rollbook.store import flusher, settling
from rollbook.store.format.metadata_log import NoteBook
from tests.support import python


def job(root, step, **options):
    with rollbook.start(root, name="a", resume=True, **options) as run:
        run.restore()
        run.log({"x": step}, step)
        run.checkpoint(step, number=step)
    return run


@pytest.fixture
def notes_read(monkeypatch):
    writers, read = set(), NoteBook._read_more
    monkeypatch.setattr(NoteBook, "_read_more", lambda book, *at: (writers.add(at[0]), read(book, *at)))
    return writers


def test_the_notes_that_a_job_reads_do_not_grow(tmp_path, notes_read):
    for step in range(40):
        notes_read.clear()
        job(tmp_path, step, config={"lr": 1})
        assert len(notes_read) <= 9
    runs = rollbook.load(tmp_path)
    assert runs.scalars("x").step.tolist() == list(range(40))
    assert len(runs.one().details().resumes) == 39


def test_nor_do_they_if_every_job_is_killed(tmp_path, notes_read):
    code = """
        import os, sys, rollbook
        for step in range(20):
            if not os.fork():
                run = rollbook.start(sys.argv[1], resume=True)
                run.restore()
                run.checkpoint(step)
                run.log({"x": 0}, 100)
                os._exit(0)
            os.wait()
    """
    python(code, tmp_path)
    with rollbook.start(tmp_path, resume=True) as run:
        assert (run.previous_status, run.env_step, run.restore().step) == ("crashed", 100, 19)
        assert len(notes_read) <= 9
    assert not list(run.path.glob("*.journal"))


def test_an_old_checkpoint_and_an_old_result_are_still_found(tmp_path):
    for step in range(12):
        job(tmp_path, step, config={"lr": 1})
    with pytest.raises(ValueError, match="other settings"):
        job(tmp_path, 12, config={"lr": 2})
    with rollbook.start(tmp_path, name="a", resume=True) as run:
        run.rewind(1)
        assert run.restore().counters == {"number": 1}


def test_a_summary_of_other_notes_is_ignored(tmp_path, notes_read):
    for step in range(12):
        path = job(tmp_path, step).path
    with min(path.glob("*.notes")).open("ab") as notes:
        notes.write(b"\0" * 8)
    notes_read.clear()
    job(tmp_path, 12)
    assert len(notes_read) == 13


def abandon(run):
    """As a kill would leave it, but that its process lives on."""
    exits.untrack(run)
    if run._writer is not None:
        flusher.unwatch(run._writer)


def play(root, seed):
    """Returns all that each job was told, and what a reader finds in the end."""
    rng, told, lingering = random.Random(seed), [], []
    for number in range(24):
        run = rollbook.start(root, name="a", resume=True)
        told.append((run.previous_status, run.env_step))
        if rng.random() < 0.2:
            run.rewind(rng.randrange(run.env_step + 1))
        if rng.random() < (0.9 if seed % 2 else 0.2):
            told.append(run.restore())
        for actor in [run, *(one for one in lingering if rng.random() < 0.05)]:
            actor.log({"x": number}, actor.env_step + rng.randrange(1, 9))
            if rng.random() < 0.5:
                actor.checkpoint(actor.env_step, number=number)
            if rng.random() < 0.1:
                actor.update_config({"job": number})
            if rng.random() < 0.1:
                guest = pickle.loads(pickle.dumps(actor))
                guest.log({"y": number}, guest.env_step + 20)
                guest.close()
            told.append(actor.superseded)
        if rng.random() < 0.2:
            abandon(run)
            lingering.append(run)
        else:
            run.close(failed=rng.random() < 0.5)
    for run in lingering:
        run.close()
    held = json.loads((run.path / "run.json").read_text())
    points = rollbook.load(root).scalars()[["metric", "step", "value"]].values.tolist()
    return told, points, held["status"], held["last_step"], held["added_config"], len(held["resumes"])


@pytest.mark.parametrize("seed", range(4))
def test_random_jobs_do_the_same_with_and_without_the_summary(tmp_path, monkeypatch, seed):
    warnings.simplefilter("ignore", rollbook.RollbookWarning)
    monkeypatch.setattr(settling, "_MOST_READ", 4)
    with_summary = play(tmp_path / "with", seed)
    assert "settled" in json.loads((tmp_path / "with/a/run.json").read_text())
    monkeypatch.setattr(settling, "summary", lambda history: {})
    assert with_summary == play(tmp_path / "without", seed)
