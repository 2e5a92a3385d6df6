"""SIGKILL while recording, sealing, importing and syncing. Each scenario yields a word for each fault."""

import itertools
import mmap
import warnings

import rollbook
from rollbook.store.format.manifest import NotARun
from rollbook.store.sealing import seal_run
from rollbook.transfer.importing import import_runs
from tests.faults import model as models
from tests.faults.victim import killed_during

_STAGES = {"checkpoint": "checkpoint", "restore": "restore or rewind", "rewind": "restore or rewind"}


def killed_attempt(root, model, rng, serial):
    """One job: it resumes, makes some calls and closes. Returns the model, and where it was killed."""
    calls = models.random_calls(rng, 12, serial)
    # The place in the job: 0 while it starts, then the number of its call, and last, closing.
    place = mmap.mmap(-1, 1)  # One byte, which no kill can leave half written.
    last = len(calls) + 1
    danger = rng.choice([0, last, last, *rng.choices(range(1, last), k=5)])

    def job(arm):
        def enter(number):
            place[0] = number
            if number == danger:
                arm()

        enter(0)
        run = models.open_run(root)
        for number, call in enumerate(calls, 1):
            enter(number)
            models.perform(run, call)
        enter(last)
        run.close()

    scale = (60, 0.03) if danger in (0, last) else (12, 0.002)
    killed = killed_during(job, rng, *scale)
    number = place[0]
    for call in calls[: max(number - 1, 0)]:
        model = model.after(call)
    in_flight = calls[number - 1] if 0 < number < last else None
    try:
        model = models.judge(root, model, in_flight)
    except (NotARun, FileNotFoundError):
        assert number == 0 and not model.rows
    stage = _STAGES.get(in_flight.kind, "logging") if in_flight else "sealing" if number else "starting"
    return model, f"SIGKILL: {stage}" if killed else None


def recording(root, rng):
    model = models.Model()
    for attempt in range(8):
        model, fault = killed_attempt(root, model, rng, 100 * attempt)
        yield fault
    models.open_run(root).close()
    assert not list(root.rglob("*.journal")), "a journal of a dead writer was left unsealed"
    models.judge(root, model)


def syncing(root, rng):
    source, copy, model = root / "source", root / "copy", models.Model()
    models.open_run(source).close()
    for attempt in range(5):
        model, fault = killed_attempt(source, model, rng, 100 * attempt)
        yield fault
        for _ in range(2):
            if killed_during(lambda arm: (arm(), rollbook.sync(source, copy)), rng, 40, 0.02):
                yield "SIGKILL: sync"
            if (copy / "run" / "run.json").exists():
                models.assert_only_true_rows(models.observe(models.source_at(copy))[0], model)
                if rng.random() < 0.3:
                    seal_run(copy / "run")
    rollbook.sync(source, copy)
    models.judge(copy, model)
    assert models.source_at(copy).info.status == models.source_at(source).info.status
    models.judge(source, model)


def importing(root, rng):
    logs, store = root / "logs", root / "store"
    steps, expected = itertools.count(), []

    def imported():
        with warnings.catch_warnings():
            warnings.simplefilter("error", rollbook.RollbookWarning)
            frame = rollbook.load(store).scalars() if store.exists() else None
        rows = [] if frame is None else frame[["seed", "metric", "step", "value"]].values.tolist()
        return sorted(map(tuple, rows))

    def run_import():
        import_runs(rollbook.load(logs, pattern="{algo}/{env}/seed{seed}"), store)

    for _ in range(4):
        for seed in range(2):
            table = logs / "ppo" / "Pong" / f"seed{seed}" / "metrics.jsonl"
            table.parent.mkdir(parents=True, exist_ok=True)
            with table.open("a") as file:
                for step in itertools.islice(steps, rng.randrange(1, 40)):
                    file.write(f'{{"step": {step}, "a": {step / 2}, "b": {-step}}}\n')
                    expected += [(seed, "a", step, step / 2), (seed, "b", step, -step)]
        for _ in range(2):
            if killed_during(lambda arm: (arm(), run_import()), rng, 120, 0.1):
                yield "SIGKILL: import"
            rows = imported()
            assert len(rows) == len(set(rows)) and set(rows) <= set(expected)
    run_import()
    assert imported() == sorted(expected)
