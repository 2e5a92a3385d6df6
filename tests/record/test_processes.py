import threading

import rollbook
from tests.support import python


def values(root, metric):
    return sorted(rollbook.load(root).scalars(metric)["value"])


def test_threads_lose_nothing_while_journals_roll_over(tmp_path, monkeypatch):
    monkeypatch.setattr("rollbook.store.writer.FULL_BYTES", 50_000)

    def work(number):
        for step in range(1000):
            run.log({"x": number * 1000 + step}, step)
            if step % 250 == 0:
                run.checkpoint(step)

    with rollbook.start(tmp_path) as run:
        threads = [threading.Thread(target=work, args=[number]) for number in range(6)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(list(run.path.glob("*.parquet"))) > 3
    assert values(tmp_path, "x") == list(range(6000))


def test_a_forked_child_has_its_own_journal_and_cannot_end_the_run(tmp_path):
    code = """
        import os, sys, rollbook
        with rollbook.start(sys.argv[1]) as run:
            run.log({"x": -1}, 0)
            if os.fork() == 0:
                for step in range(100):
                    run.log({"x": step}, step)
                sys.exit(0)
            os.wait()
            print(rollbook.load(run.path).infos()[0].status)
            run.log({"x": -2}, 1)
    """
    assert python(code, tmp_path) == "running\n"
    assert values(tmp_path, "x") == [-2, -1, *range(100)]


def test_a_spawned_pool_opens_one_journal_for_each_worker(tmp_path):
    code = """
        import multiprocessing, sys, rollbook
        with rollbook.start(sys.argv[1]) as run, multiprocessing.get_context("spawn").Pool(2) as pool:
            pool.starmap(run.log, [({"x": step}, step) for step in range(200)], chunksize=1)
    """
    python(code, tmp_path)
    assert values(tmp_path, "x") == list(range(200))
    assert len(list(tmp_path.rglob("*.notes"))) <= 3


def test_an_actor_outlives_its_learner(tmp_path):
    code = """
        import os, sys, rollbook
        run = rollbook.start(sys.argv[1])
        (logged, say_logged), (closed, say_closed) = os.pipe(), os.pipe()
        if os.fork() == 0:
            run.log({"x": 1}, 1)
            os.write(say_logged, b".")
            os.read(closed, 1)
            run.log({"x": 2}, 2)
            os._exit(0)
        os.read(logged, 1)
        run.close()
        os.write(say_closed, b".")
        os.wait()
    """
    python(code, tmp_path)
    assert values(tmp_path, "x") == [1, 2]


def test_a_worker_process_closes_the_run_that_it_started(tmp_path):
    code = """
        import multiprocessing, sys, rollbook
        process = multiprocessing.get_context("fork").Process(target=rollbook.start, args=[sys.argv[1]])
        process.start()
        process.join()
    """
    python(code, tmp_path)
    assert rollbook.load(tmp_path).infos()[0].status == "finished"


# Forked children wait at a pipe and start together. The parent reads for as long as any is alive,
# and fails on a warning, a value that was never logged, or a value seen twice.
AT_ONCE = """
import os, sys, traceback, warnings
import numpy as np, pyarrow.parquet, rollbook, rollbook.record, rollbook.store.format.segments
root, count = sys.argv[1], int(sys.argv[2])
{before}
gate, opener = os.pipe()
children = set()
for number in range(count):
    if (child := os.fork()) == 0:
        try:
            os.close(opener)
            os.read(gate, 1)
            {job}
            for step in range(50):
                run.log({{"x": number * 50 + step}}, step)
            run.close()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    children.add(child)
os.close(opener)
warnings.simplefilter("error", rollbook.RollbookWarning)
seen = set()
while children:
    now = rollbook.load(root).scalars()["value"].tolist()
    assert len(now) == len(set(now)) and seen <= set(now) <= set(range(count * 50))
    seen = set(now)
    for child in list(children):
        done, status = os.waitpid(child, os.WNOHANG)
        assert status == 0
        children.discard(done)
"""


def at_once(root, count, job, before=""):
    python(AT_ONCE.format(job=job, before=before), root, count, cwd=root)
    assert values(root, "x") == list(range(count * 50))
    return rollbook.load(root)


def test_200_runs_start_at_once(tmp_path):
    runs = at_once(tmp_path, 200, "run = rollbook.start(root, algo='same')")
    assert runs.runs()["status"].tolist() == ["finished"] * 200
    assert runs.scalars().groupby("run")["value"].agg(lambda own: own.max() - own.min()).eq(49).all()


def test_32_actors_write_to_one_run(tmp_path):
    assert len(at_once(tmp_path, 32, "pass", before="run = rollbook.start(root)")) == 1


def test_jobs_that_resume_at_the_same_moment_meet_in_one_run(tmp_path):
    runs = at_once(tmp_path, 16, "run = rollbook.start(root, algo='ppo', seed=0, resume=True)")
    assert runs.runs()["status"].tolist() == ["finished"]
