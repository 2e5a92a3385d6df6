"""A cluster warns a job with a signal, whose handler runs in the middle of whatever call is under way."""

import rollbook
from tests.support import python

# Runs `handler` once, as a signal would, just after the first call of the function named `where`.
INTERRUPTING = """
import os, sys, signal, numpy as np, rollbook
signal.alarm(60)  # A deadlock must not hold up the tests.
run = rollbook.start(sys.argv[1])
run.log({"x": 0}, 0)

def interrupt_after(where, handler):
    def watch(frame, event, called):
        name = called.__name__ if event == "c_return" else frame.f_code.co_name
        if event in ("return", "c_return") and name in where:
            sys.setprofile(None)
            handler()
    sys.setprofile(watch)
"""


def test_a_handler_saves_a_checkpoint_in_the_middle_of_another(tmp_path):
    code = """
def save():
    run.checkpoint(2)
    sys.exit(0)
interrupt_after(["scan"], save)
run.checkpoint(1)
"""
    python(INTERRUPTING + code, tmp_path)
    with rollbook.start(tmp_path, resume=True) as run:
        assert run.restore().step == 2


def test_a_handler_logs_in_the_middle_of_a_large_call(tmp_path):
    code = """
run.log_many({"y": [1]}, [1])
interrupt_after(["write", "writev"], lambda: run.log({"x": 1}, 1))
run.log_many({"y": np.ones(200_000)}, np.arange(200_000))
"""
    python(INTERRUPTING + code, tmp_path)
    assert rollbook.load(tmp_path).metrics()["count"].tolist() == [2, 200_001]


def test_a_call_cut_short_by_a_close_writes_into_no_other_file(tmp_path):
    code = """
def close_and_save():
    run.close()
    global models
    models = [open(f"{sys.argv[1]}/.model{number}", "wb") for number in range(4)]
interrupt_after(["crc32"], close_and_save)
try:
    run.log({"x": 1}, 1)
except ValueError as error:
    print(error)
"""
    assert "closed during this call" in python(INTERRUPTING + code, tmp_path)
    assert [path.stat().st_size for path in tmp_path.glob(".model*")] == [0] * 4


def test_ctrl_c_while_another_thread_has_the_run(tmp_path):
    code = """
        import signal, sys, threading, rollbook
        holding, done = threading.Event(), threading.Event()

        class Slow:
            def write(self, event):
                if hasattr(event, "values"):
                    holding.set()
                    done.wait()

            def close(self):
                pass

        run = rollbook.start(sys.argv[1], sinks=[Slow()])
        threading.Thread(target=run.log, args=({"x": 0}, 0)).start()
        holding.wait()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            run.log({"x": 1}, 1)
        except BaseException as error:
            print(type(error).__name__)
        done.set()
    """
    assert python(code, tmp_path) == "KeyboardInterrupt\n"
