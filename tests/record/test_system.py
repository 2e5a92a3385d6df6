import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import psutil
import pynvml
import pytest

import rollbook
from rollbook.record import system
from tests.board.helpers import eventually
from tests.support import python


@pytest.fixture(autouse=True)
def no_driver(monkeypatch):
    def refuse():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(pynvml, "nvmlInit", refuse)


def last_values(run):
    return rollbook.load(run.path).scalars().groupby("metric")["value"].last().to_dict()


def test_samples_come_on_a_clock_of_their_own_until_the_run_closes(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "INTERVAL_SECONDS", 0.06)
    with rollbook.start(tmp_path, system_metrics=True) as run:
        eventually(lambda: rollbook.load(tmp_path).scalars()["step"].max() >= 1)
        assert run.env_step == 0
    eventually(lambda: "rollbook-system" not in {thread.name for thread in threading.enumerate()})
    points = rollbook.load(tmp_path).scalars()
    assert set(points["clock"]) == {"second"}
    assert set(points["metric"]) == {"system/cpu_percent", "system/memory_gib", "system/host_memory_percent"}
    assert last_values(run)["system/memory_gib"] > 0.5 * psutil.Process().memory_info().rss / 2**30


def test_the_cpu_time_of_workers_counts(tmp_path):
    burn = "import time\nwhile time.process_time() < 0.5: pass"
    began = time.monotonic()
    with rollbook.start(tmp_path, system_metrics=True) as run:
        subprocess.run([sys.executable, "-c", burn], check=True)
    assert last_values(run)["system/cpu_percent"] >= 100 * 0.45 / (time.monotonic() - began)


def test_the_clock_goes_on_after_a_resume(tmp_path, monkeypatch):
    rollbook.start(tmp_path, name="run").close()
    later = time.time() + 1000
    monkeypatch.setattr(system, "time", SimpleNamespace(time=lambda: later, monotonic=time.monotonic))
    rollbook.start(tmp_path, name="run", resume=True, system_metrics=True).close()
    assert rollbook.load(tmp_path).scalars()["step"].between(1000, 1060).all()


def test_each_gpu_gives_the_readings_that_it_has(tmp_path, monkeypatch):
    """The driver's answers are stood in for, in the binding's own types."""

    def utilization(gpu):
        if gpu == 1:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return pynvml.c_nvmlUtilization_t(gpu=85, memory=40)

    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 2,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetUtilizationRates": utilization,
        "nvmlDeviceGetMemoryInfo": lambda gpu: pynvml.c_nvmlMemory_t(used=(gpu + 1) * 2**30),
        "nvmlDeviceGetPowerUsage": lambda gpu: 250_500,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    with rollbook.start(tmp_path, system_metrics=True) as run:
        pass
    assert {name[7:]: value for name, value in last_values(run).items() if "gpu" in name} == {
        "gpu0_percent": 85,
        "gpu0_memory_gib": 1,
        "gpu0_power_watts": 250.5,
        "gpu1_memory_gib": 2,
        "gpu1_power_watts": 250.5,
    }


def test_a_gpu_without_the_binding_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    monkeypatch.setattr(system.shutil, "which", lambda program: program)
    with pytest.warns(rollbook.RollbookWarning, match=r"GPU use is not recorded.*rollbook\[gpu\]"):
        rollbook.start(tmp_path, system_metrics=True).close()


def test_a_script_that_never_closes_ends_and_loads_no_heavy_package(tmp_path):
    code = """
        import sys, rollbook
        rollbook.start(sys.argv[1], system_metrics=True)
        print({"pandas", "pyarrow", "matplotlib", "torch", "jax"} & set(sys.modules))
    """
    assert python(code, tmp_path) == "set()\n"
    runs = rollbook.load(tmp_path)
    assert (runs.infos()[0].status, len(runs.scalars("system/memory_gib"))) == ("finished", 2)
