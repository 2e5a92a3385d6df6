"""Several live jobs on one run. The model hears only the calls that should count."""

import os
import warnings
from unittest import mock

import rollbook
from tests.faults import model as models

_GOING_BACK = ("restore", "rewind")
_MARKS = ("checkpoint", *_GOING_BACK)


def _status(root):
    return models.source_at(root).info.status


def takeovers(root, rng, rounds=6):
    """Each requeued job restores while the earlier ones linger, call on and end. An actor joins them all."""
    job, model = models.open_run(root), models.Model()
    calls = iter(models.random_calls(rng, 60 * rounds, 1))
    job.restore()
    actor, lingering = models.open_run(root), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rollbook.RollbookWarning)
        for _ in range(rounds):
            for call in [next(calls) for _ in range(rng.randrange(12))]:
                # The model has one count of env steps, by which a rewind places rows on other clocks.
                actor_may = call.kind not in (*_MARKS, "update")
                if lingering and rng.random() < 0.4:
                    old = rng.choice(lingering)
                    models.perform(old, call)
                    model = model.after_superseded(call)
                    yield "call of a superseded job"
                elif call.kind != "update":
                    models.perform(actor if actor_may and rng.random() < 0.3 else job, call)
                    model = model.after(call)
            if lingering and rng.random() < 0.5:
                lingering.pop(rng.randrange(len(lingering))).close(failed=rng.random() < 0.5)
            models.judge(root, model)
            assert _status(root) == "running"
            assert all(old.superseded for old in lingering) and not job.superseded and not actor.superseded

            lingering.append(job)
            job, call = models.open_run(root), models.Call(rng.choice(_GOING_BACK), rng.randrange(1000), 0)
            restored = models.perform(job, call)
            model = model.after(call)
            if call.kind == "restore":
                assert (restored and restored.counters["serial"]) == model.last_checkpoint
            yield "takeover"
        job.close()
        for other in [actor, *lingering]:
            other.close(failed=other is not actor)
    models.judge(root, model)
    assert _status(root) == "finished"


def as_rank(rank, ranks=4, port="29500"):
    names = {"RANK": rank, "WORLD_SIZE": ranks, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    return mock.patch.dict(os.environ, {name: str(value) for name, value in names.items()})


def ranks(root, rng):
    """Launches that look alike. Their ranks run one script at any pace, and only rank 0 logs."""
    model = models.Model()
    for launch, fails in enumerate([True, True, False]):
        calls = [call for call in models.random_calls(rng, 10, 100 * launch + 1) if call.kind != "restore"]
        script, found, begun = [models.Call("restore", 0, 0), *calls], set(), set()

        def process(rank, script=script, found=found, begun=begun, fails=fails):
            nonlocal model
            with as_rank(rank):
                run = models.open_run(root)
            found.add(run.previous_status)
            for call in script:
                yield
                if rank == 0 or call.kind in _MARKS:
                    models.perform(run, call)
                if rank == 0:
                    model = model.after(call)
            yield
            while fails and len(begun) < 4:  # The launcher starts no rank after one has failed.
                yield
            run.close(failed=fails and rank == 0)

        live = {rank: process(rank) for rank in range(4)}
        while live:
            rank = rng.choice(sorted(live))
            begun.add(rank)
            for _ in range(rng.choice([1, 3, 20])):
                if next(live[rank], "left") == "left":
                    del live[rank]
                    break
            assert 0 not in live or _status(root) != "finished", "finished while rank 0 was not"
        assert found == {"failed" if launch else None}, "the ranks were told different things"
        assert _status(root) == ("failed" if fails else "finished")
        models.judge(root, model)
        yield "launch of four ranks"
