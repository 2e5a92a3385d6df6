"""Plain copies of a live run, taken at any moment, among seals, resumes, syncs and merges."""

import os
import shutil
import warnings
from unittest import mock

import rollbook
from rollbook.store.sealing import seal_run
from tests.faults import model as models


def _rows(store):
    if not (store / "run").exists():
        return set()
    rows = [row for row, _ in models.observe(models.source_at(store))[0]]
    assert len(rows) == len(set(rows)), "a row is there twice"
    return set(rows)


def _kill(run):
    """Leaves the files as SIGKILL would."""
    from rollbook.record import exits
    from rollbook.store import flusher

    flusher.unwatch(run._writer)
    run._writer.release()
    exits.untrack(run)


def plain_copies(root, rng, moves=25):
    """`cp` itself can put less in the place of more. Nothing that rollbook does may."""
    original, copies = root / "original", [root / "first", root / "second"]
    run, model, calls = (
        models.open_run(original),
        models.Model(),
        iter(models.random_calls(rng, 10 * moves, 0)),
    )
    shutil.copytree(original, copies[0])
    shutil.copytree(original, copies[1])
    # In a copy, as on the laptop that it was taken to, the original's process counts as gone.
    elsewhere = mock.patch("rollbook.store.liveness._exists", return_value=False)
    for _ in range(moves):
        move = rng.choice(
            ["log"] * 3 + ["cp"] * 3 + ["seal", "resume", "sync", "sync", "merge", "close", "kill"]
        )
        source, target = rng.choice([(original, copies[0]), (original, copies[1]), copies, copies[::-1]])
        if move in ("sync", "merge") and source == original and rng.random() < 0.2:
            source, target = target, source
        before, offered = _rows(target), _rows(source)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rollbook.RollbookWarning)
            if move == "log":
                run = run or models.open_run(original)
                for call in [next(calls) for _ in range(rng.randint(1, 4))]:
                    models.perform(run, call)
                    model = model.after(call)
            elif move in ("close", "kill") and run:
                run.close() if move == "close" else _kill(run)
                run = None
            elif move == "cp":
                shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
                assert _rows(target) >= offered, "what the copy brought is not in view"
                before = set()
            elif move == "seal":
                with elsewhere:
                    seal_run(target / "run")
            elif move == "resume":
                with elsewhere:
                    models.open_run(target).close()
            elif move in ("sync", "merge"):
                getattr(rollbook, move)(source, target)
                before |= offered
        assert _rows(target) >= before, f"{move} lost rows"
        assert _rows(target) <= {row for row, _, _ in model.rows}, "a row was never recorded"
        yield f"plain copy: {move}" if move in ("cp", "seal", "resume", "sync", "merge") else None

    if run:
        run.close()
    with elsewhere:
        seal_run(original / "run")
    for store in (*copies, original):
        if store != original:
            rollbook.sync(original, store)
        source = models.source_at(store)
        assert models.observe(source) == model.state, f"{store.name} differs from the model"
        assert not source.problems, source.problems


def lost_files(root, rng):
    """Each file is deleted in turn, then all of each writer's. Whatever that changes must be reported."""
    model = models.Model()
    for attempt in range(3):
        run = models.open_run(root)
        for call in [models.Call("log", 0, 100 * attempt), *models.random_calls(rng, 8, 100 * attempt + 1)]:
            models.perform(run, call)
            model = model.after(call)
        run.close() if attempt == 2 or rng.random() < 0.5 else _kill(run)
    names = sorted(os.listdir(root / "run"))
    writers = sorted({name[:15] for name in names if name[0] == "0"})
    for start in [*(name for name in names if name[0] == "0"), *writers]:
        aside = root / "aside"
        aside.mkdir()
        for name in (name for name in names if name.startswith(start)):
            os.rename(root / "run" / name, aside / name)
        source = models.source_at(root)
        models.observe(source)
        assert any(start[:6] in problem and "missing" in problem for problem in source.problems), start
        shutil.copytree(aside, root / "run", dirs_exist_ok=True)
        shutil.rmtree(aside)
        yield "lost writer" if start in writers else "lost file"
    models.judge(root, model)
